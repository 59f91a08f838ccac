"""Read a video's packets and give each its playback time, without decoding."""

import collections
import errno
import math
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from typing import BinaryIO

import av
from av.container import InputContainer
from av.stream import Disposition, Stream

from kinoseek.core.errors import MediaError, NoPictureError
from kinoseek.media.clock import clock_may_jump, is_clock_jump, is_steady, note_steady
from kinoseek.media.leading import PLACEHOLDER_BYTES, with_keyframes_placed
from kinoseek.media.steadiness import SteadinessTrial
from kinoseek.media.truncation import is_cut_short

MAX_PIXELS = 16384 * 8640
MAX_HOURS = 240
MAX_SECONDS = MAX_HOURS * 3600
TIME_TOLERANCE = 1e-4  # seconds: two times closer than this are the same
SHORTFALL_SECONDS = 1.0  # a file that ends this much before its stated length is cut short
TAIL_SECONDS = 2.0  # of a file's end, enough to hold its last packets

_MOVIE_FORMATS = "mov,matroska,avi,mpegts,mpeg,gif,asf,flv,ogg,mxf,dv,rm,dhav,ivf,nut,wtv,gxf,yuv4mpegpipe"
_BARE_FORMATS = "h264,hevc,vvc,obu,vc1,m4v,mpegvideo,mjpeg,jpeg_pipe"
_SOUND_FORMATS = "wav,w64,aiff,caf,flac,mp3,aac,ac3,amr"
# Playlists and concat lists open other files and URLs, whatever they are named.
_ONE_FILE_ONLY = {
    "format_whitelist": f"{_MOVIE_FORMATS},{_BARE_FORMATS},{_SOUND_FORMATS}",
    "protocol_whitelist": "none",
}
_USUAL_RATE = Fraction(25)
_WORTH_SEEKING_SECONDS = 60.0  # in a stream that must first be read once to learn whether it can be
_SAME_LENGTH_SECONDS = 0.25


@dataclass(slots=True, eq=False)
class Slot:
    """The place of one compressed frame on the timeline."""

    packet: "av.Packet[Stream]"
    number: int  # in decoding order
    time: float
    until: float
    key: bool


def open_container(file: BinaryIO) -> InputContainer:
    file.seek(0)
    try:
        return av.open(file, "r", container_options=_ONE_FILE_ONLY, metadata_errors="replace", buffer_size=1 << 18)
    except (av.FFmpegError, OSError) as error:
        if not _is_content_fault(error):
            raise
        raise MediaError("not a video or photo in a known format, or cut short before its index") from error


def picture_stream(container: InputContainer) -> av.VideoStream:
    """The largest video stream that is not cover art."""
    streams = [stream for stream in container.streams.video if not stream.disposition & Disposition.attached_pic]
    if not streams:
        raise NoPictureError("sound only, no picture" if container.streams.audio else "no picture")
    decodable = [stream for stream in streams if stream.codec_context]
    if not decodable:
        raise MediaError("no decoder for its video codec")
    stream = max(decodable, key=lambda stream: stream.width * stream.height)
    if stream.width * stream.height > MAX_PIXELS:
        raise MediaError(f"{stream.width}x{stream.height} is above the limit of 16384x8640 pixels")
    return stream


def check_within_limit(time: float) -> None:
    if time > MAX_SECONDS:
        raise MediaError(f"it runs past the limit of {MAX_HOURS} hours")


def describe_shortfall(end: float, stated_duration: float | None = None) -> str:
    stated = f" of a stated {stated_duration:.1f} s" if stated_duration else ""
    return f"cut short: ends at {end:.1f} s{stated}"


