"""Tell whether two frames show the same things, a little moved, as those of someone who sits and talks do.

What is new in a frame brings colours that were nowhere near there before. Other words on screen bring other strokes.
"""

import functools

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from PIL import Image

Levels = NDArray[np.int16]

_CELLS = 56  # along each side
_REACH = 5  # cells that a thing may move
_PATCH = (3, 3)  # cells: the smallest thing that counts
_COLOUR_WEIGHT = 4  # against brightness, which a turning head changes far more
_WORD = (4, 16)  # rows and columns, at twice the cells' resolution
_FLAT_LEVELS = 2
_GRAPHIC_SHARE = 0.7  # of a slide or a title is its flat ground

# Shares of the range of brightness, so that dark footage is judged fairly. `benchmarks/objects.py` tests them.
_MAX_NEW_COLOUR = 0.13
_MAX_LOST_COLOUR = 0.2  # what has gone can still be found, and only the edge of its hit is at stake
_MAX_NEW_STROKES = 0.12


class Appearance:
    """A frame, reduced on request to the colours of its cells and its fine strokes."""

    def __init__(self, image: Image.Image) -> None:
        self._image = image

    def adds_nothing_to(self, known: "Appearance") -> bool:
        """Never for a slide or a title, where nothing stirs and so each change is meant."""
        if self._is_graphic:
            return False
        levels = np.ptp(known._colours[0])
        return bool(
            _worst_mean(np.abs(self._strokes - known._strokes), _WORD) <= _MAX_NEW_STROKES * levels
            and _new_colour(self._colours, known._colours) <= _MAX_NEW_COLOUR * levels
            and _new_colour(known._colours, self._colours) <= _MAX_LOST_COLOUR * levels
        )

    @functools.cached_property
    def _colours(self) -> Levels:
        """(3, cells, cells): brightness, and two weighted differences of colour."""
        small = self._image.resize((_CELLS, _CELLS), Image.Resampling.BOX).convert("YCbCr")
        planes = np.array(np.asarray(small).transpose(2, 0, 1), np.int16, order="C")
        planes[1:] *= _COLOUR_WEIGHT
        return planes

    @functools.cached_property
    def _strokes(self) -> NDArray[np.float32]:
        """How far each pixel's brightness lies from the mean of it and the two beside it."""
        grey = self._image.convert("L").resize((2 * _CELLS, 2 * _CELLS), Image.Resampling.BOX)
        return np.diff(np.asarray(grey, np.float32), 2, axis=1) / np.float32(3)

    @functools.cached_property
    def _is_graphic(self) -> bool:
        brightness = self._colours[0]
        return bool(np.mean(np.abs(brightness - np.median(brightness)) <= _FLAT_LEVELS) > _GRAPHIC_SHARE)


def _new_colour(colours: Levels, known: Levels) -> float:
    """In the worst patch, how far the cells lie from the nearest colour that `known` has within reach of each."""
    span = 2 * _REACH + 1
    width = _CELLS + 2 * _REACH
    # With rows laid end to end, each shift is one long slice, which NumPy compares many times faster.
    own = np.pad(colours, ((0, 0), (0, 0), (0, 2 * _REACH))).reshape(3, 1, -1)
    padded = np.pad(known, ((0, 0), (_REACH, _REACH + 1), (_REACH, _REACH)), "edge").reshape(3, -1)
    shifted = sliding_window_view(padded, _CELLS * width, axis=1)
    nearest = [
        np.abs(shifted[:, first : first + span] - own).sum(0, dtype=np.int16).min(0)
        for first in range(0, span * width, width)
    ]
    return _worst_mean(np.min(nearest, 0).reshape(_CELLS, width)[:, :_CELLS], _PATCH)


def _worst_mean(values: NDArray[np.number], window: tuple[int, int]) -> float:
    """The highest mean of any window."""
    rows, columns = window
    sums = np.pad(values, (1, 0)).cumsum(0, dtype=np.float32).cumsum(1)
    bands = sums[rows:] - sums[:-rows]
    return float((bands[:, columns:] - bands[:, :-columns]).max()) / (rows * columns)
