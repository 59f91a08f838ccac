"""Find the cuts, dissolves and fades in a filmstrip."""

from dataclasses import dataclass

import numpy as np

from kinoseek.core.types import Integers
from kinoseek.signals.cuts.filmstrip import Filmstrip
from kinoseek.signals.cuts.gradual import MIN_LOG_ODDS, find_gradual

_MAX_BLANK_SECONDS = 1.0  # between a fade out and a fade in; a longer blank is a shot of its own
_END_SECONDS = 1.0


@dataclass(frozen=True, slots=True, order=True)
class Transition:
    """The old shot ends at `start` and the new one begins at `end`. For a cut they are equal."""

    start: float
    end: float

    @property
    def middle(self) -> float:
        return (self.start + self.end) / 2

    @property
    def is_gradual(self) -> bool:
        return self.start < self.end


def find_transitions(strip: Filmstrip, cuts: Integers, min_gradual_log_odds: float = MIN_LOG_ODDS) -> list[Transition]:
    """The hard `cuts`, given as positions in the strip, and the gradual transitions between them."""
    found = [Transition(time, time) for time in strip.times[cuts].tolist()]
    found += [Transition(*span) for span in find_gradual(strip, cuts, min_gradual_log_odds)]
    return _with_fades_joined(sorted(found), strip)


def fades_an_end(transition: Transition, strip: Filmstrip, first_time: float, last_time: float) -> bool:
    """A fade from black at a video's first frame, or to black at its last, divides no shots."""
    opens = transition.start < first_time + _END_SECONDS and strip.has_blank(0)
    closes = transition.end > last_time - _END_SECONDS and strip.has_blank(-1)
    return transition.is_gradual and (opens or closes)


def _with_fades_joined(found: list[Transition], strip: Filmstrip) -> list[Transition]:
    """A fade out and the fade in that follows it are one transition."""
    joined: list[Transition] = []
    for transition in found:
        if joined and _meet_in_a_blank(joined[-1], transition, strip):
            joined[-1] = Transition(joined[-1].start, transition.end)
        else:
            joined.append(transition)
    return joined


def _meet_in_a_blank(earlier: Transition, later: Transition, strip: Filmstrip) -> bool:
    if not (earlier.is_gradual and later.is_gradual) or later.start - earlier.end >= _MAX_BLANK_SECONDS:
        return False
    first, last = np.searchsorted(strip.times, [earlier.middle, later.middle])
    return strip.has_blank(slice(first, last))
