"""Tell what has changed since it was read, so that nothing else is read again."""

import cv2
import numpy as np

from kinoseek.core.types import Floats, Pixels
from kinoseek.signals.text.boxes import Box, Mask

_MIN_CHANGE = 20  # of 255, in a coarse picture; compression and grain stay below it
_PATCH_HEIGHT = 32
_MIN_CONTRAST = 6  # of 255
_INK_PERCENTILE = 3
_INK_RANGE = 0.4  # of a line's contrast: tones this near the ink's can be part of a letter
_MAX_DIFFERENCE = 0.25  # of the range of tones compared, over a spot as wide as a stroke
_MAX_STILL_DIFFERENCE = 0.03  # of a line's contrast, in the mean of the background above and below it


class PictureChanges:
    """Follows a video's coarse pictures. A slow fade counts as a change once it has gone far enough."""

    def __init__(self) -> None:
        self._reference: Pixels | None = None

    def since_last(self, coarse: Pixels) -> Mask:
        if self._reference is None:
            self._reference = coarse.copy()
            return np.ones(coarse.shape[:2], np.uint8)
        red, green, blue = cv2.split(cv2.absdiff(coarse, self._reference))
        changed = (np.maximum(np.maximum(red, green), blue) >= _MIN_CHANGE).astype(np.uint8)
        cv2.copyTo(coarse, changed, self._reference)
        return changed


class Appearance:
    """How a line looked when it was read."""

    def __init__(self, box: Box, image: Pixels) -> None:
        self._box = box
        self._patch = self._patch_of(image)
        dark, light = np.percentile(self._patch, [_INK_PERCENTILE, 100 - _INK_PERCENTILE])
        self._contrast = max(float(light - dark), 1.0)
        background = np.median(self._patch[[0, -1]])
        reach = _INK_RANGE * self._contrast
        is_light_ink = light - background > background - dark
        self._ink_tones = (light - reach, light) if is_light_ink else (dark, dark + reach)

    @property
    def is_blank(self) -> bool:
        """The detector can imagine a line in a picture of one colour."""
        return self._contrast < _MIN_CONTRAST

    def is_in(self, image: Pixels) -> bool:
        """Whether the very same letters are in the same place. In doubt they are not, and are read again."""
        patch = self._patch_of(image)
        difference = np.abs(patch - self._patch)
        if difference[[0, -1]].mean() > _MAX_STILL_DIFFERENCE * self._contrast:  # footage moves behind the letters
            ink_difference = np.abs(patch.clip(*self._ink_tones) - self._patch.clip(*self._ink_tones))
            difference = ink_difference / _INK_RANGE
        return float(cv2.blur(difference, (3, 3)).max()) < _MAX_DIFFERENCE * self._contrast

    def _patch_of(self, image: Pixels) -> Floats:
        return cv2.cvtColor(self._box.crop(image, _PATCH_HEIGHT), cv2.COLOR_RGB2GRAY).astype(np.float32)
