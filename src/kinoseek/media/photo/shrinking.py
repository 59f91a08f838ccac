"""Flatten and shrink a large picture strip by strip, so that it is never copied whole."""

import math
from collections.abc import Callable, Iterable, Iterator

import numpy as np
from PIL import Image

from kinoseek.core.types import Size

REDUCING_GAP = 3  # a box filter down to this many times the target is as good as none
_STRIP_PIXELS = 2_000_000

Strips = Callable[[int], Iterable[Image.Image]]  # takes the number of rows in each strip


def flatten(image: Image.Image) -> Image.Image:
    """The image in 8-bit RGB, L or CMYK, on white where it is clear."""
    if image.mode.startswith("I"):  # 16-bit grey, which `convert` would clip to white
        return Image.fromarray((np.asarray(image) >> 8).clip(0, 255).astype(np.uint8))
    if image.mode == "F":
        return Image.fromarray((np.nan_to_num(np.asarray(image)).clip(0, 1) * 255).astype(np.uint8))
    flat_mode = "L" if image.mode in ("1", "L", "LA") else "CMYK" if image.mode == "CMYK" else "RGB"
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image if image.mode == flat_mode else image.convert(flat_mode)


def strips_of(image: Image.Image, rows: int) -> Iterator[Image.Image]:
    for top in range(0, image.height, rows):
        yield image.crop((0, top, image.width, min(top + rows, image.height)))


def shrink(strips: Strips, size: Size, wanted: Size) -> Image.Image:
    """A flat image, reduced by whole factors to no less than a few times the size wanted."""
    width, height = size
    factor_x = max(1, width // (REDUCING_GAP * wanted[0]))
    factor_y = max(1, height // (REDUCING_GAP * wanted[1]))
    factor_y = min(factor_y, max(1, _STRIP_PIXELS // width))
    rows = factor_y * max(1, _STRIP_PIXELS // (width * factor_y))
    whole: Image.Image | None = None
    for number, strip in enumerate(strips(rows)):
        reduced = flatten(strip).reduce((factor_x, factor_y))
        if whole is None:
            whole = Image.new(reduced.mode, (reduced.width, math.ceil(height / factor_y)))
        whole.paste(reduced, (0, number * rows // factor_y))
    assert whole is not None
    return whole


def remembering(decode: Callable[[Size], Image.Image], size: Size) -> Callable[[Size], Image.Image]:
    """Wrap a costly decoding, so that its result serves each later request that it is large enough for."""
    last: Image.Image | None = None

    def decode_once(wanted: Size) -> Image.Image:
        nonlocal last
        if last is None or last.width < min(wanted[0], size[0]) or last.height < min(wanted[1], size[1]):
            last = decode(wanted)
        return last

    return decode_once
