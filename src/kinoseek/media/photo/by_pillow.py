"""Read the formats that Pillow knows."""

import functools
import warnings
from typing import BinaryIO

from PIL import ExifTags, Image, UnidentifiedImageError

from kinoseek.core.types import Size
from kinoseek.media.dates import day_of_photo
from kinoseek.media.photo import png
from kinoseek.media.photo.by_ffmpeg import decode_large_webp
from kinoseek.media.photo.shrinking import flatten, remembering, shrink, strips_of
from kinoseek.media.photo.still import LARGE_PIXELS, Still, parsing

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


def read_common_photo(file: BinaryIO, ending: str = "") -> Still | None:
    """None if Pillow does not know the content, or if it is an animated GIF."""
    formats = list(_FORMATS)
    if reads_heif():
        formats.append("HEIF")
    if ending == ".tga":  # it has no signature, so many a file would pass for one
        formats.append("TGA")
    image = _open(file, formats)
    if image is None:
        return None
    with parsing():
        if image.format == "GIF" and getattr(image, "is_animated", False):
            return None
    exif = _read_exif(image, file)
    with parsing():
        orientation = exif.get(ExifTags.Base.Orientation)
    is_upright = image.format == "TIFF" or not isinstance(orientation, int)  # Pillow turns a TIFF by itself
    profile = image.info.get("icc_profile")
    decode = functools.partial(_decode, file, formats)
    return Still(
        size=image.size,
        decode=remembering(decode, image.size) if image.width * image.height > LARGE_PIXELS else decode,
        orientation=1 if is_upright else int(orientation or 1),
        exif=exif,
        day=day_of_photo(exif),
        profile=profile if isinstance(profile, bytes) else None,
        comment=_comment(image),
    )


def _open(file: BinaryIO, formats: list[str]) -> Image.Image | None:
    file.seek(0)
    with parsing():
        try:
            return Image.open(file, formats=formats)
        except UnidentifiedImageError:
            return None


def _read_exif(image: Image.Image, file: BinaryIO) -> Image.Exif:
    if image.format == "PNG" and "exif" not in image.info:
        # Its own method would decode all the pixels, in case the tags come after them.
        late_tags = png.exif_chunk(file)
        if late_tags:
            image.info["exif"] = late_tags
        with parsing():
            return Image.Image.getexif(image)
    with parsing():
        return image.getexif()


def _comment(image: Image.Image) -> str:
    comment = image.info.get("comment") or image.info.get("Comment") or ""
    return comment.decode(errors="replace") if isinstance(comment, bytes) else str(comment)


def _decode(file: BinaryIO, formats: list[str], wanted: Size) -> Image.Image:
    file.seek(0)
    with parsing():
        image = Image.open(file, formats=formats)
    # JPEG decodes straight to a half, quarter or eighth; twice the target keeps it sharp.
    image.draft(None, (2 * wanted[0], 2 * wanted[1]))
    is_large = image.width * image.height > LARGE_PIXELS
    if is_large and image.format == "PNG" and png.can_stream(file):
        return shrink(functools.partial(png.strips, file), image.size, wanted)
    if is_large and image.format == "WEBP" and not getattr(image, "is_animated", False):
        return decode_large_webp(file, wanted)
    with parsing():
        image.load()
    if is_large:
        return shrink(functools.partial(strips_of, image), image.size, wanted)
    return flatten(image)
