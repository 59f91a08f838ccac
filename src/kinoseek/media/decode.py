"""Decode chosen frames, and as few others as the codec allows."""

import heapq
from collections import deque
from collections.abc import Iterator

import av

from kinoseek.core.cores import usable_cores
from kinoseek.media.packets import Slot, Timeline

_REORDER_DEPTH = 17  # H.264 and HEVC hold back at most 16 frames
_PROGRESSIVE = (0, 1)  # AVFieldOrder: unknown, progressive
_THREADED_PIXELS = 640 * 480
_PIXELS_AN_IDLE_BYTE = 25_000  # x264 and x265 spend about 80 bytes on an unchanged HD frame
_HEADER_SLACK, _IDLE_SHARE = 28, 0.01


class Decoder:
    """Lists frames in the order shown, and decodes one only when asked. Requests must move forward."""

    def __init__(self, timeline: Timeline, start: float, *, roughly: bool = False) -> None:
        """`roughly` passes over the frames that no other refers to, and over the deblocking filter."""
        self._timeline = timeline
        self._source = timeline.slots(start)
        self._upcoming: list[tuple[float, int, Slot]] = []  # read but not yet listed
        self._backlog: deque[Slot] = deque()  # read but not yet decoded
        self._sizes: deque[int] = deque(maxlen=128)  # of the last packets read
        self._key_bytes = 0
        self._fed: deque[float] = deque()
        self._ready: deque[tuple[float, av.VideoFrame]] = deque()
        self._read()  # this seeks or reopens, so it comes before touching the codec
        self._codec = timeline.stream.codec_context
        self.pixels = self._codec.width * self._codec.height
        # Not VP9 or AV1, where a few bytes can show a picture that was sent earlier and hidden.
        may_idle = self._codec.codec.canonical_name in ("h264", "hevc") and self.pixels > _THREADED_PIXELS
        self._idle_bytes = 80 + self.pixels // _PIXELS_AN_IDLE_BYTE if may_idle else 0
        if not self._codec.is_open:
            threads = min(usable_cores(), 8) * (1 + roughly)  # a skipped frame still takes a thread's turn
            self._codec.thread_type = "AUTO"
            self._codec.thread_count = threads if self.pixels > _THREADED_PIXELS else 1
        self._roughly = roughly and self.pixels > _THREADED_PIXELS  # a small video is quick in any case
        if self._roughly and not self._codec.is_open:
            self._codec.options = {"skip_loop_filter": "all"}
        self._stale = True  # the codec's state does not lead up to the backlog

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
        if slot.key or size > min(self._idle_bytes, self._key_bytes * _IDLE_SHARE):
            return False
        return size <= min(self._sizes) + _HEADER_SLACK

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
            if alone and self._backlog and self._backlog[0] is slot and self._codec.field_order in _PROGRESSIVE:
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
                if time >= slot.time - 1e-4:
                    return time, frame
            if self._backlog or self._read():
                self._feed(self._backlog.popleft(), slot.time)
            elif self._drained:
                return None
            else:
                self._feed(None, slot.time)

    def _reset(self) -> None:
        self._codec.flush_buffers()
        self._fed.clear()
        self._ready.clear()
        self._stale = self._drained = False

    def _read(self) -> bool:
        slot = next(self._source, None)
        if slot is not None:
            self._backlog.append(slot)
            self._sizes.append(slot.packet.size)
            self._key_bytes = slot.packet.size if slot.key else self._key_bytes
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
                self._fed.append(slot.time)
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
                    self._fed.popleft()
                time = self._fed.popleft() if self._fed else time
            self._ready.append((time, frame))
