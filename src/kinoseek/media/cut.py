"""Write a clip as a file of its own: exactly its frames, with their sound."""

import dataclasses
import itertools
from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path

from kinoseek.core import atomic
from kinoseek.core.errors import MediaError
from kinoseek.core.patience import Check
from kinoseek.core.types import Clip
from kinoseek.media.cancelling import never_cancel, open_checked_media
from kinoseek.media.encode import TimedFrame, even_size, frame_of, write_timed
from kinoseek.media.facts import ROUNDING
from kinoseek.media.files import open_file
from kinoseek.media.marks import copy_marked
from kinoseek.media.photo import Photo
from kinoseek.media.pictures import Picture
from kinoseek.media.source import read_facts
from kinoseek.media.tracks import mixed_tracks, separate_tracks, write_wave
from kinoseek.media.video import Video

_PHOTO_QUALITY = 95


def cut(
    clip: Clip, stem: Path, check: Check = never_cancel, *, short_side: int | None = None, fps: float | None = None
) -> Path:
    """Write a clip under `stem` and an ending, and return the file.

    A video becomes upright BT.709 H.264 in MP4, sound becomes WAV, and a photo is copied. A picture larger than
    `short_side` is shrunk to it, a photo then as JPEG. With `fps`, frames are left out or repeated to give that rate.
    """
    with open_checked_media(clip.path, check) as media:
        if isinstance(media, Video):
            path = stem.with_name(stem.name + ".mp4")
            _transcode(media, clip, path, check, short_side=short_side, fps=fps)
        elif isinstance(media, Photo) and short_side:
            path = stem.with_name(stem.name + ".jpg")
            picture = next(media.at([0.0]))
            longest = round(max(picture.width, picture.height) * _scale_to(picture, short_side))
            path.write_bytes(picture.jpeg(longest, _PHOTO_QUALITY))
        elif isinstance(media, Photo):
            path = stem.with_name(stem.name + clip.path.suffix.lower())
            with open_file(clip.path) as photo, open(path, "xb") as copy:
                copy_marked(photo, copy)
        else:
            path = stem.with_name(stem.name + ".wav")
            write_wave(clip, path, check, read_facts(media).samples_since_midnight(clip.start))
    return path


def write_preview(clip: Clip, path: Path, longest: int = 640, check: Check = never_cancel) -> None:
    """Write a small MP4 that any browser plays, whose time 0 is `clip.start`. It appears only when whole."""
    with atomic.writing(path) as draft, open_checked_media(clip.path, check) as media:
        if not isinstance(media, Video):
            raise MediaError("only a video can be played")
        _transcode(media, clip, draft, check, preview_side=longest)


def _transcode(
    video: Video,
    clip: Clip,
    path: Path,
    check: Check,
    preview_side: int | None = None,
    short_side: int | None = None,
    fps: float | None = None,
) -> None:
    pictures = video.every(clip.start, clip.end)
    first = next(pictures, None)
    if first is None:
        raise MediaError("no frame can be decoded in this span")
    if preview_side:
        size = even_size(first.width, first.height, min(1.0, preview_side / max(first.width, first.height)))
        tracks = mixed_tracks(clip, video.container, check)
    else:
        clip = dataclasses.replace(clip, start=max(clip.start, first.time))
        size = even_size(first.width, first.height, _scale_to(first, short_side))
        tracks = separate_tracks(clip, video.container, check)

    def frames() -> Iterator[TimedFrame]:
        steady_count = 0
        for picture in itertools.chain([first], pictures):
            check()
            appears = 0.0 if picture is first else picture.time - clip.start
            leaves = min(picture.until, clip.end) - clip.start
            if fps is None:
                yield TimedFrame(appears, leaves, frame_of(picture, size))
                continue
            while steady_count == 0 or steady_count / fps < leaves - ROUNDING:
                yield TimedFrame(steady_count / fps, (steady_count + 1) / fps, frame_of(picture, size))
                steady_count += 1

    rate = video.rate if fps is None else Fraction(fps).limit_denominator(1001)
    write_timed(path, frames(), rate, tracks, preview=bool(preview_side))


def _scale_to(picture: Picture, short_side: int | None) -> float:
    """The factor that shrinks a picture's short side to this. Nothing is enlarged."""
    return min(1.0, short_side / min(picture.width, picture.height)) if short_side else 1.0
