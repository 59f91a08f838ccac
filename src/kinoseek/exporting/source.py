"""What an editing program needs to know of a file."""

from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

from kinoseek.media.audio import sound_stream
from kinoseek.media.files import open_file
from kinoseek.media.opening import open_media
from kinoseek.media.packets import open_container, picture_stream
from kinoseek.media.video import Video

_TAIL_SECONDS = 2.0
_RATE_TOLERANCE = 0.0003  # 29.97 is a thousandth below 30


@dataclass(frozen=True, slots=True)
class Source:
    """The size is as displayed. A photo has no rate."""

    path: Path
    width: int
    height: int
    rate: Fraction | None = None
    start: float = 0.0  # of the first picture, which sound may precede
    end: float = 0.0  # of the last picture
    timecode: str | None = None  # of the first picture, as the file spells it
    channels: int = 0
    sample_rate: int = 0
    damage: str | None = None  # as far as the file's end shows it


def read_source(path: Path) -> Source:
    with open_media(path) as media:
        first = next(media.at([0.0]))
        if not isinstance(media, Video):
            return Source(path, first.width, first.height)
        media.frame_times(max(0.0, media.stated_duration - _TAIL_SECONDS))  # only the last packets tell the true end
        rate, info = exact_rate(media.rate), media.info
    with open_file(path) as file, open_container(file) as container:
        places = [stream.metadata for stream in (picture_stream(container), *container.streams.data)]
        tags = (
            value
            for place in (*places, container.metadata)
            for key, value in place.items()
            if key.lower() == "timecode"
        )
        audio = sound_stream(container)
        channels, sample_rate = (audio.channels, audio.rate) if audio else (0, 0)
        timecode = next(tags, None)
    return Source(
        path, info.width, info.height, rate, first.time, info.duration, timecode, channels, sample_rate, info.damage
    )


def exact_rate(rate: Fraction) -> Fraction:
    """Files round their rate: 2997/100 means 30000/1001."""
    whole = round(rate)
    usual = (Fraction(whole), Fraction(whole * 1000, 1001))
    return next((exact for exact in usual if abs(exact / rate - 1) < _RATE_TOLERANCE), rate)
