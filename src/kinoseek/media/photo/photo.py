"""A photo, read as a video of one frame."""

import dataclasses
import functools
import io
import math
from collections.abc import Iterable, Iterator
from typing import BinaryIO

import numpy as np
from PIL import Image, ImageCms

from kinoseek.core.errors import MediaError, MissingExtraError
from kinoseek.core.types import MediaInfo, Pixels
from kinoseek.media.endings import HEIF_SUFFIXES, RAW_PHOTO_SUFFIXES
from kinoseek.media.facts import EXPORT_MARK
from kinoseek.media.photo.by_ffmpeg import read_film_frame
from kinoseek.media.photo.by_pillow import read_common_photo, reads_heif
from kinoseek.media.photo.raw import read_raw
from kinoseek.media.photo.shrinking import REDUCING_GAP
from kinoseek.media.photo.still import Still
from kinoseek.media.pictures import Interpolation, Picture, resampling_of

_SIDEWAYS = (5, 6, 7, 8)
_TO_UPRIGHT = {  # by Exif orientation
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


class Photo:
    """A photo as media. It answers every request for pictures with its only one."""

    stated_duration = 0.0
    has_subtitles = False

    def __init__(self, still: Still) -> None:
        width, height = still.size[::-1] if still.orientation in _SIDEWAYS else still.size
        self.info = MediaInfo("photo", 0.0, width, height, day=still.day)
        self.exif = still.exif
        self.is_our_export = still.comment == EXPORT_MARK
        self.picture = Picture(0.0, 0.0, width, height, _Renderer(still))

    def checked_duration(self) -> float:
        return 0.0

    def frame_times(self, start: float = 0.0, end: float = math.inf) -> list[float]:
        return [0.0]

    def at(self, times: Iterable[float]) -> Iterator[Picture]:
        return (self.picture for _ in times)

    near = at

    def looks(self, gap: float, start: float = 0.0, end: float = math.inf) -> Iterator[Picture]:
        yield self.picture


def read_photo(file: BinaryIO, ending: str, *, decode_now: bool = False) -> Photo | None:
    """None if the file is no photo. Content decides, as names lie. An animated GIF is a video.

    Pixels are decoded for each request, and only as finely as it needs. With `decode_now`, damage shows at once.
    """
    if ending in RAW_PHOTO_SUFFIXES:  # most look like a TIFF of their own thumbnail, so here the name must tell
        still = read_raw(file) or read_common_photo(file, ending)
        if still is None:
            raise MediaError("not a camera RAW photo in a known format")
    else:
        still = read_common_photo(file, ending) or read_film_frame(file)
    if still is None and ending in HEIF_SUFFIXES:  # FFmpeg would return one tile of it
        missing_extra = str(MissingExtraError("HEIC", "heic")).rstrip(".")
        raise MediaError("not a readable HEIC photo" if reads_heif() else missing_extra)
    if still is None:
        return None
    if decode_now:
        image = still.decode(still.size)
        still = dataclasses.replace(still, decode=lambda wanted: image)
    return Photo(still)


class _Renderer:
    """Makes a tiny "area" picture from the one that it gave last, which saves decoding the photo again."""

    def __init__(self, still: Still) -> None:
        self._still = still
        self._latest: Pixels | None = None

    def __call__(self, width: int, height: int, interpolation: Interpolation) -> Pixels:
        latest = self._latest
        if interpolation == "area" and latest is not None and latest.shape[1] >= width and latest.shape[0] >= height:
            return np.asarray(Image.fromarray(latest).resize((width, height), resampling_of(interpolation)))
        self._latest = _render(self._still, width, height, interpolation)
        return self._latest


def _render(still: Still, width: int, height: int, interpolation: Interpolation) -> Pixels:
    """Shrinking comes first, so that turning and colour conversion work on few pixels."""
    size = (height, width) if still.orientation in _SIDEWAYS else (width, height)
    image = still.decode(size).resize(size, resampling_of(interpolation), reducing_gap=REDUCING_GAP)
    if still.orientation in _TO_UPRIGHT:
        image = image.transpose(_TO_UPRIGHT[still.orientation])
    transform = _transform_to_srgb(still.profile, image.mode) if still.profile else None
    return np.asarray(transform.apply(image) if transform else image.convert("RGB"))


@functools.lru_cache(maxsize=8)
def _transform_to_srgb(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    """None for a profile that is broken or is for other channels, which viewers pass over too."""
    try:
        return ImageCms.buildTransform(io.BytesIO(profile), ImageCms.createProfile("sRGB"), mode, "RGB")
    except ImageCms.PyCMSError:
        return None
