"""What parsed packets say of a cut: the first frame of a shot takes far less from earlier frames than others do."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kinoseek.media.scanning import FrameTable
from kinoseek.signals.cuts.frames import FrameStore

# The factor on the odds of a cut, by an anchor's predicted share as a part of that of the anchors beside it.
_RATIOS = (0.04, 0.1, 0.2, 0.4, 0.8)
_FACTORS = (150.0, 20.0, 2.0, 0.15, 0.02)
_RULED_OUT = 0.005

# Shares of a frame that are predicted from before it.
_NOISE_SHARE = 0.003
_NO_SHARE = 0.012
_CLEAR_SHARE = 0.25
_NEW_B_SHARE = 0.2  # a B-frame takes some blocks from both sides even across a cut

# A hasty encoder predicts some blocks across a cut. So the likelier a group, the more a glance must show to clear it.
_PROBABILITIES = (0.03, 0.1, 0.3)
_CLEARING_GLANCES = (0.015, 0.04, 0.25)
# As a part of the glances beside it: above the first it shows no cut, and below the second a plain one.
_MAX_GLANCE_RATIO = 0.28
_PLAIN_RATIO = 0.025

# Sizes, as a share of an anchor's.
_SMALL_PACKET = 0.45  # one as small must be well predicted
_LARGE_B_FRAME = 0.15  # one as large is no repeat of the frame before

_SIDES = (-1, 1)
_LOWER_SIDE_WEIGHT = 0.7
_SIDE_SECONDS = 0.45  # a picture may be repeated for this long
_MAX_FLASH_SECONDS = 0.22


class Finding(NamedTuple):
    factor: float  # on the odds of a cut in a group
    row: int | None = None  # where it would be, if that is known


class Evidence:
    """Parses as little as will judge a group of frames, and no packet twice."""

    def __init__(self, table: FrameTable, frames: FrameStore, is_regular_key: NDArray[np.bool_]) -> None:
        self._table = table
        self._frames = frames
        self._is_regular_key = is_regular_key
        self._anchors: list[int] = np.flatnonzero(table.is_anchor).tolist()
        self._glances: dict[int, float | None] = {}
        self._shares: dict[int, float] = {}

    @property
    def parsed_count(self) -> int:
        return len(self._glances)

    def rows_of(self, group: int) -> range:
        return range(self._anchors[group - 1] + 1 if group else 0, self._anchors[group] + 1)

    def weigh(self, group: int, probability: float) -> Finding:
        anchor = self._anchors[group]
        glanced = self._glance(anchor)
        if glanced is None:
            return Finding(1.0)  # an I-frame predicts nothing in any case
        if glanced > np.interp(probability, _PROBABILITIES, _CLEARING_GLANCES):
            return Finding(_RULED_OUT if glanced > _CLEAR_SHARE else _FACTORS[-1])
        sides = [self._glance_on_one_side(group, step) for step in _SIDES]
        if glanced > max(_NO_SHARE, _MAX_GLANCE_RATIO * max(sides)):
            return Finding(_FACTORS[-1])
        # A frame that stands still has no motion either, but it is small.
        if glanced + _NOISE_SHARE < _PLAIN_RATIO * min(sides) and self._is_largest(group):
            return Finding(_FACTORS[0], self._first_new_row(group))
        share = self._share(anchor)
        if share > _CLEAR_SHARE:
            return Finding(_RULED_OUT)
        # A glance sees only the top, so the frames beside it may be glanced at only if it differs from them there too.
        beside = self._share_beside(group, enough=(max(share, glanced) + _NOISE_SHARE) / _RATIOS[1])
        factor = float(np.exp(np.interp((share + _NOISE_SHARE) / beside, _RATIOS, np.log(_FACTORS))))
        if share < _NO_SHARE:
            factor = max(factor, 1)  # in noise or a whip pan nothing can be predicted, with or without a cut
        is_likely = factor > 1 or (factor == 1 and probability > _PROBABILITIES[-1])
        return Finding(factor, self._first_new_row(group) if is_likely else None)

    def _is_largest(self, group: int) -> bool:
        """Among its anchor and those next to it, keyframes aside."""
        rows = [row for row in self._anchors[max(group - 1, 0) : group + 2] if not self._table.is_key[row]]
        return len(rows) > 1 and self._table.sizes[self._anchors[group]] >= self._table.sizes[rows].max()

    def _share(self, row: int, enough: float = math.inf) -> float:
        """How much of a frame is predicted from before it. A glance will do if it shows more than `enough`."""
        glanced = self._glance(row)
        if glanced is None or glanced > enough:
            return glanced or 0.0
        if row not in self._shares:
            self._shares[row] = self._frames.predicted_share(row) or 0.0
        return self._shares[row]

    def _glance(self, row: int) -> float | None:
        if row not in self._glances:
            self._glances[row] = None if self._table.is_key[row] else self._frames.glance(row)
        return self._glances[row]

    def _share_beside(self, group: int, enough: float) -> float:
        lower, higher = sorted(self._share_on_one_side(group, step, enough) + _NOISE_SHARE for step in _SIDES)
        return float(lower**_LOWER_SIDE_WEIGHT * higher ** (1 - _LOWER_SIDE_WEIGHT))

    def _share_on_one_side(self, group: int, step: int, enough: float) -> float:
        other = self._large_group_beside(group, step)
        if other is None:
            return 1.0
        share = self._share(self._anchors[other], enough)
        if share > _NO_SHARE or self._seconds_between(group, other) < _MAX_FLASH_SECONDS:
            return share
        # That may be the other end of a brief shot, so what lies beyond it decides.
        beyond = self._large_group_beside(other, step)
        return 1.0 if beyond is None else self._share(self._anchors[beyond], enough)

    def _glance_on_one_side(self, group: int, step: int) -> float:
        other = self._large_group_beside(group, step)
        return 1.0 if other is None else self._glance(self._anchors[other]) or 0.0

    def _large_group_beside(self, group: int, step: int) -> int | None:
        """The nearest on one side whose anchor is large enough to be unpredicted too."""
        min_size = _SMALL_PACKET * self._table.sizes[self._anchors[group]]
        for other in range(group + step, len(self._anchors) if step > 0 else -1, step):
            if other != group + step and self._seconds_between(group, other) > _SIDE_SECONDS:
                break
            row = self._anchors[other]
            if self._table.sizes[row] > min_size and not self._is_regular_key[row]:
                return other
        return None

    def _seconds_between(self, group: int, other: int) -> float:
        return abs(float(self._table.times[self._anchors[group]] - self._table.times[self._anchors[other]]))

    def _first_new_row(self, group: int) -> int:
        """By halves, as the B-frames are predicted: those after the middle one may take from it."""
        rows = self.rows_of(group)
        first = rows.start
        last = rows[-1]
        while first < last:
            middle = (first + last - 1) // 2
            is_large = self._table.sizes[middle] > _LARGE_B_FRAME * self._table.sizes[rows[-1]]
            if (is_large and self._glance(middle) == 0) or self._share(middle, _NEW_B_SHARE) <= _NEW_B_SHARE:
                last = middle
            else:
                first = middle + 1
        return first
