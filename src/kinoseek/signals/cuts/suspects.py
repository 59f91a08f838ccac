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
_SAME_PICTURE = 0.15  # as a change of shape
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
    of_gaps = _gap_suspects(gaps, of_groups, estimate)
    return sorted(of_groups + of_gaps, key=lambda suspect: (suspect.first, -suspect.last))


def _gap_suspects(gaps: Integers, of_groups: list[Suspect], estimate: Estimate) -> list[Suspect]:
    runs = _runs(gaps, np.arange(gaps[-1] + 1))
    inside: list[list[Suspect]] = [[] for _ in runs]
    for suspect in of_groups:
        inside[gaps[suspect.first]].append(suspect)
    suspects = (_gap_suspect(*run, groups, estimate) for run, groups in zip(runs, inside, strict=True))
    return [suspect for suspect in suspects if suspect.mistakes >= _MIN_PROBABILITY]


def _gap_suspect(first: int, last: int, groups: list[Suspect], estimate: Estimate) -> Suspect:
    """What is left to doubt in a gap, beside its `groups` that stand out."""
    in_groups = sum(group.probability for group in groups)
    anywhere = float(estimate.cut_in_gap[first])
    unplaced = max(float(estimate.cut[first : last + 1].sum()), anywhere) - in_groups
    if abs(in_groups - 1) < 0.2 and estimate.change_over_gap[first] < _SAME_PICTURE:
        unplaced = 1.0  # the picture is the same after one cut, so another has brought it back
    gradual = float(estimate.gradual_in_gap[first]) * (1 - _EXPLAINED_SHARE * min(in_groups, 1))
    mistakes = unplaced + _GRADUAL_MISS * gradual

    # A gap that is doubtful in itself, or in many places, is best settled whole.
    unsure = [group.probability for group in groups if group.guess is None]
    taken_along = sum(unsure) if mistakes > _DOUBTFUL_GAP or len(unsure) >= _MANY_GROUPS else 0.0
    holds_cut = max(unplaced, min(anywhere, unplaced + taken_along))
    return Suspect(
        first,
        last,
        probability=min(holds_cut + gradual, 1),
        mistakes=min(mistakes + taken_along, 1),
        may_be_gradual=gradual >= _MIN_GRADUAL_PROBABILITY,
    )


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
