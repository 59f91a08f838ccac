"""Score stored vectors against queries."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from kinoseek.core.types import Floats, Integers
from kinoseek.models.encoder import Encoder
from kinoseek.signals.picture.records import Records, record_type, set_vectors, vectors_of

Numbers = TypeVar("Numbers", int, Integers)

HUB_CORRECTION = 0.6
_PASSAGE = 8  # stretches that are pooled together: up to 20 s of changing picture
_CHUNK = 256  # records turned into floats at a time; they then stay in the processor's cache
_SCORES_AT_ONCE = 20_000_000
# In units of a record's `spread`, so that they carry over between models.
_TEMPERATURE = 1.3
_MAX_DILUTION = 0.5


@dataclass(frozen=True)
class QueryVectors:
    """The unit vectors of some queries."""

    vectors: Floats
    from_text: bool  # the caption bank says nothing of how an example picture matches

    def __iter__(self) -> Iterator["QueryVectors"]:
        return (QueryVectors(vector[None], self.from_text) for vector in self.vectors)

    def products(self, rows: Floats) -> Floats:
        """(rows, queries). One query avoids BLAS's threads, which would go on spinning while the next is encoded."""
        if len(self.vectors) == 1:
            return np.vecdot(rows, self.vectors[0])[:, None]
        return rows @ self.vectors.T

    @property
    def correction(self) -> np.float32:
        """How much of a record's `typical` is taken off its similarity."""
        return np.float32(HUB_CORRECTION if self.from_text else 0)


class Ranker:
    """The records of many tracks, end to end. Each track has at least one."""

    def __init__(self, tracks: Sequence[bytes], encoder: Encoder) -> None:
        dtype = record_type(encoder.spec.dim)
        self.records: Records = np.frombuffer(bytearray().join(tracks), dtype)
        counts = np.array([len(data) // dtype.itemsize for data in tracks], np.int64)
        self.bounds: Integers = np.concatenate([[0], np.cumsum(counts)])
        self._blocks = _passage_blocks(self.bounds[:-1], counts)
        self._grams: dict[int, Floats] = {}
        for at in range(0, len(self.records), 4 * _CHUNK):
            chunk = self.records[at : at + 4 * _CHUNK]
            if (chunk["bank"] != encoder.bank_id).any():
                set_vectors(chunk, vectors_of(chunk), encoder.bank, encoder.bank_id, bulk=True)

    def record_scores(self, queries: QueryVectors) -> Iterator[Floats]:
        """Blocks of (records, queries), for as many queries at a time as fit in memory."""
        step = max(1, _SCORES_AT_ONCE // max(1, len(self.records)))
        for at in range(0, len(queries.vectors), step):
            yield self._score(QueryVectors(queries.vectors[at : at + step], queries.from_text))

    def track_scores(self, record_scores: Floats) -> Floats:
        return np.maximum.reduceat(record_scores, self.bounds[:-1])

    def _score(self, queries: QueryVectors) -> Floats:
        scores = np.empty((len(self.records), len(queries.vectors)), np.float32)
        for number, members in enumerate(self._blocks):
            scores[members], self._grams[number] = _scored(self.records[members], queries, self._grams.get(number))
        return scores


def passage_scores(records: Records, query: QueryVectors) -> Floats:
    """The scores of one passage's records for one query."""
    scores, _ = _scored(records[None], query, None)
    return scores[0, :, 0]


def passage_of(number: Numbers, count: Numbers) -> tuple[Numbers, Numbers]:
    """The bounds of the passage that holds a record, in a track of `count` records."""
    passages = -(-count // _PASSAGE)
    passage = ((number + 1) * passages - 1) // count
    return passage * count // passages, (passage + 1) * count // passages


def _scored(records: Records, queries: QueryVectors, grams: Floats | None) -> tuple[Floats, Floats]:
    """Similarity, less what the record scores for anything, judged in its passage.

    A passage's vectors are pooled by how well each matches, and its best record takes the pooled
    score. A brief shot among unrelated ones loses at most `_MAX_DILUTION` by that.
    `records` is (passages, length). Also returns their Gram matrices, which serve for any query.
    """
    codes = records["vector"].astype(np.float32)  # (passages, length, dim)
    scales = records["scale"][..., None]
    if grams is None:
        grams = codes @ codes.transpose(0, 2, 1) * scales * scales.transpose(0, 2, 1)
    products = queries.products(codes.reshape(records.size, -1))
    similarity = products.reshape(*records.shape, -1) * scales  # (passages, length, queries)
    bias = records["typical"][..., None] * queries.correction
    own = similarity - bias
    best = own.max(1, keepdims=True)
    spread = records["spread"].mean(1)[:, None, None]

    weights = np.exp((own - best) / (_TEMPERATURE * spread))
    weights /= weights.sum(1, keepdims=True)
    pooled_length = np.sqrt(np.maximum((grams @ weights * weights).sum(1, keepdims=True), 1e-6))
    pooled = (weights * (similarity / pooled_length - bias)).sum(1, keepdims=True)
    return own + np.maximum(pooled - best, -_MAX_DILUTION * spread), grams


def _passage_blocks(starts: Integers, counts: Integers) -> list[Integers]:
    """The record numbers of every passage, as (passages, length) blocks of about `_CHUNK` records."""
    offsets = np.repeat(starts, counts)
    numbers = np.arange(len(offsets)) - offsets  # within each track
    firsts, lasts = passage_of(numbers, np.repeat(counts, counts))
    opens_passage = firsts == numbers
    lengths = (lasts - firsts)[opens_passage]
    openings = np.flatnonzero(opens_passage)
    blocks = []
    for length in np.unique(lengths).tolist():
        members = openings[lengths == length, None] + np.arange(length)
        size = _CHUNK // length
        blocks += [members[at : at + size] for at in range(0, len(members), size)]
    return blocks
