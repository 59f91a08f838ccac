"""Seek in a broadcast stream without first reading it to its end, and find out afterwards whether that was safe."""

import itertools


class SteadinessTrial:
    """Tests a guess that the clock never jumps, while the stream is read piece by piece as if it were so."""

    def __init__(self) -> None:
        self.has_met_a_jump = False
        self._runs: list[list[int]] = []  # the first and the last byte of packets that were read one after another

    def note(self, position: int, *, begins_a_run: bool) -> None:
        if begins_a_run:
            self._runs.append([position, position])
        self._runs[-1][1] = position

    @property
    def holds(self) -> bool:
        """Whether all that was read is one stretch without a jump. A jump makes a seek land elsewhere."""
        runs = sorted(self._runs)
        reaches = itertools.accumulate((last for _, last in runs), max)
        return not self.has_met_a_jump and all(
            first <= reach for (first, _), reach in zip(runs[1:], reaches, strict=False)
        )
