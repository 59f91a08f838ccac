"""Sharpen an estimate by parsing single packets, those of the likeliest groups first."""

import heapq
import itertools

import numpy as np
from numpy.typing import NDArray

from kinoseek.core.types import Integers
from kinoseek.media.scanning import FrameTable
from kinoseek.signals.cuts.estimate import Estimate
from kinoseek.signals.cuts.evidence import Evidence
from kinoseek.signals.cuts.frames import FrameStore
from kinoseek.signals.cuts.gaps import gap_numbers
from kinoseek.signals.cuts.sizes import Values, group_numbers

_MAX_PROBABILITY = 0.9
_MAX_GAP_PROBABILITY = 0.93
_UNMARKED_SHARE = 0.3  # of cuts leave no mark in the sizes, where the encoder holds its rate steady
_SURE_GAP = 0.95
_LAST_KEY_PROBABILITY = 0.7  # of a keyframe that is all that is left of such a gap
_CALM_SHARE = 0.45  # of a keyframe's size; the other frames of a fast pan are larger
_UNPREDICTABLE = 0.5  # of a gap's interest is left each time a group of it tells nothing

# Parsing stops where the chance of a cut, corrected by how the latest chances turned out, is no longer worth it.
_MIN_PROBABILITY = 0.02
_MIN_EDITED_PROBABILITY = 0.008  # once the video has shown some cuts
_EDITED_CUTS = 2
_FIRST_TRUST = 2.0  # as a number of cuts that were expected and found
_MEMORY = 0.95
_STAYING_SHARE = 0.3
_MAX_PARSED_SHARE = 0.4  # of the frames


class _Gap:
    """The groups whose anchors lie in one gap, each with the probability that it holds a cut."""

    def __init__(
        self, rows: slice, groups: range, alone: Values, estimate: Estimate, can_parse: NDArray[np.bool_]
    ) -> None:
        self.rows = rows
        self.groups = groups
        self.is_waiting = can_parse
        self._is_sure = estimate.cut_in_gap[rows.start] > _SURE_GAP
        self.factors = np.ones(len(groups))
        self.interest = 1.0
        self._odds = alone / (1 - alone)
        # The looks tell that the gap holds a cut somewhere, so what one group loses the others gain.
        anywhere = min(float(estimate.cut_in_gap[rows.start]), _MAX_GAP_PROBABILITY)
        shares = (1 - _UNMARKED_SHARE) * alone / alone.sum() + _UNMARKED_SHARE / len(groups)
        self._weights = anywhere * shares
        self._weight_of_none = 1 - anywhere + float(estimate.gradual_in_gap[rows.start])

    def probabilities(self) -> Values:
        odds = self._odds * self.factors
        weights = self._weights * self.factors
        by_elimination = weights / (self._weight_of_none + weights.sum())
        return np.maximum(odds / (1 + odds), np.where(self.factors < 1, 0, by_elimination))

    def settled(self, sizes: Integers, is_key: NDArray[np.bool_]) -> Values:
        """The probabilities once parsing is over, given the groups' anchors.

        A cut on a regular keyframe leaves no sign but that the picture changed, and that no other frame can be why.
        """
        is_left = self.factors >= 1
        is_key_alone = is_left.sum() == 1 and is_key[is_left].all()
        if self._is_sure and is_key_alone and np.median(sizes) < _CALM_SHARE * sizes[is_left][0]:
            return np.maximum(self.probabilities(), _LAST_KEY_PROBABILITY * is_left)
        return self.probabilities()

    def likeliest_waiting(self) -> tuple[int, float]:
        """Its position and its chance."""
        chances = self.probabilities() * self.is_waiting * self.interest
        return int(chances.argmax()), float(chances.max())

    def anywhere(self) -> float:
        weight = float(self._weights @ self.factors)
        return weight / (weight + self._weight_of_none)


