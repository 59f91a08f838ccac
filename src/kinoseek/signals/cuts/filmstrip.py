"""Tiny pictures of a video in order, and the ways in which two of them can differ."""

import functools
from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from kinoseek.core.types import Floats, Integers, Pixels
from kinoseek.media.pictures import Picture

WIDTH, HEIGHT = 48, 27
MIN_CHANGE = 4.0  # mean difference, on a scale of 255; less is no cut
_BLANK_CONTRAST = 3.0
_BAR_LEVEL = 24
_COLOUR_BINS = 64  # four levels of red, green and blue
_MAX_SHIFT_X, _MAX_SHIFT_Y = 5, 2


def thumbnail_of(picture: Picture) -> Pixels:
    return picture.render(WIDTH, HEIGHT, "area")


def bar_share(thumbnail: Pixels) -> float:
    """How much of the width, or of the height, each of a pair of black bars may take."""
    lines = [thumbnail.max(axes) > _BAR_LEVEL for axes in ((0, 2), (1, 2))]
    counts = [int(np.argmax(lit | lit[::-1])) for lit in lines]
    # A bar's edge lies within the first line that is lit.
    return max((count + 1) / len(lit) if count else 0.0 for count, lit in zip(counts, lines, strict=True))


def sharpness_of(grey: Floats) -> Floats:
    """For each picture, the logarithm of the mean difference between neighbouring pixels."""
    down = np.abs(np.diff(grey, axis=1)).mean((1, 2))
    across = np.abs(np.diff(grey, axis=2)).mean((1, 2))
    return np.log(down + across + 0.3)


def _mean_difference(pixels: Pixels, others: Pixels) -> Floats:
    differences = np.maximum(pixels, others) - np.minimum(pixels, others)  # in bytes, which is quicker than in floats
    return differences.sum((1, 2, 3), np.uint32).astype(np.float32) / (WIDTH * HEIGHT * 3)


class Filmstrip:
    """Thumbnails with their times. Each measure of change takes two arrays of positions, and compares them in pairs."""

    def __init__(self, times: NDArray[np.float64], pixels: Pixels) -> None:
        self.times = times
        self._pixels = pixels
        self.rgb = pixels.astype(np.float32)  # (frames, HEIGHT, WIDTH, 3)
        self.grey = np.asarray((self.rgb[..., 0] + self.rgb[..., 1] + self.rgb[..., 2]) / 3, np.float32)
        self.brightness = self.grey.mean((1, 2))
        self.contrast = self.grey.std((1, 2))
        # Free of exposure, so that a flash changes little.
        self._shape = (self.grey - self.brightness[:, None, None]) / (self.contrast[:, None, None] + 4)
        self.steps = _mean_difference(pixels[:-1], pixels[1:])  # the change from each to the next

    @classmethod
    def of(cls, thumbnails: Mapping[float, Pixels]) -> "Filmstrip":
        times = sorted(thumbnails)
        return cls(np.array(times), np.stack([thumbnails[time] for time in times]))

    def __len__(self) -> int:
        return len(self.times)

    @functools.cached_property
    def sharpness(self) -> Floats:
        return sharpness_of(self.grey)

    @functools.cached_property
    def _histograms(self) -> NDArray[np.float64]:
        levels = self._pixels.reshape(len(self), -1, 3) >> 6
        colours = 16 * levels[..., 0] + 4 * levels[..., 1] + levels[..., 2]
        bins = colours + _COLOUR_BINS * np.arange(len(self))[:, None]
        counts = np.bincount(bins.ravel(), minlength=_COLOUR_BINS * len(self))
        return counts.reshape(-1, _COLOUR_BINS) / (WIDTH * HEIGHT)

    def has_blank(self, frames: int | slice) -> bool:
        return bool(np.any(self.contrast[frames] < _BLANK_CONTRAST))

    def change(self, a: Integers, b: Integers) -> Floats:
        return _mean_difference(self._pixels[a], self._pixels[b])

    def changed_share(self, a: Integers, b: Integers) -> Floats:
        """The share of pixels that differ. A caption or a graphic changes only part of the picture."""
        differs = np.abs(self.rgb[a] - self.rgb[b]) > MIN_CHANGE
        return (differs[..., 0] | differs[..., 1] | differs[..., 2]).mean((1, 2))

    def shape_change(self, a: Integers, b: Integers) -> Floats:
        return np.abs(self._shape[a] - self._shape[b]).mean((1, 2))

    def colour_change(self, a: Integers, b: Integers) -> Floats:
        """The distance between histograms, from 0 to 2."""
        return np.abs(self._histograms[a] - self._histograms[b]).sum(1)

    def layout_change(self, a: Integers, b: Integers) -> Floats:
        """The change in the hues of nine blocks. Motion hardly shows in it, and dim light does not hide it."""
        return np.abs(self._block_hues[a] - self._block_hues[b]).sum(3).mean((1, 2))

    @functools.cached_property
    def _block_hues(self) -> Floats:
        rows = self.rgb.reshape(-1, 3, HEIGHT // 3, 3, WIDTH // 3, 3).sum(2)
        blocks = rows.sum(3) / (HEIGHT // 3 * WIDTH // 3) + 4  # the hue of black is noise
        return blocks / blocks.sum(3, keepdims=True)

    def level_change(self, a: Integers, b: Integers) -> Floats:
        """The change in the spread of brightness, wherever the pixels lie, as a share of the contrast."""
        contrast = (self.contrast[a] + self.contrast[b]) / 2 + 2
        return np.abs(self._sorted_levels[a] - self._sorted_levels[b]).mean(1) / contrast

    @functools.cached_property
    def _sorted_levels(self) -> Floats:
        return np.sort(self.grey[:, ::2, ::2].reshape(len(self), -1))

    def hue_change(self, a: Integers, b: Integers) -> Floats:
        """The change in hue of the median pixel, so neither the light nor a graphic moves it."""
        changes = np.abs(self._hues(a) - self._hues(b)).sum(3)
        return np.median(changes.reshape(len(a), WIDTH * HEIGHT), 1)

    def _hues(self, frames: Integers) -> Floats:
        lifted = self.rgb[frames] + 16  # the hue of black is noise
        return lifted / lifted.sum(3, keepdims=True)

    def unexplained_change(self, a: Integers, b: Integers) -> Floats:
        """The change in shape that is left when each of twelve blocks may move."""
        # Pairs on the last axis, and every other pixel: both make the sums quick.
        fixed = np.ascontiguousarray(self._shape[a, 1:-2:2, ::2].transpose(1, 2, 0))
        margins = (_MAX_SHIFT_Y, _MAX_SHIFT_Y), (_MAX_SHIFT_X, _MAX_SHIFT_X), (0, 0)
        moving = np.ascontiguousarray(np.pad(self._shape[b].transpose(1, 2, 0), margins, "edge"))
        best = np.full((3, 4, len(a)), np.inf, np.float32)
        for y in range(2 * _MAX_SHIFT_Y + 1):
            for x in range(2 * _MAX_SHIFT_X + 1):
                shifted = moving[y + 1 : y + HEIGHT - 2 : 2, x : x + WIDTH : 2]
                blocks = np.abs(fixed - shifted).reshape(3, 4, 4, 6, len(a))
                np.minimum(best, blocks.sum(1).sum(2), out=best)
        return best.mean((0, 1)) / (4 * 6)
