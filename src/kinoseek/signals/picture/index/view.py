"""The vectors that one search may see, and the best of them for a query."""

import functools
import os
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import repeat
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kinoseek.core.cores import usable_cores
from kinoseek.core.types import Floats, Integers
from kinoseek.models.encoder import Encoder
from kinoseek.signals.picture.index import codes
from kinoseek.signals.picture.index.segment import Segment
from kinoseek.signals.picture.ranking import Queries, Ranker, passage_of
from kinoseek.signals.picture.records import Records

_LEAST_SCANNED, _SHARE_SCANNED = 60_000, 0.09  # of the codes
_REACH = 3.0  # deviations above its centre that a cluster's best record is expected at
_CODES_AT_ONCE = 8192
_MOST_THREADS = 4


class Best(NamedTuple):
    """Records with their exact scores, best first."""

    contents: Integers
    numbers: Integers  # within the content
    scores: Floats


class _Part:
    """What may be seen of one segment."""

    def __init__(self, segment: Segment, allowed: NDArray[np.bool_]) -> None:
        self.segment, self._rows, self._starts = segment, None, segment.starts
        if not allowed.all():
            self._rows = np.flatnonzero(np.repeat(allowed, np.diff(segment.bounds))[segment.order])
            self._starts = np.searchsorted(self._rows, segment.starts)
        self.sizes = np.diff(self._starts)

    def best_codes(self, query: Queries, centres: Floats, clusters: Integers, count: int) -> tuple[Integers, Floats]:
        """The records of these clusters whose codes score best, and those scores, which leave out pooling."""
        sizes = self.sizes[clusters]
        rows = np.arange(sizes.sum()) + np.repeat(self._starts[clusters] - (sizes.cumsum() - sizes), sizes)
        rows, scores = rows if self._rows is None else self._rows[rows], np.repeat(centres[clusters], sizes)
        coded = codes.quantised(query.products(self.segment.projection).T)
        for at in range(0, len(rows), _CODES_AT_ONCE):
            some = self.segment.codes.take(rows[at : at + _CODES_AT_ONCE], mode="clip")
            scores[at : at + _CODES_AT_ONCE] += codes.products(some, coded) - query.correction * some["typical"]
        top = _largest(scores, count)
        return self.segment.order[rows[top]].astype(np.int64), scores[top]


class View:
    """Contents that no segment holds yet are `loose`, and are ranked exactly."""

    def __init__(
        self, segments: Sequence[Segment], loose: Mapping[int, bytes], allowed: Integers, encoder: Encoder
    ) -> None:
        """`allowed` is in rising order."""
        self.encoder, self._parts, unclaimed = encoder, [], np.ones(len(allowed), bool)
        for segment in segments if len(allowed) else ():
            places = allowed.searchsorted(segment.contents).clip(max=len(allowed) - 1)
            # While segments are being merged, two may hold the same content.
            if (own := (allowed[places] == segment.contents) & unclaimed[places]).any():
                self._parts.append(_Part(segment, own))
                unclaimed[places[own]] = False
        self._loose = np.array([content for content in allowed[unclaimed].tolist() if content in loose], np.int64)
        self._ranker = Ranker([loose[content] for content in self._loose.tolist()], encoder)
        self._coded = sum(int(part.sizes.sum()) for part in self._parts)

    def __len__(self) -> int:
        return self._coded + len(self._ranker.records)

    def count(self, content: int) -> int:
        """A content's records; 0 if it is not in view."""
        _, first, last = self._place(content)
        return last - first

    def records(self, content: int, first: int = 0, last: int | None = None) -> Records:
        segment, start, end = self._place(content)
        first, last = start + first, end if last is None else start + last
        if segment is None:
            return self._ranker.records[first:last]
        return np.frombuffer(segment.read(first, last), self._ranker.records.dtype)

    def loose_scores(self, queries: Queries) -> Iterator[Floats]:
        """For each query in turn; many are quicker together."""
        return (scores for block in self._ranker.record_scores(queries) for scores in block.T)

    def best(self, query: Queries, loose_scores: Floats, count: int) -> Best:
        """The `count` best records. A few of them may be missed, more likely the later ones."""
        top = _largest(loose_scores, count)
        files = np.searchsorted(self._ranker.bounds, top, "right") - 1
        found = [Best(self._loose[files], top - self._ranker.bounds[files], loose_scores[top])]
        found += [self._rescored(query, count)] if self._parts else []
        contents, numbers, scores = (np.concatenate(column) for column in zip(*found, strict=True))
        order = np.lexsort((numbers, contents, -scores))[:count]
        return Best(contents[order], numbers[order], scores[order])

    def _rescored(self, query: Queries, count: int) -> Best:
        data, contents, firsts = list[bytes](), [], []
        for part, numbers in zip(self._parts, self._candidates(query, count), strict=True):
            segment = part.segment
            files = np.searchsorted(segment.bounds, numbers, "right") - 1
            starts = segment.bounds[files]
            first, last = passage_of(numbers - starts, segment.bounds[files + 1] - starts)
            once = np.unique(starts + first, return_index=True)[1]
            data += map(segment.read, (starts + first)[once].tolist(), (starts + last)[once].tolist())
            contents.append(segment.contents[files[once]])
            firsts.append(first[once])
        passages = Ranker(data, self.encoder)
        lengths, scores = np.diff(passages.bounds), next(passages.record_scores(query))[:, 0]
        numbers = np.arange(len(scores)) + np.repeat(np.concatenate(firsts) - passages.bounds[:-1], lengths)
        return Best(np.repeat(np.concatenate(contents), lengths), numbers, scores)

    def _candidates(self, query: Queries, count: int) -> list[Integers]:
        """For each part, its share of the records whose codes score best."""
        centres = list(_threads().map(lambda part: query.products(part.segment.centres)[:, 0], self._parts))
        hopes = [
            centre - query.correction * part.segment.typical + _REACH * part.segment.reach
            for centre, part in zip(centres, self._parts, strict=True)
        ]
        order = np.argsort(-(hope := np.concatenate(hopes)))
        reached = np.concatenate([part.sizes for part in self._parts])[order].cumsum()
        wanted = min(self._coded, max(_LEAST_SCANNED, _SHARE_SCANNED * self._coded, 50 * count))
        least_hope = hope[order[np.searchsorted(reached, wanted)]]
        clusters = [np.flatnonzero(own >= least_hope) for own in hopes]
        kept = list(_threads().map(_Part.best_codes, self._parts, repeat(query), centres, clusters, repeat(count)))
        everything = np.concatenate([scores for _, scores in kept])
        least = everything[_largest(everything, count)].min()
        return [numbers[scores >= least] for numbers, scores in kept]

    def _place(self, content: int) -> tuple[Segment | None, int, int]:
        for segment in [None, *(part.segment for part in self._parts)]:
            contents, bounds = (segment.contents, segment.bounds) if segment else (self._loose, self._ranker.bounds)
            at = contents.searchsorted(content)
            if at < len(contents) and contents[at] == content:
                return segment, int(bounds[at]), int(bounds[at + 1])
        return None, 0, 0


def _threads() -> ThreadPoolExecutor:
    return _threads_of(os.getpid())  # a forked process has none of its parent's


@functools.cache
def _threads_of(process: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(min(usable_cores(), _MOST_THREADS))


def _largest(scores: Floats, count: int) -> Integers:
    return np.argpartition(scores, -count)[-count:] if count < len(scores) else np.arange(len(scores))
