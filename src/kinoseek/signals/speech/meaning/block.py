"""Some tracks of passages in one block, with a bit for the sign of each dimension, which is quick to scan."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from kinoseek.core.types import Floats, Integers, unit
from kinoseek.signals.speech.meaning.passages import RECORD, Passage, Records, StoredPassages

_ROWS_A_STEP = 32_768  # so that the scan's own arrays stay in the processor's cache


class PassageBlock(NamedTuple):
    """The arrays of a segment of the index, in the order in which they are stored."""

    tracks: Integers
    locations: Integers  # of each track
    bounds: Integers  # of each track's rows
    signs: NDArray[np.uint64]  # (words, rows)
    text_ends: Integers
    texts: NDArray[np.uint8]
    records: Records

    @classmethod
    def of(cls, stored: dict[int, StoredPassages]) -> Self:
        """From the passages of each track."""
        parts = stored.values()
        records = np.concatenate([np.empty(0, RECORD), *(part.records for part in parts)])
        return cls(
            tracks=np.array(list(stored), np.int64),
            locations=np.array([part.location for part in parts], np.int64),
            bounds=np.cumsum([0, *(len(part.records) for part in parts)], dtype=np.int64),
            signs=np.ascontiguousarray(_signs(records["vector"]).T),
            text_ends=np.cumsum(records["text_bytes"], dtype=np.int64),
            texts=np.concatenate([np.empty(0, np.uint8), *(part.texts for part in parts)]),
            records=records,
        )

    def differing_signs(self, vector: Floats) -> NDArray[np.uint8]:
        """For each row. Past 255 the count wraps, which at worst has an opposite passage looked at."""
        query = _signs(vector[None])[0]
        counts = np.zeros(len(self.records), np.uint8)
        for first in range(0, len(counts), _ROWS_A_STEP):
            step = slice(first, first + _ROWS_A_STEP)
            for word, query_word in zip(self.signs, query, strict=True):
                counts[step] += np.bitwise_count(word[step] ^ query_word)
        return counts

    def similarities(self, rows: Integers, vector: Floats) -> Floats:
        return np.einsum("rd,d->r", unit(self.records[rows]["vector"].astype(np.float32)), vector)

    def passage(self, row: int) -> Passage:
        record = self.records[row]
        end = int(self.text_ends[row])
        text = self.texts[end - int(record["text_bytes"]) : end].tobytes().decode()
        return Passage(round(float(record["start"]), 3), round(float(record["end"]), 3), text)

    def track_of(self, row: int) -> int:
        """Its place among `tracks`."""
        return int(self.bounds.searchsorted(row, "right")) - 1


def _signs(vectors: NDArray[np.int8] | Floats) -> NDArray[np.uint64]:
    return np.packbits(vectors > 0, axis=1).view("<u8")
