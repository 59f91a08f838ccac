"""Judge the tone of one small picture."""

import numpy as np

from kinoseek.core.types import Floats, Pixels

WIDTH, HEIGHT = 48, 27  # so small that grain and colour noise average out
# ITU-R BT.601: luma, then the blue and the red difference. All levels here are on a scale of 255.
_TO_YCBCR = np.array([[0.299, 0.587, 0.114], [-0.169, -0.331, 0.5], [0.5, -0.419, -0.081]], np.float32)
_BAR_LUMA = 20
_FLAT_RANGE = 2.5
_GRAPHIC_SHARE = 0.7  # of a title or a slide is its flat ground

_DARK_MEAN = 46
_DARK_HIGHLIGHT = 100

_MIN_RANGE = 30  # of luma; in a flatter or dimmer picture no colour would show
_LOGO_SHARE = 0.09  # of the picture may have any colour
_CENTRE_SHARE = 0.02  # of its centre may, as logos and subtitles keep to the edges
# Each limit is also a share of the range of luma, since dim colours are faint.
_MAX_STRAY, _MAX_STRAY_SHARE = 5.0, 0.023
_MAX_TINT, _MAX_TINT_SHARE = 26.0, 0.15
_MAX_SEPIA, _MAX_SEPIA_SHARE = 40.0, 0.27
_SEPIA_DEGREES = 120, 165  # from the blue difference towards the red


class Swatch:
    """The part of a small picture that lies inside its black bars."""

    def __init__(self, pixels: Pixels) -> None:
        ycbcr = np.einsum("cd,hwd->chw", _TO_YCBCR, pixels.astype(np.float32))
        rows = inside_bars(ycbcr[0])
        columns = inside_bars(ycbcr[0].T)
        self._rgb = pixels[rows, columns]
        self._luma: Floats = ycbcr[0, rows, columns].ravel()
        self._chroma: Floats = ycbcr[1:, rows, columns].reshape(2, -1)
        self._levels = np.sort(self._luma)
        self._range = self._level_at(0.98) - self._level_at(0.02)

    def _level_at(self, share: float) -> float:
        return float(self._levels[int(share * len(self._levels))])

    @property
    def is_blank(self) -> bool:
        return bool(self._levels[-1] - self._levels[0] < _FLAT_RANGE)

    @property
    def is_dark(self) -> bool:
        """Judged by each pixel's strongest channel, since a stage in vivid blue has little luma but is not dark."""
        values = np.maximum(np.maximum(self._rgb[..., 0], self._rgb[..., 1]), self._rgb[..., 2])
        is_dim = values.mean() < _DARK_MEAN and np.mean(values > _DARK_HIGHLIGHT) < 0.1
        return bool(is_dim) and not self.is_blank

    @property
    def is_monochrome(self) -> bool:
        """Whether this is a photograph in which a pixel's colour follows from its brightness, and is faint or sepia."""
        if self._range < _MIN_RANGE:
            return False
        saturation = np.hypot(*self._chroma)
        count = int(len(saturation) * (1 - _LOGO_SHARE))
        palest = np.argpartition(saturation, count)[: count + 1]
        if not self._is_usual_tint(self._chroma[:, palest].mean(1), saturation[palest].max()) or self._is_graphic():
            return False
        # A tint may grow with brightness, or fade towards black and white: a parabola fits both.
        powers = np.vander(self._luma / 255, 3)
        curve = np.linalg.lstsq(powers[palest], self._chroma[:, palest].T)[0]
        errors = (self._chroma - np.einsum("np,pc->cn", powers, curve)).reshape(2, *self._rgb.shape[:2])
        strays = np.hypot(*_smoothed(errors)) > min(_MAX_STRAY, _MAX_STRAY_SHARE * self._range)
        height, width = strays.shape
        centre = strays[height // 4 : height - height // 4, width // 5 : width - width // 5]
        return bool(strays.mean() <= _LOGO_SHARE and centre.mean() <= _CENTRE_SHARE)

    def _is_usual_tint(self, mean_chroma: Floats, saturation: float) -> bool:
        """A strong even colour is more likely the sea, a lawn or a stage light."""
        degrees = np.degrees(np.arctan2(mean_chroma[1], mean_chroma[0]))
        if _SEPIA_DEGREES[0] <= degrees <= _SEPIA_DEGREES[1]:
            return bool(saturation < min(_MAX_SEPIA, _MAX_SEPIA_SHARE * self._range))
        return bool(saturation < min(_MAX_TINT, _MAX_TINT_SHARE * self._range))

    def _is_graphic(self) -> bool:
        return bool(np.mean(np.abs(self._luma - self._level_at(0.5)) < _FLAT_RANGE) > _GRAPHIC_SHARE)


def _smoothed(planes: Floats) -> Floats:
    """Means of two by two pixels, in which colour noise is halved and coloured things remain."""
    rows = planes[:, 1:] + planes[:, :-1]
    return np.divide(rows[..., 1:] + rows[..., :-1], 4, dtype=np.float32)


def inside_bars(luma: Floats) -> slice:
    """The rows between two bars of the same height. Black on one side only is a part of the picture."""
    # A logo or a subtitle may lie in a bar, so a row is judged by most of its pixels.
    is_picture = np.mean(luma > min(_BAR_LUMA, luma[0].min() + _FLAT_RANGE), axis=1) > 0.3
    bar = min(int(is_picture.argmax()), int(is_picture[::-1].argmax()), len(luma) * 3 // 8)
    return slice(bar, len(luma) - bar)
