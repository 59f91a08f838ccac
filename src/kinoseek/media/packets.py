"""Read a video's packets and give each its playback time, without decoding."""

import collections
import math
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, BinaryIO

import av
from av.container import InputContainer
from av.stream import Disposition

from kinoseek.core.errors import MediaError, NoPictureError
from kinoseek.media.clock import clock_may_jump, is_clock_jump, is_steady, note_steady

MAX_PIXELS = 16384 * 8640
MAX_HOURS = 240
# Playlists and concat lists open other files and URLs, whatever they are named.
_ONE_FILE_ONLY = {
    "format_whitelist": "mov,matroska,avi,mpegts,mpeg,gif,asf,flv,ogg,mxf,dv",
    "protocol_whitelist": "none",
}
_WORTH_SEEKING_SECONDS = 60.0  # in a stream that must first be read once to learn whether it can be
_SAME_LENGTH_SECONDS = 0.25
_PLACEHOLDER_BYTES = 8  # Xvid follows a keyframe with an empty frame that is flagged as one too


@dataclass(slots=True, eq=False)
class Slot:
    """The place of one compressed frame on the timeline."""

    packet: "av.Packet[Any]"
    number: int  # in decoding order
    time: float
    until: float
    key: bool


def open_container(file: BinaryIO) -> InputContainer:
    file.seek(0)
    try:
        return av.open(file, "r", container_options=_ONE_FILE_ONLY, metadata_errors="replace", buffer_size=1 << 18)
    except av.FFmpegError as error:
        raise MediaError("not a video or photo in a known format, or cut short before its index") from error


def picture_stream(container: InputContainer) -> av.VideoStream:
    streams = [s for s in container.streams.video if not s.disposition & Disposition.attached_pic]
    if not streams:
        raise NoPictureError("sound only, no picture" if container.streams.audio else "no picture")
    stream = max(streams, key=lambda s: s.codec_context.width * s.height if s.codec_context else -1)
    if stream.codec_context is None:
        raise MediaError("no decoder for its video codec")
    if stream.width * stream.height > MAX_PIXELS:
        raise MediaError(f"{stream.width}x{stream.height} is above the limit of 16384x8640 pixels")
    return stream


class Timeline:
    """Header values are claims; `end` and `damage` are what the packets read so far have shown."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self.container = open_container(file)
        try:
            self.stream = picture_stream(self.container)
        except MediaError:
            self.container.close()
            raise
        self.has_times = self.container.format.name != "avi"  # AVI numbers its packets in decoding order
        self._clock_may_jump = clock_may_jump(self.container)
        self.rate = self.stream.guessed_rate or self.stream.average_rate or Fraction(25)  # nominal
        self.tick = float(self.stream.time_base or 1)
        self.origin = (self.container.start_time or 0) / av.time_base if self.has_times else 0.0
        self.stated_duration = (self.container.duration or 0) / av.time_base
        if not self.has_times:  # FFmpeg shortens the duration of a truncated AVI, but not its frame count
            self.stated_duration = max(self.stated_duration, self.stream.frames * self.tick)
        self.end = 0.0
        self.damage: str | None = None
        self._untouched, self._jumped = True, False

    @property
    def seekable(self) -> bool:
        return bool(is_steady(self.container)) and self.container.format.name != "gif"

    def trust_length(self, seconds: float) -> None:
        """Spare a stream's first reading: if an earlier one found what the timestamps span, they do not jump."""
        if is_steady(self.container) is None and self.stream.start_time is not None and self.stream.duration:
            stated = (self.stream.start_time + self.stream.duration) * self.tick - self.origin
            if abs(stated - seconds) < _SAME_LENGTH_SECONDS:
                note_steady(self.container, True)

    def slots(self, start: float) -> Iterator[Slot]:
        """Every frame in decoding order, from a keyframe at or before `start`."""
        if start > _WORTH_SEEKING_SECONDS and is_steady(self.container) is None:
            collections.deque(self._from_the_top(), maxlen=0)
        margin = 0.0
        while self.seekable and start - margin > 0:
            self._untouched = False
            try:
                self.container.seek(int((start - margin + self.origin) / self.tick), stream=self.stream)
            except av.FFmpegError:
                break
            slots = self._demux()
            first = next((slot for slot in slots if slot.key or slot.time > start), None)
            if first and first.key and first.time <= start and (first.packet.pts is not None or not self.has_times):
                yield first
                yield from slots
                return
            margin = 2 * margin + 0.5  # seeks can land late, or past the end of a truncated file
        yield from self._from_the_top()

    def _from_the_top(self) -> Iterator[Slot]:
        if not self._untouched:
            self.container.close()
            self.container = open_container(self._file)
            self.stream = picture_stream(self.container)
        self._untouched = self._jumped = False
        yield from self._demux()
        note_steady(self.container, not self._jumped)

    def _demux(self) -> Iterator[Slot]:
        usual_length = float(1 / self.rate)
        offset, expected, longest, number = -self.origin, None, 0.0, 0
        for packet in self._packets():
            if packet.stream_index != self.stream.index:
                if packet.pts is not None and packet.time_base:
                    longest = max(longest, float((packet.pts + (packet.duration or 0)) * packet.time_base))
                continue
            if packet.is_corrupt and not self._clock_may_jump:  # a broadcast stream is flagged at each join
                self.damage = "some frames are damaged"
                continue
            length = packet.duration * self.tick if packet.duration else usual_length
            if packet.dts is not None:
                clock = packet.dts * self.tick + offset
                jump = 0.0 if expected is None else clock - expected
                if self._clock_may_jump and is_clock_jump(jump):
                    offset, clock, self._jumped = offset - jump, clock - jump, True
            else:
                clock = expected or 0.0
            if packet.dts is not None or expected is not None:
                expected = clock + length
            time = packet.pts * self.tick + offset if self.has_times and packet.pts is not None else clock
            if time > MAX_HOURS * 3600:
                raise MediaError(f"it runs past the limit of {MAX_HOURS} hours")
            if not packet.is_discard:
                self.end = max(self.end, time + length)
            key = packet.is_keyframe and packet.size > _PLACEHOLDER_BYTES
            yield Slot(packet, number, round(time, 6), round(time + length, 6), key)
            number += 1
        # Sound may outlast the picture, and Matroska counts its duration from zero, not from the origin.
        reached = max(longest, self.end + max(self.origin, 0))
        if not self._clock_may_jump and reached < self.stated_duration - 1.0:
            self.damage = f"cut short: ends at {self.end:.1f} s of a stated {self.stated_duration:.1f} s"

    def _packets(self) -> Iterator["av.Packet[Any]"]:
        try:
            yield from (packet for packet in self.container.demux() if packet.size)
        except av.FFmpegError as error:
            if isinstance(error, OSError):  # the drive failed, not the file
                raise
            self.damage = f"unreadable after {self.end:.1f} s"
        except IndexError:  # PyAV, on flushing a stream that appeared in mid-file
            return


def is_shown(slot: Slot, start: float = 0.0, end: float = math.inf) -> bool:
    """Whether a player shows the frame within a span. An edit list hides frames that others depend on."""
    return not slot.packet.is_discard and slot.until > start + 1e-4 and slot.time < end - 1e-4
