"""A photo, read as a video of one frame."""

import functools
import math
import warnings
from collections.abc import Iterable, Iterator
from typing import BinaryIO

import numpy as np
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from kinoseek.core.errors import MediaError
from kinoseek.core.types import MediaInfo, Pixels
from kinoseek.media.dates import day_of_photo
from kinoseek.media.pictures import Interpolation, Picture

_FORMATS = ["JPEG", "PNG", "GIF", "WEBP", "BMP", "TIFF", "AVIF", "JPEG2000"]  # not EPS: it runs Ghostscript

# Pillow warns from 89 megapixels and refuses from 179; only the refusal is our limit.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)


@functools.cache
def reads_heif() -> bool:
    try:
        import pillow_heif
    except ImportError:
        return False
    pillow_heif.register_heif_opener()
    return True


def is_photo(file: BinaryIO) -> bool:
    """Judged by content, as names lie. An animated GIF is a video."""
    try:
        image = _open(file)
        return not (image.format == "GIF" and getattr(image, "is_animated", False))
    except UnidentifiedImageError:
        return False
    except Exception as error:  # Pillow's readers raise many types on damaged headers
        raise MediaError(f"the photo cannot be read: {error}") from error


def _open(file: BinaryIO) -> Image.Image:
    file.seek(0)
    return Image.open(file, formats=_FORMATS + ["HEIF"] * reads_heif())


class Photo:
    """Answers every request for pictures with its only one."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        image = _open(file)
        try:
            self._sideways = (exif := image.getexif()).get(ExifTags.Base.Orientation, 1) in (5, 6, 7, 8)
        except Exception as error:
            raise MediaError(f"the photo cannot be read: {error}") from error
        # Pillow's TIFF reader reports the upright size by itself.
        width, height = image.size[::-1] if self._sideways and image.format != "TIFF" else image.size
        self.info = MediaInfo("photo", 0.0, width, height, day=day_of_photo(exif))
        self.exif = exif
        self.stated_duration = 0.0
        self._picture = Picture(0.0, 0.0, width, height, self._render)

    def frame_times(self, start: float = 0.0, end: float = math.inf) -> list[float]:
        return [0.0]

    def at(self, times: Iterable[float]) -> Iterator[Picture]:
        return (self._picture for _ in times)

    near = at

    def looks(self, gap: float, start: float = 0.0, end: float = math.inf) -> Iterator[Picture]:
        yield self._picture

    def _render(self, width: int, height: int, interpolation: Interpolation) -> Pixels:
        try:
            image = _open(self._file)
            # JPEG decodes straight to a half, quarter or eighth; twice the target keeps it sharp.
            image.draft(None, (2 * height, 2 * width) if self._sideways else (2 * width, 2 * height))
            ImageOps.exif_transpose(image, in_place=True)
            resample = Image.Resampling[interpolation.upper()]
            return np.asarray(_as_rgb(image).resize((width, height), resample, reducing_gap=3))
        except Exception as error:
            raise MediaError(f"the photo cannot be read: {error}") from error


def _as_rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith("I"):  # 16-bit grey, which `convert` would clip to white
        image = Image.fromarray((np.asarray(image) >> 8).clip(0, 255).astype(np.uint8))
    elif image.mode == "F":
        image = Image.fromarray((np.asarray(image).clip(0, 1) * 255).astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")
