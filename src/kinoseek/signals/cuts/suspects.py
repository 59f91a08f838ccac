"""Turn an estimate into the places that may hold a transition."""

from dataclasses import dataclass

import numpy as np

from kinoseek.core.types import Floats, Integers
from kinoseek.media.scanning import FrameTable
from kinoseek.signals.cuts.estimate import Estimate
from kinoseek.signals.cuts.gaps import gap_numbers
from kinoseek.signals.cuts.sizes import group_numbers

_MIN_PROBABILITY = 0.03
_MIN_GROUP_PROBABILITY = 0.06
_MIN_GRADUAL_PROBABILITY = 0.08
_GRADUAL_MISS = 0.6  # a dissolve has no one right frame, and is harder to confirm
_EXPLAINED_SHARE = 0.85  # of the doubt about a dissolve goes once a hard cut explains why two looks differ
_MANY_GROUPS = 4
_DOUBTFUL_GAP = 0.15
_SAME_PICTURE = 0.15
_NEAR_FRAMES = 2
_NEAR_MISS = 0.15  # a cut that is one or two frames off counts as this much of a mistake


@dataclass(frozen=True, slots=True)
class Suspect:
    """A run of frames, any of which may be the first of a new shot."""

    first: int
    last: int
    probability: float  # that it holds a transition
    mistakes: float  # how many to expect if it is not decoded
    guess: int | None = None  # the row of the cut, if one is more likely than not
    may_be_gradual: bool = False


def find_suspects(table: FrameTable, look_rows: Integers, estimate: Estimate) -> list[Suspect]:
    """In order: the groups of frames that stand out, and the whole gaps in which a transition may be anywhere."""
    gaps = gap_numbers(look_rows, len(table))
    # A look in the middle of a group tells on which side of it the cut lies, so it divides the group.
    groups = np.unique(group_numbers(table) + gaps, return_inverse=True)[1]
    stands_out = np.bincount(groups, estimate.cut) >= _MIN_GROUP_PROBABILITY
    of_groups = [
        _group_suspect(table, first, estimate.cut[first : last + 1])
        for first, last in _runs(groups, np.flatnonzero(stands_out))
    ]
    unplaced, gradual = _doubts_left(gaps, np.where(stands_out[groups], estimate.cut, 0), estimate)
    mistakes = unplaced + _GRADUAL_MISS * gradual
    probabilities = unplaced + gradual

    # A gap that is doubtful in itself, or in many places, is best settled whole, together with its groups.
    unsure = [suspect for suspect in of_groups if suspect.guess is None]
    their_gaps = gaps[[suspect.first for suspect in unsure]]
    is_crowded = np.bincount(their_gaps, minlength=len(mistakes)) >= _MANY_GROUPS
    in_unsure = np.bincount(their_gaps, [suspect.probability for suspect in unsure], len(mistakes))
    taken_along = np.where(is_crowded | (mistakes > _DOUBTFUL_GAP), in_unsure, 0)
    mistakes = np.minimum(mistakes + taken_along, 1)
    probabilities = np.minimum(probabilities + taken_along, 1)

    doubtful = np.flatnonzero(mistakes >= _MIN_PROBABILITY)
    of_gaps = []
    for gap, (first, last) in zip(doubtful, _runs(gaps, doubtful), strict=True):
        may_be_gradual = bool(gradual[gap] >= _MIN_GRADUAL_PROBABILITY)
        of_gaps.append(Suspect(first, last, probabilities[gap], mistakes[gap], may_be_gradual=may_be_gradual))
    return sorted(of_groups + of_gaps, key=lambda suspect: (suspect.first, -suspect.last))


def _doubts_left(gaps: Integers, cuts_in_groups: Floats, estimate: Estimate) -> tuple[Floats, Floats]:
    """For each gap, the probabilities of a hard cut outside the groups that stand out, and of a gradual transition."""
    in_groups = np.bincount(gaps, cuts_in_groups)
    elsewhere = np.bincount(gaps, estimate.cut) - in_groups
    first_rows = np.searchsorted(gaps, np.arange(len(in_groups)))
    unplaced = np.maximum(elsewhere, estimate.cut_in_gap[first_rows] - in_groups)
    # If the picture is the same after one cut, another has brought it back.
    has_one_cut = np.abs(in_groups - 1) < 0.2
    unplaced[has_one_cut & (estimate.change_over_gap[first_rows] < _SAME_PICTURE)] = 1
    gradual = estimate.gradual_in_gap[first_rows] * (1 - _EXPLAINED_SHARE * np.minimum(in_groups, 1))
    return unplaced.astype(np.float32), gradual.astype(np.float32)


def _runs(numbers: Integers, wanted: Integers) -> list[tuple[int, int]]:
    """The first and the last row of each wanted number, in a column that never decreases."""
    firsts = np.searchsorted(numbers, wanted, side="left")
    lasts = np.searchsorted(numbers, wanted, side="right") - 1
    return list(zip(firsts.tolist(), lasts.tolist(), strict=True))


def _group_suspect(table: FrameTable, first: int, probabilities: Floats) -> Suspect:
    last = first + len(probabilities) - 1
    total = min(float(probabilities.sum()), 1)
    if total < 0.5:
        return Suspect(first, last, probability=total, mistakes=total)
    positions = np.arange(len(probabilities))
    distances = np.abs(positions[:, None] - positions)
    penalties = np.select([distances > _NEAR_FRAMES, distances > 0], [1, _NEAR_MISS])
    misplacement = penalties @ probabilities / probabilities.sum()
    best = int(misplacement.argmin())
    mistakes = 1 - total + (misplacement[best] if table.is_ordered else 1)
    return Suspect(first, last, total, float(mistakes), guess=first + best)
