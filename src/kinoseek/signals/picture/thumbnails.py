"""Small pictures of a file, within a budget of disk space."""

import io
import math

from PIL import Image

from kinoseek.core.types import Pixels
from kinoseek.media.pictures import Picture

_BYTES_A_SECOND = 2200  # 8 MB an hour
_ALLOWANCE = 8000  # bytes that a file may run ahead, which is also a photo's whole share
_GRADES = ((256 * 144, 55), (192 * 108, 40), (128 * 72, 30))  # pixels and quality
_MAX_ASPECT = 8


class Thumbnailer:
    """Makes one file's thumbnails: one for every stretch, however fast the cutting. They get smaller, not fewer."""

    def __init__(self, start: float = 0.0) -> None:
        self._spent = start * _BYTES_A_SECOND  # what comes before has had its share

    def of_picture(self, picture: Picture) -> bytes:
        return self.of(picture.rgb(512), picture.width / picture.height, picture.time)

    def of(self, pixels: Pixels, aspect: float, time: float) -> bytes:
        """`pixels` may be stretched to any shape; the result has the proportions of `aspect`."""
        excess = max(0, self._spent - time * _BYTES_A_SECOND)
        area, quality = _GRADES[min(int(excess // _ALLOWANCE), len(_GRADES) - 1)]
        aspect = min(max(aspect, 1 / _MAX_ASPECT), _MAX_ASPECT)
        size = (round(math.sqrt(area * aspect)), round(math.sqrt(area / aspect)))
        image = Image.fromarray(pixels).resize(size, Image.Resampling.BILINEAR)
        file = io.BytesIO()
        image.save(file, "WEBP", quality=quality, method=0)
        self._spent += file.tell()
        return file.getvalue()
