"""A decoded picture with its time, and its conversion to a model's input."""

import base64
import io
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

import numpy as np
from PIL import Image

from kinoseek.core.types import Framing, Pixels

if TYPE_CHECKING:
    from av import VideoFrame

Interpolation = Literal["bilinear", "bicubic", "area"]
_THUMBNAIL_SIDE = 220
_MAX_CROPPED_LENGTH = 8  # times the short side; a longer strip is squeezed, which bounds memory


def data_url(image: bytes, kind: str = "jpeg") -> str:
    return f"data:image/{kind};base64," + base64.b64encode(image).decode()


def resampling_of(interpolation: Interpolation) -> Image.Resampling:
    return Image.Resampling.BOX if interpolation == "area" else Image.Resampling[interpolation.upper()]


@dataclass(frozen=True, slots=True)
class Picture:
    """One frame, upright and in the proportions of its display. Pixels are converted only on request."""

    time: float
    until: float  # when the next frame replaces it
    width: int
    height: int
    render: Callable[[int, int, Interpolation], Pixels]
    render_yuv: "Callable[[int, int], VideoFrame] | None" = None  # for an encoder, where RGB can be skipped

    @classmethod
    def of_image(cls, image: Image.Image) -> "Picture":
        def render(width: int, height: int, interpolation: Interpolation) -> Pixels:
            return np.asarray(image.resize((width, height), resampling_of(interpolation)))

        return cls(0.0, 0.0, *image.size, render)

    def rgb(self, longest: int | None = None) -> Pixels:
        """The whole picture, shrunk if a side exceeds `longest`."""
        scale = min(1.0, longest / max(self.width, self.height)) if longest else 1.0
        return self.render(max(1, round(self.width * scale)), max(1, round(self.height * scale)), "bicubic")

    def jpeg(self, longest: int = _THUMBNAIL_SIDE, quality: int = 70) -> bytes:
        file = io.BytesIO()
        Image.fromarray(self.rgb(longest)).save(file, "JPEG", quality=quality)
        return file.getvalue()

    def framed(self, framing: Framing) -> Pixels:
        """The picture as a model's square input."""
        size = framing.size
        if framing.crop is None:
            return self.render(size, size, framing.interpolation)
        short_side = min(self.width, self.height)
        scaled_short_side = round(size / framing.crop)
        max_side = scaled_short_side * _MAX_CROPPED_LENGTH
        width = min(self.width * scaled_short_side // short_side, max_side)
        height = min(self.height * scaled_short_side // short_side, max_side)
        top = (height - size) // 2
        left = (width - size) // 2
        whole = self.render(width, height, framing.interpolation)
        return np.ascontiguousarray(whole[top : top + size, left : left + size])
