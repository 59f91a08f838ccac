"""Find cuts and dissolves in a run of thumbnails.

Measurements of each candidate go through a small network, whose weights `benchmarks/shots.py fit` makes.
"""

import functools
import json
from dataclasses import dataclass
from importlib import resources
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from kinoseek.core.types import Floats, Integers, Pixels

WIDTH, HEIGHT = 48, 27
LONGEST_SECONDS = 3.4
_LENGTHS = (0.2, 0.3, 0.45, 0.7, 1.0, 1.5, 2.2, LONGEST_SECONDS)
_LEAST_CHANGE = 4.0  # mean difference, on a scale of 255
_BLANK = 3.0  # deviation of brightness
_SHIFT_X, _SHIFT_Y = 5, 2
_GRADUAL_ODDS = -0.5  # few spans fit a dissolve closely, so the odds of each run low
_SHORT_BLANK_SECONDS = 1.0


@dataclass(frozen=True, slots=True)
class Transition:
    """The old shot ends at `start` and the new one begins at `end`. For a cut they are equal."""

    start: float
    end: float


class Thumbnails:
    def __init__(self, times: NDArray[Any], pixels: Pixels) -> None:
        self.times, self._rgb = times, pixels.astype(np.float32)
        grey = self._rgb.mean(3)
        self._mean, self._contrast = grey.mean((1, 2)), grey.std((1, 2))
        # Free of exposure, so that a flash changes little.
        self._shape = (grey - self._mean[:, None, None]) / (self._contrast[:, None, None] + 4)
        self._edges = sum(np.abs(np.diff(grey, axis=axis)).mean((1, 2)) for axis in (1, 2)) + 0.3
        bins = (pixels.reshape(len(pixels), -1, 3) >> 6) @ np.array([16, 4, 1]) + 64 * np.arange(len(pixels))[:, None]
        self._colours = np.bincount(bins.ravel(), minlength=64 * len(pixels)).reshape(-1, 64) / (WIDTH * HEIGHT)
        self._steps = np.abs(np.diff(self._rgb, axis=0)).mean((1, 2, 3))

    def is_blank(self, frames: int | slice) -> bool:
        return bool(np.any(self._contrast[frames] < _BLANK))

    def cuts(self, least_odds: float = 0.0) -> Integers:
        """The frames that begin a shot."""
        frames, measured, plain = self.cut_candidates()
        return frames[plain | (log_odds("cut", measured) > least_odds)]

    def cut_candidates(self) -> tuple[Integers, Floats, NDArray[np.bool_]]:
        """The frames that may begin a shot, their measurements, and which are beyond doubt."""
        before = np.flatnonzero(self._steps > _LEAST_CHANGE)
        after, last = before + 1, len(self.times) - 1
        unexplained = np.zeros(last + 1, np.float32)  # one spare, so that a lone frame has a window too
        unexplained[before] = self._unexplained(before, after)
        columns = [
            self._colour_change(before, after),
            np.abs(self._mean[after] - self._mean[before]) / self._steps[before],
        ]
        stands_out = []
        for series, floor in ((np.append(self._steps, 0), 1.0), (unexplained, 0.03)):
            window = sliding_window_view(np.pad(series, 6), 13)[before] + floor
            others = np.sort(np.delete(window, 6, 1), 1)
            columns += [*np.log([window[:, 6], *np.sort(window[:, [5, 7]]).T, *others[:, [-1, -2, -4, 5]].T])]
            stands_out.append(window[:, 6] > 4 * others[:, -2])
        # After a flash the old picture comes back.
        across = [
            (np.maximum(before - a, 0), np.minimum(after + b, last))
            for a, b in ((1, 0), (0, 1), (2, 0), (0, 2), (3, 0), (0, 3))
        ]
        columns.append(np.min([self._change(*pair) for pair in across], 0) / self._steps[before])
        columns.append(lasting := np.min([self._shape_change(*pair) for pair in across], 0))
        # A caption or a graphic changes only part of the picture.
        columns.append((np.abs(self._rgb[before] - self._rgb[after]).max(3) > _LEAST_CHANGE).mean((1, 2)))
        columns += [
            *np.log(1 + np.sort([self._contrast[before], self._contrast[after]], 0)),
            self._shape_change(before, after),
        ]
        # A lasting change of shape or of hue, far above its surroundings, is not left to the network.
        recoloured = (odd := stands_out[0]).copy()
        recoloured[odd] = np.min([self._hue_change(a[odd], b[odd]) for a, b in [(before, after), *across]], 0) > 0.1
        plain = (stands_out[1] & (lasting > 0.5) & (unexplained[before] > 0.3)) | recoloured
        return after, np.array(columns, np.float32).T, plain

    def gradual_candidates(self) -> tuple[Integers, Floats]:
        """Spans that may be dissolves, as (first, last) frames, and their measurements."""
        times = self.times
        starts = [np.arange(times[0], times[-1] - length, length / 4) for length in _LENGTHS]
        spans = np.concatenate([np.c_[start, start + length] for start, length in zip(starts, _LENGTHS, strict=True)])
        spans = np.unique(np.searchsorted(times, spans).clip(0, len(times) - 1), axis=0)
        spans = spans[spans[:, 1] - spans[:, 0] >= 2]
        spans = spans[self._change(*spans.T) > 2 * _LEAST_CHANGE]
        first, last = spans.T
        total, length = self._change(first, last), times[last] - times[first]

        def at(share: float) -> Integers:
            return np.searchsorted(times, times[first] + share * length - 1e-6).clip(0, len(times) - 1)

        def off_the_blend(middle: Integers, rgb: Floats = self._rgb) -> Floats:
            share = ((times[middle] - times[first]) / length).astype(np.float32)[:, None, None, None]
            return np.abs(rgb[middle] - (1 - share) * rgb[first] - share * rgb[last]).mean((1, 2, 3)) / total

        middle = at(0.5).clip(first + 1, last - 1)
        edges, early, late = np.log(self._edges), at(0.25), at(0.75)
        columns = [np.log(total), np.log(length), self._colour_change(first, last), self._shape_change(first, last)]
        columns += [off_the_blend(middle), off_the_blend(early) + off_the_blend(late), self._unexplained(first, last)]
        columns += [
            self._unexplained(middle - 1, middle + 1),
            self._shape_change(middle - 1, middle + 1),
            self._shape_change(early, late),
        ]
        columns.append(np.array([self._steps[a:b].max() for a, b in spans]) / total)
        blocks = self._rgb.reshape(-1, 3, HEIGHT // 3, 3, WIDTH // 3, 3).mean((2, 4))  # motion hardly shows in these
        columns += [
            sum(off_the_blend(at_, blocks) for at_ in (early, middle, late)),
            np.abs(blocks[first] - blocks[last]).mean((1, 2, 3)) / total,
        ]
        pairs = [  # each is sorted, as a dissolve looks the same backwards
            [edges[middle] - edges[end] for end in (first, last)],
            [edges[early] - edges[first], edges[late] - edges[last]],
            [edges[first] - edges[at(-0.4)], edges[last] - edges[at(1.4)]],
            [self._change(at(-0.4), first) / total, self._change(last, at(1.4)) / total],
            [self._change(first, early) / total, self._change(late, last) / total],
            [self._colour_change(at(-0.4), first), self._colour_change(last, at(1.4))],
            [np.log((self._contrast[middle] + 1) / (self._contrast[end] + 1)) for end in (first, last)],
            [np.log(1 + self._contrast[end]) for end in (first, last)],
        ]
        return spans, np.array([*columns, *(column for pair in pairs for column in np.sort(pair, 0))], np.float32).T

    def _change(self, a: Integers, b: Integers) -> Floats:
        return np.abs(self._rgb[a] - self._rgb[b]).mean((1, 2, 3))

    def _shape_change(self, a: Integers, b: Integers) -> Floats:
        return np.abs(self._shape[a] - self._shape[b]).mean((1, 2))

    def _colour_change(self, a: Integers, b: Integers) -> Floats:
        return np.abs(self._colours[a] - self._colours[b]).sum(1)

    def _hue_change(self, a: Integers, b: Integers) -> Floats:
        """Of the median pixel, so neither the light nor a graphic moves it."""
        one, other = ((rgb + 16) / (rgb + 16).sum(3, keepdims=True) for rgb in (self._rgb[a], self._rgb[b]))
        return np.median(np.abs(one - other).sum(3).reshape(len(a), WIDTH * HEIGHT), 1)

    def _unexplained(self, a: Integers, b: Integers) -> Floats:
        """The change in shape that is left when each of twelve blocks may move."""
        # Pairs on the last axis, and every other pixel: both make the sums quick.
        fixed = np.ascontiguousarray(self._shape[a, 1:-2:2, ::2].transpose(1, 2, 0))
        moving = np.pad(self._shape[b].transpose(1, 2, 0), ((_SHIFT_Y,) * 2, (_SHIFT_X,) * 2, (0, 0)), "edge").copy()
        least = np.full((3, 4, len(a)), np.inf, np.float32)
        for y in range(2 * _SHIFT_Y + 1):
            for x in range(2 * _SHIFT_X + 1):
                difference = np.abs(fixed - moving[y + 1 : y + HEIGHT - 2 : 2, x : x + WIDTH : 2])
                np.minimum(least, difference.reshape(3, 4, 4, 6, len(a)).mean((1, 3)), out=least)
        return least.mean((0, 1))


@functools.cache
def _networks() -> dict[str, list[list[Floats]]]:
    stored = json.loads((resources.files(__package__) / "transitions.json").read_text("utf-8"))
    return {
        name: [[np.array(part, np.float32) for part in layer] for layer in layers] for name, layers in stored.items()
    }


def log_odds(network: str, measurements: Floats) -> Floats:
    (first, first_bias), (second, second_bias) = _networks()[network]
    return np.maximum(np.einsum("nm,mh->nh", measurements, first) + first_bias, 0) @ second[:, 0] + second_bias


def find_transitions(thumbnails: Thumbnails) -> list[Transition]:
    cuts, times = thumbnails.cuts(), thumbnails.times
    spans, measured = thumbnails.gradual_candidates()
    odds, chosen = log_odds("gradual", measured), list[tuple[float, float]]()
    for first, last in spans[np.argsort(-odds)[: np.count_nonzero(odds > _GRADUAL_ODDS)]]:
        start, end = times[first], times[last]
        overlaps = (min(end, b) - max(start, a) > 0.2 * min(end - start, b - a) for a, b in chosen)
        if not any(overlaps) and not ((first < cuts) & (cuts <= last)).any():
            chosen.append((start, end))
    found = sorted([*chosen, *((times[frame],) * 2 for frame in cuts)])
    return _through_blanks([Transition(float(start), float(end)) for start, end in found], thumbnails)


def _through_blanks(found: list[Transition], thumbnails: Thumbnails) -> list[Transition]:
    """A fade out and the fade in that follows it are one transition."""
    joined: list[Transition] = []
    for transition in found:
        if joined and (last := joined[-1]).start < last.end and transition.start < transition.end:
            between = slice(
                *np.searchsorted(
                    thumbnails.times, [(last.start + last.end) / 2, (transition.start + transition.end) / 2]
                )
            )
            if transition.start - last.end < _SHORT_BLANK_SECONDS and thumbnails.is_blank(between):
                transition = Transition(joined.pop().start, transition.end)
        joined.append(transition)
    return joined
