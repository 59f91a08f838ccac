"""Score stored vectors against queries."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from kinoseek.core.types import Floats, Integers
from kinoseek.models.encoder import Encoder
from kinoseek.signals.picture.records import Records, record_type, set_vectors, vectors_of

_PASSAGE = 8  # stretches that are pooled together: up to 20 s of changing picture
_CHUNK = 256  # records turned into floats at a time; they then stay in the processor's cache
_SCORES_AT_ONCE = 20_000_000
_HUB_CORRECTION = 0.6
# In units of a record's `spread`, so that they carry over between models.
_TEMPERATURE = 1.3
_MOST_DILUTION = 0.5


@dataclass(frozen=True)
class Queries:
    vectors: Floats
    from_text: bool  # the caption bank says nothing of how an example picture matches

    def __iter__(self) -> Iterator["Queries"]:
        return (Queries(vector[None], self.from_text) for vector in self.vectors)

    def products(self, rows: Floats) -> Floats:
        """(rows, queries). One query avoids BLAS's threads, which would go on spinning while the next is encoded."""
        return np.vecdot(rows, self.vectors[0])[:, None] if len(self.vectors) == 1 else rows @ self.vectors.T

    @property
    def correction(self) -> np.float32:
        """How much of a record's `typical` is taken off its similarity."""
        return np.float32(_HUB_CORRECTION * self.from_text)


class Ranker:
    """The records of many files, end to end. Each file has at least one."""

    def __init__(self, files: Sequence[bytes], encoder: Encoder) -> None:
        kind = record_type(encoder.spec.dim)
        self.records: Records = np.frombuffer(bytearray().join(files), kind)
        counts = np.array([len(data) // kind.itemsize for data in files], np.int64)
        self.bounds: Integers = np.concatenate([[0], np.cumsum(counts)])
        self._passages = _passages(self.bounds[:-1], counts)
        self._grams: dict[int, Floats] = {}
        bank_id = encoder.bank_id
        for at in range(0, len(self.records), 4 * _CHUNK):
            if ((chunk := self.records[at : at + 4 * _CHUNK])["bank"] != bank_id).any():
                set_vectors(chunk, vectors_of(chunk), encoder.bank, bank_id, bulk=True)

    def record_scores(self, queries: Queries) -> Iterator[Floats]:
        """Blocks of (records, queries), for as many queries at a time as fit in memory."""
        step = max(1, _SCORES_AT_ONCE // max(1, len(self.records)))
        for at in range(0, len(queries.vectors), step):
            yield self._score(Queries(queries.vectors[at : at + step], queries.from_text))

    def _score(self, queries: Queries) -> Floats:
        scores = np.empty((len(self.records), len(queries.vectors)), np.float32)
        for number, members in enumerate(self._passages):
            scores[members], self._grams[number] = _scored(self.records[members], queries, self._grams.get(number))
        return scores

    def file_scores(self, record_scores: Floats) -> Floats:
        return np.maximum.reduceat(record_scores, self.bounds[:-1])


def passage_scores(records: Records, query: Queries) -> Floats:
    """The scores of one passage's records for one query."""
    return _scored(records[None], query, None)[0][0, :, 0]


def passage_of(number: Any, count: Any) -> tuple[Any, Any]:
    """The bounds of the passage that holds a record, in a file of `count` records. Takes arrays too."""
    pieces = -(-count // _PASSAGE)
    piece = ((number + 1) * pieces - 1) // count
    return piece * count // pieces, (piece + 1) * count // pieces


def _scored(records: Records, queries: Queries, grams: Floats | None) -> tuple[Floats, Floats]:
    """Similarity, less what the record scores for anything, judged in its passage.

    A passage's vectors are pooled by how well each matches, and its best record takes the pooled
    score. A brief shot among unrelated ones loses at most `_MOST_DILUTION` by that.
    `records` is (passages, length). Also returns their `grams`, which serve for any query.
    """
    codes, scales = records["vector"].astype(np.float32), records["scale"][..., None]
    if grams is None:
        grams = codes @ codes.transpose(0, 2, 1) * scales * scales.transpose(0, 2, 1)
    similarity = queries.products(codes.reshape(records.size, -1)).reshape(*records.shape, -1) * scales
    bias = records["typical"][..., None] * queries.correction
    own, spread = similarity - bias, records["spread"].mean(1)[:, None, None]
    best = own.max(1, keepdims=True)
    weights = np.exp((own - best) / (_TEMPERATURE * spread))
    weights /= weights.sum(1, keepdims=True)
    length = np.sqrt(np.maximum((grams @ weights * weights).sum(1, keepdims=True), 1e-6))
    pooled = (weights * (similarity / length - bias)).sum(1, keepdims=True)
    return own + np.maximum(pooled - best, -_MOST_DILUTION * spread), grams


def _passages(starts: Integers, counts: Integers) -> list[Integers]:
    """The record numbers of every passage, in blocks of equal length."""
    offsets = np.repeat(starts, counts)
    numbers = np.arange(len(offsets)) - offsets
    firsts, lasts = passage_of(numbers, np.repeat(counts, counts))
    lengths, firsts = (lasts - firsts)[firsts == numbers], np.flatnonzero(firsts == numbers)
    blocks = []
    for length in np.unique(lengths).tolist():
        members, size = firsts[lengths == length, None] + np.arange(length), _CHUNK // length
        blocks += [members[at : at + size] for at in range(0, len(members), size)]
    return blocks
