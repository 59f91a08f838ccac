"""Share out a picture track among the moments of one query, and look up its records by time."""

import bisect
import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from kinoseek.core.types import Span
from kinoseek.signals.picture.index.view import TrackView
from kinoseek.signals.picture.ranking import QueryVectors, passage_of, passage_scores
from kinoseek.signals.picture.records import Records, vectors_of
from kinoseek.signals.picture.spans import Stretches, choose_span
from kinoseek.signals.retrieval import Cuts

_REACH = 100  # records on each side of the best that a moment may take: some minutes
_EXAMPLE_SPREADS = 3.0  # similarity to a picture varies this much more than similarity to words


class Peak(NamedTuple):
    """The record that a moment grows from."""

    number: int
    score: float


class MomentGrower:
    """Grows one track's moments, best first. No two overlap, and each record that is asked for lies in one."""

    def __init__(self, track: TrackView, query: QueryVectors, cuts: Callable[[], Cuts]) -> None:
        self.track = track
        self._query = query
        self._cuts = functools.cache(cuts)
        self._is_free = np.ones(track.length, bool)

    def grow(self, number: int) -> tuple[Span, float] | None:
        """The span round a record, and the record's time. None if an earlier moment has it."""
        if not self._is_free[number]:
            return None
        offset = max(0, number - _REACH)
        records = self.track.records(offset, min(self.track.length, number + _REACH + 1))
        time = float(records["time"][number - offset])
        if not records["end"][-1]:  # a photo
            return (0.0, 0.0), time
        vectors = vectors_of(records)
        scores = self._query.products(vectors)[:, 0] - self._query.correction * records["typical"]
        unit = records["spread"].mean() * (1 if self._query.from_text else _EXAMPLE_SPREADS)
        stretches = Stretches(
            times=records["time"],
            starts=records["start"],
            ends=records["end"],
            scores=scores.astype(np.float64) / unit,
            changes=1.0 - np.vecdot(vectors[1:], vectors[:-1]).astype(np.float64),
            is_free=self._is_free[offset : offset + len(records)],
        )
        chosen = choose_span(stretches, number - offset, self._cuts())
        stretches.is_free[chosen.first : chosen.last + 1] = False
        return chosen.span, time


def best_between(track: TrackView, query: QueryVectors, span: Span) -> Peak:
    """Among the records that are on screen within a span."""
    first, last = _records_within(track, span)
    peaks: list[Peak] = []
    number = first
    while number <= last:
        opening, closing = passage_of(number, track.length)
        scores = passage_scores(track.records(opening, closing), query).tolist()
        peaks += [Peak(at, score) for at, score in enumerate(scores, opening) if first <= at <= last]
        number = closing
    return max(peaks, key=lambda peak: peak.score)


def records_during(track: TrackView, span: Span) -> Records:
    first, last = _records_within(track, span)
    return track.records(first, last + 1)


def _records_within(track: TrackView, span: Span) -> tuple[int, int]:
    """Those whose frames lie in a span; or, if none does, the one that stands for its middle."""

    def field(name: str, number: int) -> float:
        return track.records(number, number + 1)[name][0]

    numbers = range(track.length)
    first, after = (bisect.bisect_left(numbers, edge, key=lambda at: field("time", at)) for edge in span)
    if first < after:
        return first, after - 1
    showing = max(0, bisect.bisect(numbers, (span[0] + span[1]) / 2, key=lambda at: field("start", at)) - 1)
    return showing, showing
