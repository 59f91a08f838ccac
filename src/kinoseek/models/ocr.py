"""Find and read lines of text with PP-OCR. The networks load on first use, and only in the main process."""

import threading
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from kinoseek.core.portable import Portable, resident
from kinoseek.core.types import Floats, Pixels

if TYPE_CHECKING:
    from kinoseek.models.ocr_networks import OcrNetworks

LINE_HEIGHT = 48  # of the recogniser's input
BLANK_TONE = 127  # the grey that the networks were trained to take for nothing
_DETECTOR_STRIDE = 32  # both sides of the detector's input are multiples of this
_MIN_WIDTH_STEP = 64


class Detection(NamedTuple):
    """What the detector makes of a picture."""

    log_odds: Floats  # for each pixel, that it lies on the middle of a line
    context: Floats  # the means of the detector's features, by which it adapts to a picture


class Reading(NamedTuple):
    """What the recogniser makes of a line."""

    text: str
    score: float  # the mean probability of its characters


class OcrModel(Portable):
    """The detector and the recogniser. Up to `streams` threads can use it at once, each on a core of its own."""

    def __init__(self) -> None:
        self._loaded: OcrNetworks | None = None
        self._loading = threading.Lock()

    @property
    @resident
    def streams(self) -> int:
        return self._networks().streams

    @resident
    def detect(self, image: Pixels, context: Floats | None = None) -> Detection:
        """Where the lines are (Liao et al. 2020, arXiv:1911.08947).

        Parts cut from a picture need the `context` of the whole. Without it, many of their words are missed.
        """
        height, width = image.shape[:2]
        margins = (0, -height % _DETECTOR_STRIDE), (0, -width % _DETECTOR_STRIDE), (0, 0)
        log_odds, context = self._networks().detect(np.pad(image, margins, "reflect"), context)
        return Detection(log_odds[:height, :width], context)

    @resident
    def recognise(self, line: Pixels) -> Reading:
        """Read the picture of one line, `LINE_HEIGHT` pixels high."""
        padded = np.full((LINE_HEIGHT, _padded_width(line.shape[1]), 3), BLANK_TONE, np.uint8)
        padded[:, : line.shape[1]] = line
        networks = self._networks()
        classes, probabilities = networks.recognise(padded)
        # CTC: a character lasts for as many steps as have its class, and class 0 lies between characters.
        steps = np.flatnonzero((np.diff(classes, prepend=0) != 0) & (classes > 0))
        if not len(steps):
            return Reading("", 0.0)
        text = "".join(networks.alphabet[index] for index in classes[steps])
        return Reading(" ".join(text.split()), float(probabilities[steps].mean()))

    def _networks(self) -> "OcrNetworks":
        from kinoseek.models.ocr_networks import OcrNetworks

        with self._loading:
            if self._loaded is None:
                self._loaded = OcrNetworks()
            return self._loaded


def _padded_width(width: int) -> int:
    """One of few widths, as OpenVINO takes longer to prepare for a new one than to read a line."""
    step = max(_MIN_WIDTH_STEP, 1 << max(0, width.bit_length() - 3))
    return width + -width % step
