"""Decode chosen frames, and as few others as the codec allows."""

import contextlib
import functools
import heapq
import weakref
from collections import deque
from collections.abc import Iterator
from contextvars import ContextVar
from typing import NamedTuple

import av

from kinoseek.core.cores import usable_cores
from kinoseek.media.hardware import HardwareCodec, on_device
from kinoseek.media.packets import TIME_TOLERANCE, Slot, Timeline

_REORDER_DEPTH = 17  # H.264 and HEVC hold back at most 16 frames
PROGRESSIVE = (0, 1)  # AVFieldOrder: unknown, progressive
_THREADED_PIXELS = 640 * 480
_MAX_THREADS = 8
_PIXELS_PER_IDLE_BYTE = 25_000  # x264 and x265 spend about 80 bytes on an unchanged HD frame
_IDLE_BASE_BYTES = 80
_HEADER_SLACK_BYTES = 28
_MAX_IDLE_SHARE = 0.01  # of a keyframe's size
_MIN_DEVICE_PIXELS = 1280 * 720
_MIN_DEVICE_SECONDS = 20.0  # starting a device and checking it must pay


class Means(NamedTuple):
    """What a decoder may use."""

    cores: int | None = None  # None for all
    devices: tuple[str, ...] = ()  # only in a worker, where a driver's crash does no harm


_means = ContextVar("means", default=Means())  # noqa: B039  # it is a tuple
_device_codecs: weakref.WeakKeyDictionary[Timeline, HardwareCodec | None] = weakref.WeakKeyDictionary()


@contextlib.contextmanager
def decoding_with(means: Means) -> Iterator[None]:
    """For the decoders that this thread starts meanwhile."""
    token = _means.set(means)
    try:
        yield
    finally:
        _means.reset(token)


