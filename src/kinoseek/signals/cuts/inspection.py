"""Decode the suspects that are worth it, and settle the others by their estimate."""

import numpy as np

from kinoseek.media.scanning import FrameTable
from kinoseek.signals.cuts.estimate import estimate
from kinoseek.signals.cuts.frames import FrameStore
from kinoseek.signals.cuts.suspects import Suspect, find_suspects
from kinoseek.signals.cuts.transitions import Transition, fades_an_end, find_transitions
from kinoseek.signals.cuts.verdict import CONTEXT_FRAMES, judge_cuts

# In the units of `FrameStore.cost`. The price of a mistake sets the balance between accuracy and speed.
_MISTAKE_COST = 450.0
_INSPECTION_COST = 4.0
_SURE_MISTAKES = 0.3
_SURE_GAP = 0.85
_FIRST_TRUST = 0.3  # in the doubts about a video that has shown no cut yet
_MIN_TRUST_IN_A_GUESS = 0.5  # left alone it becomes a cut, which matters however few the video has

_PROBE_ROUNDS = 5
_PROBE_SHARE = 0.3  # of what settling a gap is worth may go on halving it
_MIN_PROBED_FRAMES = 8
_GRADUAL_CONTEXT_SECONDS = 0.6
_MIN_GRADUAL_LOG_ODDS = 0.0  # a false dissolve would take its whole length out of a shot
_MAX_WINDOW_SECONDS = 12.0


class Inspection:
    """Finds one video's transitions, decoding where a mistake is likely enough to pay for it.

    A doubt is worth more decoding the more cuts the video has shown, and less with each suspect that proves harmless.
    So footage from a camera is soon left alone.
    """

    def __init__(self, table: FrameTable, frames: FrameStore) -> None:
        self._table = table
        self._frames = frames
        self._keys = np.flatnonzero(table.is_key)
        self._is_judged = np.zeros(len(table), bool)  # whether a cut before each frame was looked for in its pixels
        self._is_searched = np.zeros(len(table), bool)  # whether a gradual transition was too
        self._harmless_count = 0
        self._update_estimate()

    def run(self) -> list[Transition]:
        # Probes jump back and forth, and the keyframes of an unordered table may not be at their true times.
        if self._table.is_seekable and self._table.is_ordered:
            for _ in range(_PROBE_ROUNDS):
                if not self._probe_keyframes():
                    break
                self._update_estimate()
        found = self._inspect_suspects()
        if self._is_judged.any():
            # A suspect that proved harmless no longer explains why the looks round it differ.
            self._estimate.cut[self._is_judged] = 0
            self._estimate.cut[[self._table.row_at(transition.middle) for transition in found]] = 1
            self._update_suspects()
            found += self._inspect_suspects()
        for suspect in self._suspects:
            if suspect.guess is not None and not self._is_judged[suspect.guess]:
                time = float(self._table.times[suspect.guess])
                found.append(Transition(time, time))
        return _without_repeats(found)

    def _update_estimate(self) -> None:
        self._estimate = estimate(self._table, self._frames.looks)
        self._update_suspects()

    def _update_suspects(self) -> None:
        look_rows = np.array(sorted(self._frames.looks))
        self._suspects = find_suspects(self._table, look_rows, self._estimate)
        in_gap = (self._estimate.cut_in_gap + self._estimate.gradual_in_gap)[look_rows]
        guessed = [suspect for suspect in self._suspects if suspect.guess is not None]
        sure_cuts = sum(suspect.mistakes < _SURE_MISTAKES for suspect in guessed)
        self._cut_count = max(sure_cuts, int(np.sum(in_gap > _SURE_GAP)))

    def _worth(self, suspect: Suspect) -> float:
        """The most decoding that may go on settling it."""
        trust = min(1.0, (_FIRST_TRUST + self._cut_count) / (1 + self._harmless_count))
        if suspect.guess is not None:
            trust = max(trust, _MIN_TRUST_IN_A_GUESS)
        return trust * suspect.mistakes * _MISTAKE_COST

    def _probe_keyframes(self) -> bool:
        """Halve each doubtful gap at a keyframe, which can be decoded alone. Says whether any was."""
        probed = False
        for suspect in self._suspects:
            inside = self._keys[slice(*np.searchsorted(self._keys, [suspect.first, suspect.last]))]
            if suspect.last - suspect.first < _MIN_PROBED_FRAMES or not len(inside):
                continue
            key = int(inside[np.abs(inside - (suspect.first + suspect.last) / 2).argmin()])
            if _PROBE_SHARE * self._worth(suspect) > self._frames.cost(range(key, key + 1)):
                probed |= self._frames.look_at(key)
        return probed

    def _inspect_suspects(self) -> list[Transition]:
        found = []
        for suspect in self._suspects:
            if self._is_worth_decoding(suspect):
                found += self._inspect(suspect)
        return found

    def _is_worth_decoding(self, suspect: Suspect) -> bool:
        is_done = self._is_searched if suspect.may_be_gradual else self._is_judged
        if is_done[suspect.first : suspect.last + 1].all():
            return False
        if all(row in self._frames.looks for row in range(max(suspect.first - 1, 0), suspect.last + 1)):
            return False  # the estimate saw every frame
        return self._worth(suspect) > _INSPECTION_COST + self._frames.cost(self._window(suspect))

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

    def _inspect(self, suspect: Suspect) -> list[Transition]:
        rows = self._window(suspect)
        self._frames.forget_before(self._table.row_at(self._table.times[rows.start] - _MAX_WINDOW_SECONDS))
        found = self._transitions_in(rows, with_gradual=suspect.may_be_gradual)
        if not found:
            self._harmless_count += 1
        elif suspect.guess is None:
            self._cut_count += 1
        return found

    def _transitions_in(self, rows: range, *, with_gradual: bool) -> list[Transition]:
        strip = self._frames.filmstrip(rows)
        if strip is None:
            return []
        times = self._table.times
        # At the window's edges too little is seen to judge, unless the video ends there.
        first = rows.start + CONTEXT_FRAMES if rows.start else 0
        last = rows.stop - CONTEXT_FRAMES if rows.stop < len(times) else rows.stop - 1
        self._is_judged[first : last + 1] = True
        decoded = np.searchsorted(times, strip.times)
        cuts = judge_cuts(strip, self._estimate.cut[decoded], self._estimate.activity[decoded])
        if with_gradual:
            self._is_searched[first : last + 1] = True
            found = find_transitions(strip, cuts, _MIN_GRADUAL_LOG_ODDS)
            found = [transition for transition in found if not fades_an_end(transition, strip, times[0], times[-1])]
        else:
            found = [Transition(time, time) for time in strip.times[cuts].tolist()]
        return [transition for transition in found if times[first] <= transition.middle <= times[last]]


def _without_repeats(found: list[Transition]) -> list[Transition]:
    """In order. Windows overlap, so two may show the same transition, or each a part of one."""
    merged: list[Transition] = []
    for transition in sorted(found):
        if merged and transition.start <= merged[-1].end:
            merged[-1] = Transition(merged[-1].start, max(merged[-1].end, transition.end))
        else:
            merged.append(transition)
    return merged
