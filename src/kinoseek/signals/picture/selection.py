"""Choose by content which of a video's looks deserve an embedding."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from PIL import Image

from kinoseek.core.types import Framing, Pixels
from kinoseek.media.pictures import Picture
from kinoseek.signals.picture.quality import Pace

_CHUNK_SECONDS = 20.0
_WHOLE = Framing(224)
# Distances are mean differences of 7x7 outlines, on a scale of 255.
_UNRELATED = 25.0  # further apart than this, one picture says nothing of the other
_REPEAT_SHARE = 0.08  # of a picture's own range of levels, so that dark footage is judged fairly
_BLANK_RANGE = 2
_GREY_RANGE = 16


class Look:
    """A decoded frame, reduced to what the model and the comparisons need."""

    def __init__(self, picture: Picture, framing: Framing) -> None:
        self.time = picture.time
        self.until = picture.until
        self.aspect = picture.width / picture.height
        self.pixels: Pixels = picture.framed(framing)
        is_whole = framing.crop is None and framing.size >= _WHOLE.size
        self.whole = self.pixels if is_whole else picture.framed(_WHOLE)  # for its thumbnail
        small = Image.fromarray(self.pixels).reduce(max(1, framing.size // 56))
        self._cells = np.asarray(small, np.int16)
        self.outline = np.asarray(small.resize((7, 7), Image.Resampling.BOX), np.float32).ravel()
        lows, highs = np.array(small.getextrema()).T
        self._range = (highs - lows).max()
        self.is_blank = bool(self._range <= _BLANK_RANGE and highs.max() - lows.min() <= _GREY_RANGE)

    def repeats(self, other: "Look") -> bool:
        """Whether no part differs, so that a small thing that enters a still scene makes a new picture.

        Allowing for movement would halve an interview's vectors, but pass over some of the things that enter it.
        """
        return bool(np.abs(self._cells - other._cells).max() <= _REPEAT_SHARE * self._range)


class ChosenLook(NamedTuple):
    look: Look
    start: float  # it stands for the picture from here until the next one's start


class Selector:
    """Is fed a clip's looks, and gives back those that between them show all that is on screen for the pace's gap."""

    def __init__(self, pace: Pace, start: float, *, from_first: bool = False) -> None:
        """`from_first` chooses the first look, as up to a gap may have gone unseen before the start."""
        self._pace = pace
        self._start = start
        self._first_by = start if from_first else start + pace.gap
        self._looks: list[Look] = []
        self._first_is_chosen = False  # as the last one of the chunk before

    def add(self, look: Look) -> list[ChosenLook]:
        is_chunk_full = len(self._looks) > 1 and look.time > self._looks[0].time + _CHUNK_SECONDS
        chosen = self.flush(self._looks[-1].until) if is_chunk_full else []
        self._looks.append(look)
        return chosen

    def flush(self, end: float) -> list[ChosenLook]:
        if not self._looks:
            return []
        kept = self._best_cover(end)
        chosen = list(self._with_starts(kept))
        self._looks = self._looks[kept[-1] :]
        self._first_is_chosen = True
        return chosen

    def _best_cover(self, end: float) -> list[int]:
        """The subset that best stands in for all, at a price for each member, by dynamic programming."""
        looks = self._looks
        gap = self._pace.gap
        times = np.array([look.time for look in looks])
        untils = np.array([look.until for look in looks])
        outlines = np.stack([look.outline for look in looks])
        seconds = np.diff([times[0], *(untils[:-1] + times[1:]) / 2, max(end, untils[-1])])
        # loss[i, k]: the cost of letting look i stand in for look k.
        loss = np.minimum(np.abs(outlines[:, None] - outlines).mean(2), _UNRELATED) * seconds

        best = np.full(len(looks), np.inf)  # of a cover that ends with each look
        previous = [-1] * len(looks)
        for j, look in enumerate(looks):
            may_be_first = j == 0 or (not self._first_is_chosen and look.time < self._first_by)
            if may_be_first:
                best[j] = loss[j, :j].sum()
            if j > 0:
                earliest = min(j - 1, int(np.sum(untils + gap <= look.time)))
                between = np.minimum(loss[earliest:j, earliest:j], loss[j, earliest:j])
                costs = best[earliest:j] + np.triu(between).sum(1)
                if costs.min() < best[j]:
                    best[j] = costs.min()
                    previous[j] = earliest + int(costs.argmin())
            if not look.is_blank:
                best[j] += self._pace.price * _UNRELATED

        earliest = min(len(looks) - 1, int(np.sum(untils + gap <= end)))
        totals = best + np.triu(loss).sum(1)
        kept = [earliest + int(np.argmin(totals[earliest:]))]
        while previous[kept[-1]] >= 0:
            kept.append(previous[kept[-1]])
        return kept[::-1]

    def _with_starts(self, kept: list[int]) -> Iterator[ChosenLook]:
        """One chosen look takes over from the last where the picture changes most."""
        looks = self._looks
        if not self._first_is_chosen:
            yield ChosenLook(looks[kept[0]], self._start)
        jumps = np.abs(np.diff([look.outline for look in looks], axis=0)).sum(1)
        for left, right in itertools.pairwise(kept):
            before = left + int(jumps[left:right].argmax())
            changed = looks[before + 1].time
            # Looks are further apart than the gap only where nothing happened.
            unseen = min(max(changed - looks[before].until, 0), self._pace.gap)
            yield ChosenLook(looks[right], changed - unseen / 2)
