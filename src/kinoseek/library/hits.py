"""From scores to hits: moments or whole files, best first."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np

from kinoseek.library.ranking import Queries, Ranker
from kinoseek.stages.records import vectors_of
from kinoseek.types import Floats, Span

Per = Literal["moment", "file"]
_SAME_SHOT = 0.85  # similarity of neighbouring vectors
_WEAK_EXAMPLE = 0.75  # similarity to an example picture
# In units of a record's `spread`.
_WEAK_TEXT = 0.5  # a real match beats the bank's nearest captions by at least this
_SAME_MOMENT = {True: 0.6, False: 2.0}  # a neighbour this near the best score joins it: for text, for examples


@dataclass(frozen=True, slots=True)
class Hit:
    """`time` is the best frame. `weak` says that this is only the nearest thing, not a real match."""

    query: str
    rank: int
    path: Path
    start: float
    end: float
    time: float
    score: float
    weak: bool


@dataclass(frozen=True, slots=True)
class Content:
    """What one or more identical files hold."""

    paths: list[bytes]
    duration: float


def find_hits(
    ranker: Ranker, contents: Sequence[Content], names: Sequence[str], queries: Queries, per: Per, top: int
) -> Iterator[Hit]:
    columns = (scores for block in ranker.record_scores(queries) for scores in block.T)
    for name, vector, scores in zip(names, queries.vectors, columns, strict=True):
        found = _files(ranker, scores, contents) if per == "file" else _moments(ranker, scores, queries.from_text)
        rows = ((path, best, span) for file, best, span in found for path in _reachable(contents[file].paths))
        for rank, (path, best, (start, end)) in zip(range(1, top + 1), rows, strict=False):
            time, score = float(ranker.records["time"][best]), round(float(scores[best]), 6)
            weak = _is_weak(ranker, best, vector, queries.from_text)
            yield Hit(name, rank, path, min(round(start, 3), time), max(round(end, 3), time), time, score, weak)


def _files(ranker: Ranker, scores: Floats, contents: Sequence[Content]) -> Iterator[tuple[int, int, Span]]:
    for file in np.argsort(-ranker.file_scores(scores), kind="stable"):
        first, last = ranker.bounds[file : file + 2]
        yield file, first + scores[first:last].argmax(), (0.0, contents[file].duration)


def _moments(ranker: Ranker, scores: Floats, from_text: bool) -> Iterator[tuple[int, int, Span]]:
    records, taken = ranker.records, np.zeros(len(scores), bool)
    for best in np.argsort(-scores, kind="stable"):
        if taken[best]:
            continue
        file = int(np.searchsorted(ranker.bounds, best, "right")) - 1
        floor = scores[best] - _SAME_MOMENT[from_text] * records["spread"][best]
        edges, continues_a_hit = [], False
        for step, limit in ((-1, ranker.bounds[file]), (1, ranker.bounds[file + 1] - 1)):
            edge = best
            while edge != limit and _touch(ranker, edge, edge + step):
                if taken[edge + step]:
                    here, there = vectors_of(records[[edge, edge + step]])
                    continues_a_hit |= bool(here @ there >= _SAME_SHOT)
                if taken[edge + step] or scores[edge + step] < floor:
                    break
                edge += step
            edges.append(edge)
        taken[edges[0] : edges[1] + 1] = True
        if not continues_a_hit:  # the rest of a shot that is listed already
            yield file, best, (float(records["start"][edges[0]]), float(records["end"][edges[1]]))


def _touch(ranker: Ranker, one: int, other: int) -> bool:
    """Blank picture between two records keeps them apart."""
    return bool(ranker.records["end"][min(one, other)] >= ranker.records["start"][max(one, other)])


def _is_weak(ranker: Ranker, number: int, query: Floats, from_text: bool) -> bool:
    record = ranker.records[number : number + 1]
    needed = record["typical"][0] + _WEAK_TEXT * record["spread"][0] if from_text else _WEAK_EXAMPLE
    return bool(vectors_of(record)[0] @ query < needed)


def _reachable(copies: list[bytes]) -> list[Path]:
    """Offline copies are listed only when no copy is at hand."""
    return [Path(os.fsdecode(path)) for path in list(filter(os.path.exists, copies)) or copies]