class Timeline:
    """The frames of a file's picture stream, with their times.

    Header values are claims; `end` and `damage` are what the packets read so far have shown.
    """

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self.container = open_container(file)
        try:
            self.stream = picture_stream(self.container)
        except MediaError:
            self.container.close()
            raise
        self._format = self.container.format.name
        self._is_bare = self._format in _BARE_FORMATS.split(",")  # no container, so no timestamps and no index
        self.has_times = self._format != "avi" and not self._is_bare  # AVI numbers its packets in decoding order
        self._clock_may_jump = clock_may_jump(self.container)
        self.rate = self.stream.guessed_rate or self.stream.average_rate or _USUAL_RATE  # nominal
        self.tick = float(self.stream.time_base or 1)
        self.origin = (self.container.start_time or 0) / av.time_base if self.has_times else 0.0
        self.stated_duration = self._read_stated_duration()
        self.end = 0.0
        self.damage: str | None = None
        self._is_untouched = True
        self._has_jumped = False
        self.trial: SteadinessTrial | None = None  # while it is sought in although its clock may jump

    @property
    def is_fragmented(self) -> bool:
        """Whether it is an MP4 with an index before each few frames. Opening it reads all of those."""
        return self._format.startswith("mov") and not self.stream.frames and len(self.stream.index_entries) > 0

    @property
    def seekable(self) -> bool:
        return bool(self.trial or is_steady(self.container)) and self._format != "gif" and not self._is_bare

    def trust_length(self, seconds: float) -> None:
        """Spare a stream's first reading: if an earlier one found what the timestamps span, they do not jump."""
        if is_steady(self.container) is None and self.stream.start_time is not None and self.stream.duration:
            stated = (self.stream.start_time + self.stream.duration) * self.tick - self.origin
            if abs(stated - seconds) < _SAME_LENGTH_SECONDS:
                note_steady(self.container, True)

    def load_index(self) -> None:
        """FFmpeg reads a Matroska file's index at the first seek."""
        self._seek(0.0)

    def read_to_end(self) -> None:
        """Make `end` and `damage` complete. The stated length serves only as a hint of where to seek."""
        start = self.stated_duration - TAIL_SECONDS if self.seekable else 0.0
        collections.deque(self.slots(start), maxlen=0)

    def slots(self, start: float) -> Iterator[Slot]:
        """Every frame in decoding order, from a keyframe at or before `start`."""
        start = min(start, MAX_SECONDS)
        if start > _WORTH_SEEKING_SECONDS and is_steady(self.container) is None and not (self._is_bare or self.trial):
            collections.deque(self._from_the_top(), maxlen=0)
        margin = 0.0
        while self.seekable and start - margin > 0 and self._seek(start - margin):
            slots = self._demux()
            first = next((slot for slot in slots if slot.key or slot.time > start), None)
            if first and first.key and first.time <= start and (first.packet.pts is not None or not self.has_times):
                yield first
                yield from slots
                return
            margin = 2 * margin + 0.5  # seeks can land late, or past the end of a truncated file
        yield from self._from_the_top()

    def _read_stated_duration(self) -> float:
        if self._is_bare:  # FFmpeg would guess it from the bit rate
            return 0.0
        stated = max(0, self.container.duration or 0) / av.time_base
        if self._format == "avi":  # FFmpeg shortens the duration of a truncated AVI, but not its frame count
            return max(stated, self.stream.frames * self.tick)
        return stated

    def _seek(self, time: float) -> bool:
        self._is_untouched = False
        try:
            self.container.seek(int((time + self.origin) / self.tick), stream=self.stream)
        except (av.FFmpegError, OverflowError):
            return False
        return True

    def _from_the_top(self) -> Iterator[Slot]:
        if not self._is_untouched and self.is_fragmented:
            self.container.seek(self.stream.index_entries[0].timestamp, stream=self.stream)
        elif not self._is_untouched:
            self.container.close()
            self.container = open_container(self._file)
            self.stream = picture_stream(self.container)
        self._is_untouched = False
        self._has_jumped = False
        yield from self._demux()
        note_steady(self.container, not self._has_jumped)

    def _demux(self) -> Iterator[Slot]:
        slots = self._timed_packets()
        return slots if self.has_times else with_keyframes_placed(slots, self.stream.codec_context.codec.canonical_name)

    def _timed_packets(self) -> Iterator[Slot]:
        usual_length = float(1 / self.rate)
        offset = -self.origin  # from the file's clock to ours
        expected = 0.0 if self._is_bare else None  # the next packet's time of decoding
        other_streams_end = 0.0
        number = 0
        trial = self.trial
        begins_a_run = True
        for packet in self._packets():
            if packet.stream_index != self.stream.index:
                other_streams_end = max(other_streams_end, end_of(packet))
                continue
            if trial and packet.pos is not None:
                trial.note(packet.pos, begins_a_run=begins_a_run)
                begins_a_run = False
            if packet.is_corrupt and not self._clock_may_jump:  # a broadcast stream is flagged at each join
                self.damage = "some frames are damaged"
                continue
            clock = expected or 0.0
            if packet.dts is not None and not self._is_bare:
                stamped = packet.dts * self.tick + offset
                if self._clock_may_jump and expected is not None and is_clock_jump(stamped - expected):
                    offset -= stamped - expected
                    self._has_jumped = True
                    if trial:
                        trial.has_met_a_jump = True
                else:
                    clock = stamped
            time = packet.pts * self.tick + offset if self.has_times and packet.pts is not None else clock
            check_within_limit(time)
            length = packet.duration * self.tick if packet.duration else usual_length
            if not 0 < length <= MAX_SECONDS - time:  # a frame's length is a claim too
                length = float(1 / _USUAL_RATE)
            if packet.dts is not None or expected is not None:
                expected = clock + length
            if not packet.is_discard:
                self.end = max(self.end, time + length)
            is_key = packet.is_keyframe and packet.size > PLACEHOLDER_BYTES  # Xvid flags its empty frames too
            yield Slot(packet, number, round(time, 6), round(time + length, 6), is_key)
            number += 1
        self._check_whole(other_streams_end)

    def _check_whole(self, other_streams_end: float) -> None:
        # Sound may outlast the picture, and Matroska counts its duration from zero, not from the origin.
        reached = max(other_streams_end, self.end + max(self.origin, 0))
        if not self._clock_may_jump and reached < self.stated_duration - SHORTFALL_SECONDS:
            self.damage = describe_shortfall(self.end, self.stated_duration)
        elif is_cut_short(self._file, self._format):
            self.damage = describe_shortfall(self.end)

    def _packets(self) -> Iterator["av.Packet[Stream]"]:
        try:
            yield from (packet for packet in self.container.demux() if packet.size)
        except (av.FFmpegError, OSError) as error:
            if not _is_content_fault(error):
                raise
            self.damage = f"unreadable after {self.end:.1f} s"
        except IndexError:  # PyAV, on flushing a stream that appeared in mid-file
            return


def _is_content_fault(error: av.FFmpegError | OSError) -> bool:
    """PyAV passes on the file object's own errors. Of those, only a seek to a damaged offset is not the drive's."""
    return isinstance(error, av.FFmpegError) or error.errno == errno.EINVAL


def end_of(packet: "av.Packet[Stream]") -> float:
    """When a packet ends, on the file's own clock. 0 if it does not say."""
    if packet.pts is None or not packet.time_base:
        return 0.0
    return float((packet.pts + (packet.duration or 0)) * packet.time_base)


def is_shown(slot: Slot, start: float = 0.0, end: float = math.inf) -> bool:
    """Whether a player shows the frame within a span. An edit list hides frames that others depend on."""
    return not slot.packet.is_discard and slot.until > start + TIME_TOLERANCE and slot.time < end - TIME_TOLERANCE
