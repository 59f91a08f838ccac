"""The table of clips that evaluation, training and curation share."""

import dataclasses
import itertools
import logging
import math
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import xxhash

from kinoseek.core.errors import DatasetError
from kinoseek.core.remote import as_path
from kinoseek.core.types import Clip, Integers, Span

log = logging.getLogger(__name__)

_SPLIT_NAMES = {"training": "train", "testing": "test", "valid": "val", "validate": "val", "validation": "val"}
_BATCH_ROWS = 65_536


class Row(NamedTuple):
    """A clip with one caption or label. A clip with several captions takes several rows."""

    path: Path
    caption: str | None = None
    start: float = 0.0
    end: float = math.inf
    label: str | None = None
    source: str | None = None  # the video that the clip was cut from; by default, its file
    split: str | None = None
    gaps: Sequence[Span] = ()  # parts of the span that are left out
    step: int | None = None  # from 0, in the steps of the task that `label` names


SCHEMA = pa.schema(
    {
        "path": pa.binary(),  # a file name need not be valid text
        "caption": pa.string(),
        "start": pa.float64(),
        "end": pa.float64(),
        "label": pa.string(),
        "source": pa.binary(),
        "split": pa.string(),
        "gaps": pa.list_(pa.list_(pa.float64())),
        "step": pa.int32(),
    }
)


def split_name(name: str | None) -> str | None:
    return _SPLIT_NAMES.get(name.lower(), name.lower()) if name else None


def shuffled_sources(sources: Iterable[bytes], seed: int) -> list[bytes]:
    """Ordered by a hash of the name, so that a split stays the same when the data moves or grows."""
    return sorted(set(sources), key=lambda source: (xxhash.xxh3_64_intdigest(os.path.basename(source), seed), source))


@dataclass(frozen=True)
class Dataset:
    table: pa.Table
    origin: Path
    layout: str = "table"
    split: str | None = None  # the one that was selected
    steps: Mapping[str, Sequence[str]] = field(default_factory=dict)  # of each task, in order

    @classmethod
    def from_rows(cls, rows: Iterable[Row], origin: Path, **facts: Any) -> Self:
        batches, rows = [], iter(rows)
        while batch := list(itertools.islice(rows, _BATCH_ROWS)):
            columns = dict(zip(Row._fields, map(list, zip(*batch, strict=True)), strict=True))
            columns["source"] = [os.fsencode(row.source or row.path) for row in batch]
            columns["path"] = [os.fsencode(row.path) for row in batch]
            columns["split"] = [split_name(row.split) for row in batch]
            batches.append(pa.record_batch(columns, schema=SCHEMA))
        if not batches:
            raise DatasetError(f"{origin} lists no clips.")
        return cls(pa.Table.from_batches(batches), origin, **facts)

    def __len__(self) -> int:
        return self.table.num_rows

    def column(self, name: str) -> list[Any]:
        return self.table[name].to_pylist()

    def has(self, name: str) -> bool:
        return self.table[name].null_count < len(self)

    def where(self, keep: Any) -> Self:
        """The rows for which a mask is true."""
        return dataclasses.replace(self, table=self.table.filter(keep))

    @property
    def splits(self) -> list[str]:
        return pc.unique(self.table["split"]).drop_null().to_pylist()

    def select(self, split: str | None, preferred: Sequence[str]) -> Self:
        """The split asked for; else the first preferred one that exists; else the only one; else all."""
        splits = self.splits
        chosen = split_name(split) or next((name for name in preferred if name in splits), None)
        if chosen is None and len(splits) > 1:
            raise DatasetError(f"{self.origin} has the splits {', '.join(splits)}. Choose one with --split.")
        if chosen in (None, "all"):
            return dataclasses.replace(self, split=splits[0] if len(splits) == 1 else None)
        if chosen not in splits:
            raise DatasetError(f"{self.origin} has no split {split!r}, only: {', '.join(splits) or 'none'}.")
        selected = self.where(pc.equal(self.table["split"], chosen))
        if len(selected) < len(self):
            log.info("Using split %s: %d of %d rows. Splits: %s.", chosen, len(selected), len(self), ", ".join(splits))
        return dataclasses.replace(selected, split=chosen)

    @property
    def clips(self) -> list[Clip]:
        """The distinct clips, in order of first appearance."""
        return self._grouped[0]

    @property
    def clip_of_row(self) -> Integers:
        return self._grouped[1]

    @cached_property
    def _grouped(self) -> tuple[list[Clip], Integers]:
        numbers: dict[tuple[Any, ...], int] = {}
        keys = zip(*map(self.column, ("path", "start", "end", "gaps")), strict=True)
        owners = [numbers.setdefault((*key, tuple(map(tuple, gaps))), len(numbers)) for *key, gaps in keys]
        return [Clip(as_path(path), *span) for path, *span in numbers], np.array(owners, np.int64)
