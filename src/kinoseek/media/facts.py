"""What a filter or a timeline needs to know of a file, in a form that can be stored."""

import dataclasses
import json
import math
from dataclasses import dataclass
from fractions import Fraction
from typing import Literal

from kinoseek.core.types import Kind
from kinoseek.media.timecode import Timebase

ROUNDING = 0.0011  # seconds: hits give their times in milliseconds, and so does Matroska
EXPORT_MARK = "Exported by kinoseek"  # the comment by which our own output is told from footage
STILLS_CODEC = "stills"  # of numbered frames, each in a file of its own
_SOUND_RATE = Fraction(25)  # of the timecode of a sound file that names none

# Where a file keeps its timecode. Editors differ in which places they read.
TimecodeTrack = Literal["tmcd", "rtmd", "bwf", "tag"]


@dataclass(frozen=True, slots=True)
class SoundTrack:
    channels: int
    sample_rate: int


@dataclass(frozen=True, slots=True)
class StartTimecode:
    """The timecode of a file's first frame, at the timecode's own rate, which need not be the video's."""

    timebase: Timebase
    frame: Fraction  # since midnight; a sound file may start between two frames
    track: TimecodeTrack = "tag"

    def __str__(self) -> str:
        return self.timebase.label(math.floor(self.frame))


@dataclass(frozen=True, slots=True)
class Facts:
    """A file's format and origin. The size is as displayed, and 0 by 0 for sound."""

    width: int = 0
    height: int = 0
    rate: Fraction | None = None  # nominal; None for a photo, for sound, and where it is not known
    start: float = 0.0  # of the first picture, which sound may precede
    end: float = 0.0  # of the last picture
    kind: Kind = "video"
    codec: str | None = None
    camera: str | None = None  # make and model
    reel: str | None = None
    timecode: StartTimecode | None = None
    sound_tracks: tuple[SoundTrack, ...] = ()
    damage: str | None = None

    @property
    def channels(self) -> int:
        """In all sound tracks together."""
        return sum(track.channels for track in self.sound_tracks)

    @property
    def frame_rate(self) -> Fraction:
        """The rate at which the file is counted. Sound has that of its timecode."""
        return self.rate or (self.timecode.timebase.rate if self.timecode else _SOUND_RATE)

    @property
    def start_timecode(self) -> StartTimecode:
        """A file without timecode counts from zero."""
        return self.timecode or StartTimecode(Timebase(self.frame_rate), Fraction(0))

    @property
    def labels_per_frame(self) -> Fraction:
        """One half for 30-frame timecode on 59.94p. Timecode numbers frames, so 30 on 29.97 is one for one."""
        labels_per_second = self.start_timecode.timebase.labels_per_second
        return Fraction(labels_per_second, Timebase(self.frame_rate).labels_per_second)

    @property
    def timebase(self) -> Timebase:
        """The timecode's way of counting, at the file's own rate."""
        return self.start_timecode.timebase.at_rate(self.frame_rate)

    @property
    def first_frame(self) -> Fraction:
        """The start timecode in the file's own frames. Only sound starts between two."""
        frame = self.start_timecode.frame / self.labels_per_frame
        return frame if self.kind == "sound" else Fraction(round(frame))

    def samples_since_midnight(self, seconds: float) -> int | None:
        """The timecode at a time of playback, as a Broadcast Wave gives it."""
        if self.timecode is None or not self.sound_tracks:
            return None
        return round((self.first_frame / self.frame_rate + Fraction(seconds)) * self.sound_tracks[0].sample_rate)

    def timecode_of(self, frame: int) -> str:
        """The source timecode of a frame, counted from the file's first."""
        start = self.start_timecode
        return start.timebase.label(math.floor(start.frame + frame * self.labels_per_frame))

    def timecode_at(self, seconds: float) -> str | None:
        """The source timecode at a time of playback. None for a photo, and for a video whose rate is not known."""
        if self.kind != "sound" and self.rate is None:
            return None
        frame = math.floor((seconds - self.start + ROUNDING) * self.frame_rate)
        return self.timecode_of(max(0, frame))

    def to_json(self) -> bytes:
        return json.dumps(dataclasses.asdict(self), default=str, separators=(",", ":")).encode()

    @classmethod
    def from_json(cls, data: bytes | str) -> "Facts":
        fields = json.loads(data)
        if fields["rate"] is not None:
            fields["rate"] = Fraction(fields["rate"])
        timecode = fields["timecode"]
        if timecode is not None:
            timebase = Timebase(Fraction(timecode["timebase"]["rate"]), timecode["timebase"]["drop"])
            fields["timecode"] = StartTimecode(timebase, Fraction(timecode["frame"]), timecode["track"])
        fields["sound_tracks"] = tuple(SoundTrack(**track) for track in fields["sound_tracks"])
        return cls(**fields)
