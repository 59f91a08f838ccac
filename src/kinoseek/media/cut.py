"""Write a clip as a file of its own: exactly its frames, with their sound."""

import itertools
from collections.abc import Iterator
from pathlib import Path

from kinoseek.core import atomic
from kinoseek.core.errors import MediaError
from kinoseek.core.types import Clip
from kinoseek.media.audio import sound
from kinoseek.media.encode import SOUND_RATE, Check, TimedFrame, even_size, frame_of, never_cancel, write_timed
from kinoseek.media.facts import ROUNDING
from kinoseek.media.files import open_file
from kinoseek.media.marks import copy_marked
from kinoseek.media.opening import open_media
from kinoseek.media.video import Video


def cut(clip: Clip, stem: Path, *, whole_frames: bool = False, check: Check = never_cancel) -> Path:
    """Write a video as upright BT.709 H.264 in `stem`.mp4, or copy a photo. Returns the file.

    With `whole_frames`, a frame that the span covers in part is shown for its full length.
    """
    with open_media(clip.path) as media:
        if isinstance(media, Video):
            path = stem.with_name(stem.name + ".mp4")
            _transcode(media, clip, path, check, whole_frames=whole_frames)
            return path
    path = stem.with_name(stem.name + clip.path.suffix.lower())
    with open_file(clip.path) as photo, open(path, "xb") as copy:
        copy_marked(photo, copy)
    return path


def write_preview(clip: Clip, path: Path, longest: int = 640, check: Check = never_cancel) -> None:
    """Write a small MP4 that any browser plays, whose time 0 is `clip.start`. It appears only when whole."""
    with open_media(clip.path) as media, atomic.writing(path) as draft:
        if not isinstance(media, Video):
            raise MediaError("only a video can be played")
        _transcode(media, clip, draft, check, preview_side=longest)


def _transcode(
    video: Video, clip: Clip, path: Path, check: Check, *, whole_frames: bool = False, preview_side: int | None = None
) -> None:
    inset = ROUNDING if whole_frames else 0.0
    reach = float(1 / video.rate) if whole_frames else 0.0
    check()
    pictures = video.every(clip.start + inset, clip.end - inset)
    first = next(pictures, None)
    if first is None:
        raise MediaError("no frame can be decoded in this span")
    scale = min(1.0, preview_side / max(first.width, first.height)) if preview_side else 1.0
    size = even_size(first.width, first.height, scale)
    start = clip.start if preview_side else max(clip.start - reach, first.time)
    end = clip.end + reach

    def frames() -> Iterator[TimedFrame]:
        for picture in itertools.chain([first], pictures):
            check()
            appears = 0.0 if picture is first else picture.time - start
            yield TimedFrame(appears, min(picture.until, end) - start, frame_of(picture, size))

    with open_file(clip.path) as file:
        write_timed(path, frames(), video.rate, sound(file, SOUND_RATE, 2, start, end), preview=bool(preview_side))
