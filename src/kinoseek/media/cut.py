"""Write a clip as a file of its own: exactly its frames, with their sound."""

import itertools
import shutil
from pathlib import Path

from kinoseek.errors import MediaError
from kinoseek.media.audio import sound
from kinoseek.media.encode import SOUND_RATE, write_timed
from kinoseek.media.files import open_file
from kinoseek.media.opening import open_media
from kinoseek.media.video import Video
from kinoseek.types import Clip


def cut(clip: Clip, stem: Path) -> Path:
    """A video becomes upright BT.709 H.264 in `stem`.mp4; a photo is copied. Returns the file."""
    with open_media(clip.path) as media, open_file(clip.path) as file:
        if not isinstance(media, Video):
            with open(path := stem.with_name(stem.name + clip.path.suffix.lower()), "xb") as copy:
                shutil.copyfileobj(file, copy)
            return path
        pictures = media.every(clip.start, clip.end)
        if (first := next(pictures, None)) is None:
            raise MediaError("no frame can be decoded in this span")
        width, height = (max(2, side - side % 2) for side in (first.width, first.height))  # as H.264 needs
        start = max(clip.start, first.time)
        frames = (
            (
                max(picture.time - start, 0),
                min(picture.until, clip.end) - start,
                picture.render(width, height, "bicubic"),
            )
            for picture in itertools.chain([first], pictures)
        )
        write_timed(
            path := stem.with_name(stem.name + ".mp4"), frames, media.rate, sound(file, SOUND_RATE, 2, start, clip.end)
        )
        return path
