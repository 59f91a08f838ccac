"""How much decoding a doubt is worth. All costs are in the units of `FrameStore.cost`."""

import numpy as np

from kinoseek.core.types import Floats
from kinoseek.signals.cuts.suspects import Suspect

# These set the balance between accuracy and speed. A mistake is worth a fixed amount, which settles most doubts about a
# small video. In a large one a grave doubt is worth the decoding of some frames more.
_MISTAKE_COST = 380.0
_MISTAKE_FRAMES = 220
_SLIGHT_DOUBT = 0.25
_SURE_MISTAKES = 0.3
_FIRST_TRUST = 0.3  # in the doubts about a video that has shown no cut yet
_LIKELY_GAP = 0.6
_TRUST_A_LIKELY_GAP = 0.2  # is added to that for each gap that probably holds a cut
_MAX_FIRST_TRUST = 1.0
_SURE_ALARM = 4  # how much a search counts against that trust, if it was sure to find a cut and did not
_MIN_TRUST_IN_A_GUESS = 0.5  # left alone it becomes a cut, which matters however few the video has
_FIRST_WASTE = 25.0
_WASTE_PER_SECOND = 2.0  # about a twentieth of what indexing costs
_WASTE_PER_CUT = 0.25  # of what a mistake is worth


class Budget:
    """One video's. It grows with each cut that the video shows, and shrinks with each search that finds nothing.

    So edited footage is searched closely, and a camera's take is soon left alone.
    """

    def __init__(self, seconds: float, frame_cost: float) -> None:
        self._frames_cost = _MISTAKE_FRAMES * frame_cost
        self._allowance = _FIRST_WASTE + _WASTE_PER_SECOND * seconds
        self._first_trust = _FIRST_TRUST
        self._sure_count = 0  # cuts that need no decoding to be believed
        self._found_count = 0  # the others that decoding found
        self._false_alarms = 0.0  # each counts by how likely it seemed
        self._wasted = 0.0

    @property
    def cut_count(self) -> int:
        return self._sure_count + self._found_count

    def note_estimate(self, suspects: list[Suspect], cut_in_gaps: Floats) -> None:
        likely_count = np.count_nonzero(cut_in_gaps > _LIKELY_GAP)
        self._first_trust = min(_MAX_FIRST_TRUST, _FIRST_TRUST + _TRUST_A_LIKELY_GAP * int(likely_count))
        self._sure_count = sum(_is_sure(suspect) for suspect in suspects)

    def limit(self, suspect: Suspect) -> float:
        """The most that may be spent on settling it."""
        trust = min(1.0, (self._first_trust + self.cut_count) / (1 + self._false_alarms))
        worth = suspect.mistakes * _MISTAKE_COST + max(0, suspect.mistakes - _SLIGHT_DOUBT) * self._frames_cost
        if suspect.guess is not None:
            return max(trust, _MIN_TRUST_IN_A_GUESS) * worth
        if suspect.probability > 0.5:
            return trust * worth
        earned = self.cut_count * _WASTE_PER_CUT * (_MISTAKE_COST + self._frames_cost)
        return min(trust * worth, self._allowance + earned - self._wasted)

    def note_probe(self, cost: float) -> None:
        self._wasted += cost

    def note_search(self, suspect: Suspect, cost: float, *, found: bool) -> None:
        if not found:
            self._false_alarms += _SURE_ALARM * suspect.probability**2
            self._wasted += cost
        elif not _is_sure(suspect):
            self._found_count += 1


def _is_sure(suspect: Suspect) -> bool:
    return suspect.guess is not None and suspect.mistakes < _SURE_MISTAKES
