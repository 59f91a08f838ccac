"""Grow a well-scoring record into a moment: a shot, part of a long take, or a run of shots that each match."""

import bisect
from typing import NamedTuple

import numpy as np

from kinoseek.core.types import Span
from kinoseek.signals.picture.index.view import TrackView
from kinoseek.signals.picture.ranking import QueryVectors, own_scores, passage_of, passage_scores
from kinoseek.signals.picture.records import Records
from kinoseek.signals.retrieval import Cuts

_REACH = 128  # records on each side of the best that a moment may take: five minutes or more
_TEXT_SLACK = 0.6  # a neighbour that is within so many spreads of the best score joins it
_EXAMPLE_SLACK = 2.0


class Peak(NamedTuple):
    """The record that a moment grows from."""

    number: int
    score: float


class MomentGrower:
    """Shares out one track among the moments of one query, so that no two overlap."""

    def __init__(self, track: TrackView, query: QueryVectors, cuts: Cuts) -> None:
        self._track = track
        self._query = query
        self._cuts = cuts
        self._is_taken = np.zeros(track.length, bool)

    def grow(self, number: int) -> tuple[Span, float] | None:
        """The span round a record, and the record's time. None if an earlier moment has it."""
        if self._is_taken[number]:
            return None
        offset = max(0, number - _REACH)
        records = self._track.records(offset, min(self._track.length, number + _REACH + 1))
        is_taken = self._is_taken[offset : offset + len(records)]
        peak = number - offset
        scores = own_scores(records, self._query)
        slack = _TEXT_SLACK if self._query.from_text else _EXAMPLE_SLACK
        joins = (scores >= scores[peak] - slack * records["spread"][peak]) & ~is_taken
        is_broken = records["start"][1:] > records["end"][:-1]  # by blank picture
        first = last = peak
        while first > 0 and joins[first - 1] and not is_broken[first - 1]:
            first -= 1
        while last + 1 < len(records) and joins[last + 1] and not is_broken[last]:
            last += 1
        is_taken[first : last + 1] = True
        return (float(records["start"][first]), float(records["end"][last])), float(records["time"][peak])


def peaks_between(track: TrackView, query: QueryVectors, span: Span) -> list[Peak]:
    """The records that are on screen within a span, the best first."""
    first = record_at(track, span[0])
    last = max(first, record_at(track, span[1] - 1e-3))
    peaks: list[Peak] = []
    number = first
    while number <= last:
        opening, closing = passage_of(number, track.length)
        scores = passage_scores(track.records(opening, closing), query).tolist()
        peaks += [Peak(at, score) for at, score in enumerate(scores, opening) if first <= at <= last]
        number = closing
    return sorted(peaks, key=lambda peak: -peak.score)


def record_at(track: TrackView, time: float) -> int:
    def start_of(number: int) -> float:
        return track.records(number, number + 1)["start"][0]

    return max(0, bisect.bisect(range(track.length), time, key=start_of) - 1)


def records_during(track: TrackView, span: Span) -> Records:
    first = record_at(track, span[0])
    return track.records(first, max(first, record_at(track, span[1] - 1e-3)) + 1)
