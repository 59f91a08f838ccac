"""Decode the suspects that are worth it, and settle the others by their estimate."""

import itertools

import numpy as np

from kinoseek.media.scanning import FrameTable
from kinoseek.signals.cuts.budget import Budget
from kinoseek.signals.cuts.estimate import estimate
from kinoseek.signals.cuts.frames import FrameStore
from kinoseek.signals.cuts.parsing import sharpen
from kinoseek.signals.cuts.suspects import Suspect, find_suspects
from kinoseek.signals.cuts.transitions import Transition, fades_an_end, find_transitions
from kinoseek.signals.cuts.verdict import CONTEXT_FRAMES, judge_cuts

_SEARCH_COST = 4.0  # besides its decoding
_PROBE_ROUNDS = 5
_PROBE_SHARE = 0.3  # of what settling a gap is worth may go on halving it
_MIN_PROBED_FRAMES = 8
_GRADUAL_CONTEXT_SECONDS = 0.6
_MIN_GRADUAL_LOG_ODDS = 0.0  # stricter than a full scan, as a false dissolve takes its whole length out of a shot
_MAX_WINDOW_SECONDS = 12.0
_OTHER_PICTURE = 0.6  # as a change of shape
_UNLIKELY_GAP = 0.1  # as the probability of a cut in it
_MOVING_SHARE = 0.25
_QUIET_MISSES = 2  # beyond the cuts found, after which a slow pan is the likelier cause


