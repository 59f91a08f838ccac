"""Choose the span round a well-scoring record: a shot, part of a long take, or a run of shots that each match.

Every span that holds the record is weighed by how far its scores stand out from the file's, by how usual its length
is, and by how much the picture changes at its edges. The one that best overlaps the likely ones is taken.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kinoseek.core.types import Span
from kinoseek.signals.retrieval import Cuts

Reals = NDArray[np.float64]
Flags = NDArray[np.bool_]

# Scores are in units of the records' `spread`.
_MIN_DEVIATION = 0.3
_EVEN_RANGE = 0.35  # a take that stays this near the best score matches all along
_SHOT_SLACK = 1.1  # another shot may join if it comes this near the best score
_SHOT_SHARE = 0.35  # or this far on the way to it from the file's mean
_WHOLE_SHOT_SECONDS = 12.0  # a shot up to this long is never divided
_SLIVER_SECONDS = 3.0  # nor is less than this left of a longer one, or taken from it
_CONTRAST_WEIGHT = 1.5
_USUAL_SECONDS = 18.0  # of a moment in a file of `_USUAL_FILE_SECONDS`; it grows slowly with the file
_USUAL_FILE_SECONDS = 150.0
_LENGTH_GROWTH = 0.35
_CHANGE_WEIGHT = 15.0
_MAX_CHANGE = 0.25  # one less the cosine of two neighbouring vectors
_LIKELY_SPANS = 96


class Stretches(NamedTuple):
    """Some neighbouring records of one track, as one query sees them."""

    times: Reals  # of the frames that were embedded
    starts: Reals
    ends: Reals
    scores: Reals
    changes: Reals  # of the picture, from each record to the next
    is_free: Flags  # no other moment has it


class ChosenSpan(NamedTuple):
    first: int
    last: int
    span: Span


def choose_span(stretches: Stretches, peak: int, cuts: Cuts) -> ChosenSpan:
    shots = _Shots(stretches, cuts)
    lowest, highest = shots.reach(peak)
    firsts, lasts = shots.edges(peak, lowest, highest)
    first, last = (firsts[0], lasts[0]) if len(firsts) == len(lasts) == 1 else _best(shots, firsts, lasts)
    return ChosenSpan(int(first), int(last), (float(shots.starts[first]), float(shots.ends[last])))


class _Shots:
    """Records grouped by shot, with their edges moved onto the cuts."""

    def __init__(self, stretches: Stretches, cuts: Cuts) -> None:
        self.stretches = stretches
        middles = cuts.mean(1)
        self.numbers = np.searchsorted(middles, stretches.times, "right")  # of each record's shot
        shot_starts = np.append(-np.inf, cuts[:, 1])[self.numbers]
        shot_ends = np.append(cuts[:, 0], np.inf)[self.numbers]
        is_blank_between = stretches.starts[1:] > stretches.ends[:-1]
        is_cut = np.diff(self.numbers) > 0
        self.opens = np.append(True, is_cut | is_blank_between)
        self.closes = np.append(self.opens[1:], True)
        # Blank picture may fill the rest of a shot, so a record's own edge gives way only to a cut that is near it.
        starts_on_cut = self.opens & (shot_starts > stretches.starts - _SLIVER_SECONDS)
        ends_on_cut = self.closes & (shot_ends < stretches.ends + _SLIVER_SECONDS)
        self.starts = np.minimum(np.where(starts_on_cut, shot_starts, stretches.starts), stretches.times)
        self.ends = np.maximum(np.where(ends_on_cut, shot_ends, stretches.ends), stretches.times)
        self._is_broken = is_blank_between
        self.seconds = np.maximum(self.ends - self.starts, 1e-3)
        self.mean = float(stretches.scores @ self.seconds / self.seconds.sum())

        openings = np.flatnonzero(self.opens)
        self._take = np.cumsum(self.opens) - 1  # of each record
        self._take_start = self.starts[openings][self._take]
        self._take_end = self.ends[self.closes][self._take]
        self._take_best = np.maximum.reduceat(stretches.scores, openings)[self._take]
        self._take_worst = np.minimum.reduceat(stretches.scores, openings)[self._take]

    def reach(self, peak: int) -> tuple[int, int]:
        """The first and last record that a span round the peak may have."""
        best = self.stretches.scores[peak]
        matches = self._take_best >= min(best - _SHOT_SLACK, self.mean + _SHOT_SHARE * (best - self.mean))
        is_open = matches & self.stretches.is_free
        is_barred = self._is_broken | ~is_open[:-1] | ~is_open[1:]  # between each record and the next
        bars = np.flatnonzero(is_barred)
        place = np.searchsorted(bars, peak)
        lowest = bars[place - 1] + 1 if place else 0
        return int(lowest), int(bars[place] if place < len(bars) else len(is_open) - 1)

    def edges(self, peak: int, lowest: int, highest: int) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """The records that a span may begin with, and those that it may end with."""
        is_even = self._take_worst >= self.stretches.scores[peak] - _EVEN_RANGE
        is_divisible = (self._take_end - self._take_start > _WHOLE_SHOT_SECONDS) & ~is_even

        def is_clear_of_cuts(times: Reals) -> Flags:
            return is_divisible & (np.minimum(times - self._take_start, self._take_end - times) >= _SLIVER_SECONDS)

        may_start = self.opens | is_clear_of_cuts(self.starts)
        may_end = self.closes | is_clear_of_cuts(self.ends)
        may_start[lowest] = may_end[highest] = True
        return lowest + np.flatnonzero(may_start[lowest : peak + 1]), peak + np.flatnonzero(may_end[peak : highest + 1])


def _best(shots: _Shots, firsts: NDArray[np.intp], lasts: NDArray[np.intp]) -> tuple[int, int]:
    offsets = shots.stretches.scores - shots.mean
    file_seconds = shots.seconds.sum()
    deviation = max(np.sqrt(offsets**2 @ shots.seconds / file_seconds), _MIN_DEVIATION)
    summed = np.append(0, np.cumsum(offsets / deviation * shots.seconds))
    lengths = np.maximum(shots.ends[lasts] - shots.starts[firsts, None], 1e-3)  # (firsts, lasts)
    contrast = (summed[lasts + 1] - summed[firsts, None]) / np.sqrt(lengths)
    usual = _USUAL_SECONDS * (file_seconds / _USUAL_FILE_SECONDS) ** _LENGTH_GROWTH
    log_normal = -(np.log(lengths / usual) ** 2) / 2 - np.log(lengths)
    changes = np.minimum(np.pad(shots.stretches.changes, 1, constant_values=_MAX_CHANGE), _MAX_CHANGE)
    log_weights = (
        _CONTRAST_WEIGHT * contrast + log_normal + _CHANGE_WEIGHT * (changes[firsts, None] + changes[lasts + 1])
    )

    likely = np.argsort(-log_weights, axis=None)[:_LIKELY_SPANS]
    rows, columns = np.unravel_index(likely, lengths.shape)
    weights = np.exp(log_weights[rows, columns] - log_weights.max())
    starts = shots.starts[firsts[rows]]
    ends = shots.ends[lasts[columns]]
    shared = np.minimum.outer(ends, ends) - np.maximum.outer(starts, starts)
    overlaps = shared / np.maximum(np.maximum.outer(ends, ends) - np.minimum.outer(starts, starts), 1e-3)
    best = ((overlaps + (overlaps >= 0.5)) @ weights).argmax()
    return firsts[rows[best]], lasts[columns[best]]
