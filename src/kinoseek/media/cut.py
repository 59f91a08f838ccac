"""Write a clip as a file of its own: exactly its frames, with their sound."""

import itertools
import shutil
import tempfile
from pathlib import Path

from kinoseek.core.errors import MediaError
from kinoseek.core.types import Clip
from kinoseek.media.audio import sound
from kinoseek.media.encode import SOUND_RATE, even_size, frame_of, write_timed
from kinoseek.media.files import open_file
from kinoseek.media.opening import open_media
from kinoseek.media.video import Video

ROUNDING = 0.0011  # seconds: hits give their times in milliseconds, and so does Matroska


def cut(clip: Clip, stem: Path, *, whole_frames: bool = False) -> Path:
    """A video becomes upright BT.709 H.264 in `stem`.mp4; a photo is copied. Returns the file.

    With `whole_frames`, a frame that the span covers in part is shown for its full length.
    """
    with open_media(clip.path) as media:
        if isinstance(media, Video):
            _transcode(media, clip, path := stem.with_name(stem.name + ".mp4"), whole_frames=whole_frames)
            return path
    path = stem.with_name(stem.name + clip.path.suffix.lower())
    with open_file(clip.path) as file, open(path, "xb") as copy:
        shutil.copyfileobj(file, copy)
    return path


def write_preview(clip: Clip, path: Path, longest: int = 640) -> None:
    """A small MP4 that any browser plays, whose time 0 is `clip.start`. It appears at `path` only when whole."""
    with open_media(clip.path) as media, tempfile.TemporaryDirectory(".partial", ".", path.parent) as scratch:
        if not isinstance(media, Video):
            raise MediaError("a photo cannot be played")
        _transcode(media, clip, draft := Path(scratch, "preview"), preview_side=longest)
        draft.replace(path)


def _transcode(
    video: Video, clip: Clip, path: Path, *, whole_frames: bool = False, preview_side: int | None = None
) -> None:
    inset, reach = (ROUNDING, float(1 / video.rate)) if whole_frames else (0.0, 0.0)
    pictures = video.every(clip.start + inset, clip.end - inset)
    if (first := next(pictures, None)) is None:
        raise MediaError("no frame can be decoded in this span")
    scale = min(1.0, preview_side / max(first.width, first.height)) if preview_side else 1.0
    size = even_size(first.width, first.height, scale)
    start, end = clip.start if preview_side else max(clip.start - reach, first.time), clip.end + reach
    frames = (
        (0.0 if picture is first else picture.time - start, min(picture.until, end) - start, frame_of(picture, size))
        for picture in itertools.chain([first], pictures)
    )
    with open_file(clip.path) as file:
        write_timed(path, frames, video.rate, sound(file, SOUND_RATE, 2, start, end), preview=bool(preview_side))
