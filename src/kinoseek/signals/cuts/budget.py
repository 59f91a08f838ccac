"""How much decoding a doubt is worth. All costs are in the units of `FrameStore.cost`."""

from kinoseek.signals.cuts.suspects import Suspect

# A mistake is worth this much, and the decoding of so many frames. They set the balance between accuracy and speed.
_MISTAKE_COST = 350.0
_MISTAKE_FRAMES = 200
_SURE_MISTAKES = 0.3
_FIRST_TRUST = 0.3  # in the doubts about a video that has shown no cut yet
_MIN_TRUST_IN_A_GUESS = 0.5  # left alone it becomes a cut, which matters however few the video has
_FIRST_WASTE = 25.0
_WASTE_PER_SECOND = 2.0  # about a twentieth of what indexing costs
_WASTE_PER_CUT = 0.25  # of what a mistake is worth


class Budget:
    """One video's. It grows with each cut that the video shows, and shrinks with each search that finds nothing.

    So edited footage is searched closely, and a camera's take is soon left alone.
    """

    def __init__(self, seconds: float, frame_cost: float) -> None:
        self._mistake_cost = _MISTAKE_COST + _MISTAKE_FRAMES * frame_cost
        self._allowance = _FIRST_WASTE + _WASTE_PER_SECOND * seconds
        self._sure_count = 0  # cuts that need no decoding to be believed
        self._found_count = 0  # the others that decoding found
        self._harmless_count = 0
        self._wasted = 0.0

    @property
    def cut_count(self) -> int:
        return self._sure_count + self._found_count

    def count_sure_cuts(self, suspects: list[Suspect]) -> None:
        self._sure_count = sum(_is_sure(suspect) for suspect in suspects)

    def limit(self, suspect: Suspect) -> float:
        """The most that may be spent on settling it."""
        trust = min(1.0, (_FIRST_TRUST + self.cut_count) / (1 + self._harmless_count))
        if suspect.guess is not None:
            return max(trust, _MIN_TRUST_IN_A_GUESS) * suspect.mistakes * self._mistake_cost
        worth = trust * suspect.mistakes * self._mistake_cost
        if suspect.probability > 0.5:
            return worth
        return min(worth, self._allowance + _WASTE_PER_CUT * self._mistake_cost * self.cut_count - self._wasted)

    def note_probe(self, cost: float) -> None:
        self._wasted += cost

    def note_search(self, suspect: Suspect, cost: float, *, found: bool) -> None:
        if not found:
            self._harmless_count += 1
            self._wasted += cost
        elif not _is_sure(suspect):
            self._found_count += 1


def _is_sure(suspect: Suspect) -> bool:
    return suspect.guess is not None and suspect.mistakes < _SURE_MISTAKES
