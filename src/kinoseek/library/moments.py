"""From scored records to moments of picture."""

import bisect
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from kinoseek.signals.picture.index.view import Best, View
from kinoseek.signals.picture.ranking import Queries, passage_of, passage_scores
from kinoseek.signals.picture.records import vectors_of

_SAME_SHOT = 0.85  # similarity of neighbouring vectors
_WEAK_EXAMPLE = 0.75  # similarity to an example picture
# In units of a record's `spread`.
_WEAK_TEXT = 0.5  # a real match beats the bank's nearest captions by at least this
_SAME_MOMENT = {True: 0.6, False: 2.0}  # a neighbour this near the best score joins it: for text, for examples


@dataclass(frozen=True, slots=True)
class Moment:
    content: int
    start: float
    end: float
    time: float
    score: float
    weak: bool
    said: str | None = None
    path: bytes | None = None  # subtitles belong to one copy of the content


class Scorer:
    """Scores records for one query, a passage at a time and only when asked."""

    def __init__(self, view: View, query: Queries) -> None:
        self._view, self._query = view, query
        self._scored: dict[tuple[int, int], tuple[Any, float]] = {}

    def moments(self, best: Best) -> Iterator[Moment]:
        """Each grows from its best record over the neighbours that score nearly as well."""
        taken: set[tuple[int, int]] = set()
        for content, number in zip(best.contents.tolist(), best.numbers.tolist(), strict=True):
            if (content, number) in taken:
                continue
            count = self._view.count(content)
            record, score = self._at(content, number, count)
            floor = score - _SAME_MOMENT[self._query.from_text] * record["spread"]
            edges, continues_a_hit = [], False
            for step, limit in ((-1, 0), (1, count - 1)):
                edge, here = number, record
                while edge != limit:
                    there, next_score = self._at(content, edge + step, count)
                    if min(here["end"], there["end"]) < max(here["start"], there["start"]):  # blank picture between
                        break
                    if is_taken := (content, edge + step) in taken:
                        continues_a_hit |= bool(vectors_of(here) @ vectors_of(there) >= _SAME_SHOT)
                    if is_taken or next_score < floor:
                        break
                    edge, here = edge + step, there
                edges.append((edge, here))
            (first, opening), (last, closing) = edges
            taken.update((content, at) for at in range(first, last + 1))
            if not continues_a_hit:  # the rest of a shot that is listed already
                yield self._moment(content, record, score, float(opening["start"]), float(closing["end"]))

    def files(self, best: Best) -> Iterator[Moment]:
        """The best record of each content."""
        for at in np.sort(np.unique(best.contents, return_index=True)[1]).tolist():
            content, number = int(best.contents[at]), int(best.numbers[at])
            record = self._view.records(content, number, number + 1)[0]
            yield self._moment(content, record, float(best.scores[at]), 0.0, 0.0)

    def during(self, content: int, start: float, end: float) -> tuple[Moment, float] | None:
        """A span scored by its best picture, and the unit in which such scores differ."""
        if not (count := self._view.count(content)):
            return None
        first, last = (self._showing(content, time, count) for time in (start, end))
        record, score = max((self._at(content, at, count) for at in range(first, last + 1)), key=lambda pair: pair[1])
        return self._moment(content, record, score, start, end), float(record["spread"])

    def _showing(self, content: int, time: float, count: int) -> int:
        return max(
            0, bisect.bisect(range(count), time, key=lambda at: self._view.records(content, at, at + 1)["start"][0]) - 1
        )

    def _moment(self, content: int, record: Any, score: float, start: float, end: float) -> Moment:
        needed = record["typical"] + _WEAK_TEXT * record["spread"] if self._query.from_text else _WEAK_EXAMPLE
        weak = bool(vectors_of(record) @ self._query.vectors[0] < needed)
        return Moment(content, start, end, float(record["time"]), score, weak)

    def _at(self, content: int, number: int, count: int) -> tuple[Any, float]:
        if (content, number) not in self._scored:
            first, last = passage_of(number, count)
            records = self._view.records(content, first, last)
            for at, pair in enumerate(zip(records, passage_scores(records, self._query).tolist(), strict=True), first):
                self._scored[content, at] = pair
        return self._scored[content, number]
