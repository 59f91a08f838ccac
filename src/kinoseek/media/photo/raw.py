"""Read a camera RAW photo through LibRaw: its embedded preview, or else a development at half size."""

import contextlib
import dataclasses
import functools
import io
from typing import TYPE_CHECKING, BinaryIO

from PIL import Image

from kinoseek.core.errors import MediaError
from kinoseek.media.dates import day_of_photo
from kinoseek.media.photo.by_pillow import read_common_photo
from kinoseek.media.photo.still import MAX_PHOTO_PIXELS, Still, parsing

if TYPE_CHECKING:
    from rawpy import RawPy

_MIN_PREVIEW_SIDE = 640  # the longer side; anything smaller is a thumbnail
_ORIENTATION_OF_FLIP = (1, 2, 4, 3, 5, 8, 6, 7)  # LibRaw's `flip` has a bit each for mirror, flip and transpose


def read_raw(file: BinaryIO) -> Still | None:
    """None if LibRaw does not know the content."""
    file.seek(0)
    content = file.read()
    try:
        raw = _open(content)
    except MediaError:
        return None
    with raw:
        sizes = raw.sizes
        if sizes.width * sizes.height > MAX_PHOTO_PIXELS:
            raise MediaError(f"{sizes.width}x{sizes.height} is above the limit of 179 megapixels")
        preview = _preview(raw)
    size = sizes.width, sizes.height
    orientation = _ORIENTATION_OF_FLIP[sizes.flip % 8]
    exif = _tiff_tags(content) or (preview.exif if preview else Image.Exif())
    develop = functools.cache(functools.partial(_develop, content))
    still = Still(size, lambda wanted: develop(), orientation, exif, day_of_photo(exif))
    if preview is None or max(preview.size) < _MIN_PREVIEW_SIDE:
        return still
    if (preview.size[0] > preview.size[1]) != (size[0] > size[1]):  # some programs store the preview upright
        still = dataclasses.replace(still, size=size[::-1], orientation=1)
    return dataclasses.replace(still, decode=preview.decode, profile=preview.profile)


def _open(content: bytes) -> "RawPy":
    import rawpy

    with parsing():
        return rawpy.imread(io.BytesIO(content))


def _preview(raw: "RawPy") -> Still | None:
    try:
        with parsing():
            data = raw.extract_thumb().data
        if isinstance(data, bytes):
            return read_common_photo(io.BytesIO(data))
    except MediaError:
        return None
    image = Image.fromarray(data if data.shape[-1] == 3 else data[..., 0])
    return Still(image.size, lambda wanted: image)


def _develop(content: bytes) -> Image.Image:
    with _open(content) as raw, parsing():
        pixels = raw.postprocess(half_size=True, use_camera_wb=True, user_flip=0, gamma=(2.4, 12.92))
    return Image.fromarray(pixels if pixels.shape[-1] == 3 else pixels[..., 0])


def _tiff_tags(content: bytes) -> Image.Exif | None:
    """Most RAW formats are TIFF files. The others keep their tags in the preview."""
    exif = Image.Exif()
    with contextlib.suppress(MediaError), parsing():
        exif.load(content)
        return exif
    return None