def sharpen(estimate: Estimate, table: FrameTable, frames: FrameStore) -> None:
    """Changes the estimate in place."""
    is_regular_key = table.is_key & (estimate.is_off_beat == 0)
    evidence = Evidence(table, frames, is_regular_key)
    gaps = _gaps(estimate, table, frames)
    parsing = _Parsing(evidence, _MAX_PARSED_SHARE * len(table))
    parsing.run(gaps)
    for gap in gaps:
        if np.all(gap.factors == 1):
            continue
        estimate.cut_in_gap[gap.rows] = gap.anywhere()
        anchors = [evidence.rows_of(group)[-1] for group in gap.groups]
        probabilities = gap.settled(table.sizes[anchors], table.is_key[anchors])
        for group, probability in zip(gap.groups, probabilities, strict=True):
            rows = evidence.rows_of(group)
            cut = estimate.cut[rows.start : rows.stop]
            if group in parsing.cut_rows:
                cut[:] = np.equal(rows, parsing.cut_rows[group])
            cut *= probability / max(cut.sum(), 1e-9)


def _gaps(estimate: Estimate, table: FrameTable, frames: FrameStore) -> list[_Gap]:
    anchors = np.flatnonzero(table.is_anchor)
    alone = np.bincount(group_numbers(table), estimate.cut).clip(1e-4, _MAX_PROBABILITY)
    numbers = gap_numbers(np.array(sorted(frames.looks)), len(table))
    gaps = []
    for start, stop in itertools.pairwise(np.searchsorted(numbers, np.arange(numbers[-1] + 2)).tolist()):
        first, end = np.searchsorted(anchors, [start, stop]).tolist()
        if first < end:
            can_parse = ~table.is_key[anchors[first:end]]
            gaps.append(_Gap(slice(start, stop), range(first, end), alone[first:end], estimate, can_parse))
    return gaps


class _Parsing:
    """Gives the gaps their factors."""

    def __init__(self, evidence: Evidence, max_parsed: float) -> None:
        self.cut_rows: dict[int, int] = {}  # where each parsed group's cut would be
        self._evidence = evidence
        self._max_parsed = max_parsed
        self._cut_count = 0
        # Cuts, among the latest groups.
        self._expected = 0.0
        self._found = 0.0

    def run(self, gaps: list[_Gap]) -> None:
        queue = [(-gap.likeliest_waiting()[1], number) for number, gap in enumerate(gaps)]
        heapq.heapify(queue)
        while self._is_worth_it(-queue[0][0]):
            number = queue[0][1]
            position, chance = gaps[number].likeliest_waiting()
            # Going to another gap takes a seek, so this one goes on while it is nearly as good.
            floor = _STAYING_SHARE * chance
            while chance >= floor and self._is_worth_it(chance):
                self._parse(gaps[number], position, chance)
                position, chance = gaps[number].likeliest_waiting()
            heapq.heapreplace(queue, (-chance, number))

    def _is_worth_it(self, chance: float) -> bool:
        trust = (_FIRST_TRUST + self._found) / (_FIRST_TRUST + self._expected)
        min_probability = _MIN_EDITED_PROBABILITY if self._cut_count >= _EDITED_CUTS else _MIN_PROBABILITY
        return trust * chance >= min_probability and self._evidence.parsed_count < self._max_parsed

    def _parse(self, gap: _Gap, position: int, chance: float) -> None:
        finding = self._evidence.weigh(gap.groups[position], chance)
        gap.is_waiting[position] = False
        gap.factors[position] = finding.factor
        if finding.factor == 1:
            gap.interest *= _UNPREDICTABLE
        if finding.row is not None:
            self.cut_rows[gap.groups[position]] = finding.row
        self._expected = _MEMORY * self._expected + chance
        is_cut = finding.factor > 1 and bool(gap.probabilities()[position] > 0.5)
        self._found = _MEMORY * self._found + is_cut
        self._cut_count += is_cut
