"""Decode each training clip once, and keep a spread of its frames as small JPEGs."""

import io
import zipfile
from collections.abc import Callable

from PIL import Image

from kinoseek.core.types import Clip
from kinoseek.data.readers.frames import Pick, picked_pictures
from kinoseek.media.opening import Media
from kinoseek.media.pictures import Picture
from kinoseek.media.sampling import midpoints
from kinoseek.pipeline.stage import Tick


def reduced(picture: Picture, size: int) -> Image.Image:
    """The picture, large enough that a crop of half its area need hardly be enlarged."""
    short, long = sorted((picture.width, picture.height))
    return Image.fromarray(picture.rgb(round(min(1.3 * size * long / short, 4 * size))))


class FramesStage:
    """Gives a zip of JPEGs. With a `count` of 0 it only checks that the clip can be read."""

    in_flight = 2

    def __init__(self, count: int, size: int) -> None:
        self._count = count
        self._size = size
        self.key = f"frames/1 {count} {size}"

    def __call__(self, media: Media, clip: Clip, tick: Tick) -> Callable[[], bytes]:
        buffer = io.BytesIO()
        with zipfile.ZipFile(buffer, "w") as archive:
            for number, picture in enumerate(picked_pictures(media, clip, self._pick)):
                tick(picture.time)
                with archive.open(str(number), "w") as file:
                    reduced(picture, self._size).save(file, "JPEG", quality=92)
        return buffer.getvalue

    def _pick(self, length: int) -> list[int]:
        return sorted(set(midpoints(length, self._count).tolist())) if self._count else []


def cached_frames(data: bytes, pick: Pick) -> list[Image.Image]:
    """Some frames of a `FramesStage` result. `pick` chooses frame numbers, given how many there are."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        return [Image.open(io.BytesIO(archive.read(str(number)))) for number in pick(len(archive.filelist))]
