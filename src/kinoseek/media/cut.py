"""Write a clip as a file of its own: exactly its frames, with their sound."""

import dataclasses
import itertools
from collections.abc import Iterator
from pathlib import Path

from kinoseek.core import atomic
from kinoseek.core.errors import MediaError
from kinoseek.core.patience import Check
from kinoseek.core.types import Clip
from kinoseek.media.cancelling import never_cancel, open_checked_media
from kinoseek.media.encode import TimedFrame, even_size, frame_of, write_timed
from kinoseek.media.files import open_file
from kinoseek.media.marks import copy_marked
from kinoseek.media.photo import Photo
from kinoseek.media.source import read_facts
from kinoseek.media.tracks import mixed_tracks, separate_tracks, write_wave
from kinoseek.media.video import Video


def cut(clip: Clip, stem: Path, check: Check = never_cancel) -> Path:
    """Write a clip under `stem` and an ending, and return the file.

    A video becomes upright BT.709 H.264 in MP4, sound becomes WAV, and a photo is copied.
    """
    with open_checked_media(clip.path, check) as media:
        if isinstance(media, Video):
            path = stem.with_name(stem.name + ".mp4")
            _transcode(media, clip, path, check)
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


def _transcode(video: Video, clip: Clip, path: Path, check: Check, preview_side: int | None = None) -> None:
    pictures = video.every(clip.start, clip.end)
    first = next(pictures, None)
    if first is None:
        raise MediaError("no frame can be decoded in this span")
    if preview_side:
        size = even_size(first.width, first.height, min(1.0, preview_side / max(first.width, first.height)))
        tracks = mixed_tracks(clip, video.container, check)
    else:
        clip = dataclasses.replace(clip, start=max(clip.start, first.time))
        size = even_size(first.width, first.height)
        tracks = separate_tracks(clip, video.container, check)

    def frames() -> Iterator[TimedFrame]:
        for picture in itertools.chain([first], pictures):
            check()
            appears = 0.0 if picture is first else picture.time - clip.start
            yield TimedFrame(appears, min(picture.until, clip.end) - clip.start, frame_of(picture, size))

    write_timed(path, frames(), video.rate, tracks, preview=bool(preview_side))