class Inspection:
    """The search for one video's transitions."""

    def __init__(self, table: FrameTable, frames: FrameStore) -> None:
        self._table = table
        self._frames = frames
        self._budget = Budget(float(table.times[-1] - table.times[0]), frames.mean_frame_cost)
        self._keys = np.flatnonzero(table.is_key)
        # For each frame, whether its pixels have been searched for a hard cut, and for a gradual transition.
        self._searched_for_cut = np.zeros(len(table), bool)
        self._searched_for_gradual = np.zeros(len(table), bool)
        self._found: set[Transition] = set()
        self._update_estimate()

    def run(self) -> list[Transition]:
        # Both of these jump back and forth. In an unordered table a keyframe may not be at its true time.
        if self._table.is_seekable and self._table.is_ordered:
            self._probe_keyframes()
            # Where most frames were looked at, their pixels have told more than their packets can.
            if self._frames.can_parse and len(self._frames.looks) < len(self._table) / 2:
                sharpen(self._estimate, self._table, self._frames)
                self._note_estimate()
            self._search_quiet_gaps()
            self._search_for_a_first_cut()
        self._search_in_order()
        if self._searched_for_cut.any():
            # A suspect that proved harmless no longer explains why the looks round it differ.
            self._estimate.cut[self._searched_for_cut] = 0
            self._estimate.cut[[self._table.row_at(transition.middle) for transition in self._found]] = 1
            self._update_suspects()
            self._search_in_order()
        for suspect in self._suspects:
            if suspect.guess is not None and not self._searched_for_cut[suspect.guess]:
                time = float(self._table.times[suspect.guess])
                self._found.add(Transition(time, time))
        return without_repeats(self._found)

    def _update_estimate(self) -> None:
        self._estimate = estimate(self._table, self._frames.looks)
        self._note_estimate()

    def _note_estimate(self) -> None:
        self._update_suspects()
        self._budget.note_estimate(self._suspects, self._estimate.cut_in_gap[list(self._frames.looks)])

    def _update_suspects(self) -> None:
        self._suspects = find_suspects(self._table, np.array(sorted(self._frames.looks)), self._estimate)

    def _probe_keyframes(self) -> None:
        """Halve the doubtful gaps at keyframes, which can be decoded alone."""
        for _ in range(_PROBE_ROUNDS):
            look_count = len(self._frames.looks)
            for suspect in sorted(self._suspects, key=lambda suspect: -suspect.mistakes):
                self._probe(suspect)
            if len(self._frames.looks) == look_count:
                return
            self._update_estimate()

    def _probe(self, suspect: Suspect) -> None:
        first_key, end_key = np.searchsorted(self._keys, [suspect.first, suspect.last])
        if suspect.last - suspect.first < _MIN_PROBED_FRAMES or first_key == end_key:
            return
        inside = self._keys[first_key:end_key]
        key = int(inside[np.abs(inside - (suspect.first + suspect.last) / 2).argmin()])
        cost = self._frames.cost(range(key, key + 1))
        if cost < _PROBE_SHARE * self._budget.limit(suspect):
            self._frames.look_at(key)
            self._budget.note_probe(cost)

    def _search_quiet_gaps(self) -> None:
        """A cut on a regular keyframe leaves no mark in the sizes. But a new picture after tiny packets suggests one.

        Such packets are quick to decode, so this is outside the budget.
        """
        table = self._table
        misses = 0
        for before, after in itertools.pairwise(sorted(self._frames.looks)):
            gap = slice(before + 1, after + 1)
            sizes = table.sizes[gap]
            is_key = table.is_key[gap]
            is_quiet = is_key.any() and sizes[~is_key].sum() < sizes[is_key].max()
            is_settled = (self._estimate.is_off_beat[gap] > 0).any()
            if is_settled or not is_quiet or self._estimate.change_over_gap[after] < _OTHER_PICTURE:
                continue
            if self._is_a_pan(gap):
                continue
            window = self._window(Suspect(before + 1, after, probability=1.0, mistakes=1.0))
            found = self._transitions_in(window, with_gradual=False)
            self._found.update(found)
            misses += -1 if found else 1
            if misses >= _QUIET_MISSES:
                return

    def _is_a_pan(self, gap: slice) -> bool:
        """A smooth pan has tiny packets too, and so explains a new picture, unless the looks say otherwise."""
        predicted = gap.start + np.flatnonzero(self._table.is_anchor[gap] & ~self._table.is_key[gap])
        if not (self._frames.can_parse and len(predicted)) or self._estimate.cut_in_gap[gap.start] > _UNLIKELY_GAP:
            return False
        return (self._frames.glance(int(predicted[-1])) or 0.0) > _MOVING_SHARE

    def _search_for_a_first_cut(self) -> None:
        """Until a video has shown a cut its budget is small, so that goes to the best bargains."""
        if self._budget.cut_count:
            return
        for suspect in sorted(self._suspects, key=lambda suspect: -suspect.probability / self._cost(suspect)):
            self._search_if_worth_it(suspect)
            if self._budget.cut_count:
                return

    def _search_in_order(self) -> None:
        for suspect in self._suspects:
            self._search_if_worth_it(suspect)

    def _cost(self, suspect: Suspect) -> float:
        return _SEARCH_COST + self._frames.cost(self._window(suspect))

    def _search_if_worth_it(self, suspect: Suspect) -> None:
        searched = self._searched_for_gradual if suspect.may_be_gradual else self._searched_for_cut
        limit = self._budget.limit(suspect)
        if limit < _SEARCH_COST or searched[suspect.first : suspect.last + 1].all():
            return
        if all(row in self._frames.looks for row in range(max(suspect.first - 1, 0), suspect.last + 1)):
            return  # the estimate saw every frame
        cost = self._cost(suspect)
        if cost < limit:
            found = self._transitions_in(self._window(suspect), with_gradual=suspect.may_be_gradual)
            self._budget.note_search(suspect, cost, found=not self._found.issuperset(found))
            self._found.update(found)

    def _window(self, suspect: Suspect) -> range:
        """The rows that must be decoded to judge a suspect."""
        table = self._table
        context = CONTEXT_FRAMES if table.is_ordered else 2 * CONTEXT_FRAMES
        # Only a picture that stood still goes so long without a look, and then the change is at the end.
        first = max(suspect.first, table.row_at(table.times[suspect.last] - _MAX_WINDOW_SECONDS))
        start = first - context
        stop = suspect.last + context
        if suspect.may_be_gradual:
            start = min(start, table.row_at(table.times[first] - _GRADUAL_CONTEXT_SECONDS))
            stop = max(stop, table.row_at(table.times[suspect.last] + _GRADUAL_CONTEXT_SECONDS))
        return range(max(start, 0), min(stop, len(table)))

    def _transitions_in(self, rows: range, *, with_gradual: bool) -> list[Transition]:
        strip = self._frames.filmstrip(rows)
        if strip is None:
            return []
        times = self._table.times
        # At the window's edges too little is seen to judge, unless the video ends there.
        first = rows.start + CONTEXT_FRAMES if rows.start else 0
        last = rows.stop - CONTEXT_FRAMES if rows.stop < len(times) else rows.stop - 1
        self._searched_for_cut[first : last + 1] = True
        decoded = np.searchsorted(times, strip.times)
        cuts = judge_cuts(strip, self._estimate.cut[decoded], self._estimate.activity[decoded])
        if with_gradual:
            self._searched_for_gradual[first : last + 1] = True
            found = find_transitions(strip, cuts, _MIN_GRADUAL_LOG_ODDS)
            found = [transition for transition in found if not fades_an_end(transition, strip, times[0], times[-1])]
        else:
            found = [Transition(time, time) for time in strip.times[cuts].tolist()]
        return [transition for transition in found if times[first] <= transition.middle <= times[last]]


def without_repeats(found: set[Transition]) -> list[Transition]:
    """In order. Windows overlap, so two may show the same transition, or each a part of one."""
    merged: list[Transition] = []
    for transition in sorted(found):
        if merged and transition.start <= merged[-1].end:
            merged[-1] = Transition(merged[-1].start, max(merged[-1].end, transition.end))
        else:
            merged.append(transition)
    return merged
