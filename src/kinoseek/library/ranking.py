"""Score stored vectors against queries."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from kinoseek.encoders.encoder import Encoder
from kinoseek.stages.records import Records, record_type, set_vectors, vectors_of
from kinoseek.types import Floats, Integers

_PASSAGE = 8  # stretches that are pooled together: up to 20 s of changing picture
_CHUNK = 1024  # records turned into floats at a time; they then stay in the processor's cache
_SCORES_AT_ONCE = 20_000_000
_HUB_CORRECTION = 0.6
# In units of a record's `spread`, so that they carry over between models.
_TEMPERATURE = 1.3
_MOST_DILUTION = 0.5


@dataclass(frozen=True)
class Queries:
    vectors: Floats
    from_text: bool  # the caption bank says nothing of how an example picture matches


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
        for at in range(0, len(self.records), _CHUNK):
            if ((chunk := self.records[at : at + _CHUNK])["bank"] != bank_id).any():
                set_vectors(chunk, vectors_of(chunk), encoder.bank, bank_id)

    def record_scores(self, queries: Queries) -> Iterator[Floats]:
        """Blocks of (records, queries), for as many queries at a time as fit in memory."""
        step = max(1, _SCORES_AT_ONCE // len(self.records))
        for at in range(0, len(queries.vectors), step):
            yield self._score(Queries(queries.vectors[at : at + step], queries.from_text))

    def _score(self, queries: Queries) -> Floats:
        """Similarity, less what the record scores for anything, judged in its passage.

        A passage's vectors are pooled by how well each matches, and its best record takes the pooled
        score. A brief shot among unrelated ones loses at most `_MOST_DILUTION` by that.
        """
        scores = np.empty((len(self.records), len(queries.vectors)), np.float32)
        for number, members in enumerate(self._passages):
            records = self.records[members]  # (passages, length)
            vectors = vectors_of(records)
            if number not in self._grams:
                self._grams[number] = vectors @ vectors.transpose(0, 2, 1)
            similarity = (vectors.reshape(members.size, -1) @ queries.vectors.T).reshape(*members.shape, -1)
            bias = records["typical"][..., None] * np.float32(_HUB_CORRECTION * queries.from_text)
            own, spread = similarity - bias, records["spread"].mean(1)[:, None, None]
            best = own.max(1, keepdims=True)
            weights = np.exp((own - best) / (_TEMPERATURE * spread))
            weights /= weights.sum(1, keepdims=True)
            length = np.sqrt(np.maximum((self._grams[number] @ weights * weights).sum(1, keepdims=True), 1e-6))
            pooled = (weights * (similarity / length - bias)).sum(1, keepdims=True)
            scores[members] = own + np.maximum(pooled - best, -_MOST_DILUTION * spread)
        return scores

    def file_scores(self, record_scores: Floats) -> Floats:
        return np.maximum.reduceat(record_scores, self.bounds[:-1])


def _passages(starts: Integers, counts: Integers) -> list[Integers]:
    """Split each file evenly into passages; give their record numbers in blocks of equal length."""
    pieces = -(-counts // _PASSAGE)
    file = np.repeat(np.arange(len(counts)), pieces)
    piece = np.arange(len(file)) - (np.cumsum(pieces) - pieces)[file]
    firsts, lasts = (starts[file] + (piece + step) * counts[file] // pieces[file] for step in (0, 1))
    blocks = []
    for length in range(1, _PASSAGE + 1):
        members, size = firsts[lasts - firsts == length, None] + np.arange(length), _CHUNK // length
        blocks += [members[at : at + size] for at in range(0, len(members), size)]
    return blocks