class Decoder:
    """A pass over a timeline. It lists frames in the order shown, and decodes one only when asked.

    Requests must move forward.
    """

    def __init__(self, timeline: Timeline, start: float, *, roughly: bool = False) -> None:
        """`roughly` passes over the frames that no other refers to, and over the deblocking filter."""
        self._timeline = timeline
        self._source = timeline.slots(start)
        self._upcoming: list[tuple[float, int, Slot]] = []  # read but not yet listed
        self._backlog: deque[Slot] = deque()  # read but not yet decoded
        self._sizes: deque[int] = deque(maxlen=128)  # of the last packets read
        self._key_bytes = 0
        self._fed: list[float] = []  # a heap: the times of packets whose frames have yet to come out
        self._ready: deque[tuple[float, av.VideoFrame]] = deque()  # decoded but not yet asked for
        self._read()  # this seeks or reopens, so it comes before touching the codec
        software = timeline.stream.codec_context
        self.pixels = software.width * software.height
        is_large = self.pixels > _THREADED_PIXELS
        # Not VP9 or AV1, where a few bytes can show a picture that was sent earlier and hidden.
        may_idle = software.codec.canonical_name in ("h264", "hevc") and is_large
        self._idle_bytes = _IDLE_BASE_BYTES + self.pixels // _PIXELS_PER_IDLE_BYTE if may_idle else 0
        self._roughly = roughly and is_large  # a small video is quick in any case
        self._software = software
        if not software.is_open:
            self._configure_codec(min(_means.get().cores or usable_cores(), _MAX_THREADS) if is_large else 1)
        self._stale = True  # the codec's state does not lead up to the backlog
        self._drained = False

    def __iter__(self) -> Iterator[Slot]:
        while True:
            while len(self._upcoming) < _REORDER_DEPTH and self._read():
                pass
            if not self._upcoming:
                return
            slot = heapq.heappop(self._upcoming)[2]
            if self._upcoming and self._upcoming[0][0] > slot.time:
                slot.until = self._upcoming[0][0]
            yield slot

    def is_idle(self, slot: Slot) -> bool:
        """Whether the packet only says "as before", as most of a screen recording's do.

        Being small is not enough, as a flat shape costs a few bytes. It must be about as small as
        its neighbours get, and a tiny part of what a whole picture costs.
        """
        size = slot.packet.size
        if slot.key or size > min(self._idle_bytes, self._key_bytes * _MAX_IDLE_SHARE):
            return False
        return size <= min(self._sizes) + _HEADER_SLACK_BYTES

    def skip_to(self, key: Slot) -> None:
        """Promise that nothing shown before this keyframe will be asked for."""
        while self._backlog and self._backlog[0].number < key.number:
            self._backlog.popleft()
            self._stale = True

    def decode(self, slot: Slot, *, alone: bool = False) -> tuple[float, av.VideoFrame] | None:
        """The slot's frame and time, or the next that survives. `alone`: its successors are not wanted soon."""
        if self._stale:
            self._reset()
            # An interlaced frame may come as two packets, so one alone is half a picture.
            if alone and self._backlog and self._backlog[0] is slot and self._software.field_order in PROGRESSIVE:
                self._feed(slot, slot.time)
                self._feed(None, slot.time)
                found = self._ready[0] if self._ready else None
                self._reset()
                if found:
                    self._stale = True
                    return found
        while True:
            while self._ready:
                time, frame = self._ready.popleft()
                if time >= slot.time - TIME_TOLERANCE:
                    return time, frame
            if self._backlog or self._read():
                self._feed(self._backlog.popleft(), slot.time)
            elif self._drained:
                return None
            else:
                self._feed(None, slot.time)

    @functools.cached_property
    def _codec(self) -> av.VideoCodecContext | HardwareCodec:
        """A device is started when a frame is first wanted, and serves all later passes over the timeline."""
        timeline = self._timeline
        is_worth_it = self.pixels >= _MIN_DEVICE_PIXELS and timeline.stated_duration >= _MIN_DEVICE_SECONDS
        is_plain = timeline.has_times and self._software.field_order in PROGRESSIVE and not self._roughly
        if not (_means.get().devices and is_worth_it and is_plain):
            return self._software
        if timeline not in _device_codecs:
            _device_codecs[timeline] = on_device(self._software, _means.get().devices)
        codec = _device_codecs[timeline]
        if codec is None:
            return self._software
        codec.software = self._software  # the file may have been opened anew
        return codec

    def _configure_codec(self, threads: int) -> None:
        if self._roughly:
            threads *= 2  # a skipped frame still takes a thread's turn
            self._software.options = {"skip_loop_filter": "all"}
        self._software.thread_type = "AUTO"
        self._software.thread_count = threads

    def _reset(self) -> None:
        self._codec.flush_buffers()
        self._fed.clear()
        self._ready.clear()
        self._stale = False
        self._drained = False

    def _read(self) -> bool:
        slot = next(self._source, None)
        if slot is not None:
            self._backlog.append(slot)
            self._sizes.append(slot.packet.size)
            if slot.key:
                self._key_bytes = slot.packet.size
            heapq.heappush(self._upcoming, (slot.time, slot.number, slot))
        return slot is not None

    def _feed(self, slot: Slot | None, wanted: float) -> None:
        timeline = self._timeline
        self._drained = slot is None
        if slot is not None:
            slot.packet.pts = round(slot.time * 1e6)  # the codec hands this back on the frame
            if timeline.has_times:
                self._codec.skip_frame = "NONREF" if slot.time < wanted or self._roughly else "DEFAULT"
            else:
                heapq.heappush(self._fed, slot.time)
        try:
            frames = self._codec.decode(slot.packet if slot else None)
        except av.FFmpegError:
            timeline.damage = timeline.damage or "some frames are damaged"
            return
        for frame in frames:
            time = wanted if frame.pts is None else frame.pts / 1e6
            if not timeline.has_times:
                # Frames come out in order, so they take the packets' times in turn; a keyframe ends any drift.
                while frame.key_frame and len(self._fed) > 1 and self._fed[0] < time:
                    heapq.heappop(self._fed)
                time = heapq.heappop(self._fed) if self._fed else time
            self._ready.append((time, frame))
