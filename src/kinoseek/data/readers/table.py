"""The table of clips that evaluation, training and curation share."""

import dataclasses
import itertools
import json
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
from numpy.typing import NDArray

from kinoseek.core.errors import DatasetError
from kinoseek.core.remote import as_path
from kinoseek.core.types import Clip, Integers, Span, as_text

log = logging.getLogger(__name__)

Steps = Mapping[str, Sequence[str]]  # of each task, in order
STEPS_KEY = b"kinoseek_steps"  # in a table's metadata
PATH_BYTES = "path_bytes"  # a further column, only where some file's name is not valid text
QUERY_ID = "query_id"  # a further column: rows of one video that share it are right answers to one query
QUESTION = "question"  # with ANSWER, further columns: a turn of dialogue about the clip
ANSWER = "answer"
_SPLIT_NAMES = {"training": "train", "testing": "test", "valid": "val", "validate": "val", "validation": "val"}
_CLIP_COLUMNS = ("path", PATH_BYTES, "start", "end", "gaps")
_BATCH_ROWS = 65_536

SCHEMA = pa.schema(
    {
        "path": pa.string(),
        "caption": pa.string(),
        "start": pa.float64(),
        "end": pa.float64(),
        "label": pa.string(),
        "source": pa.string(),
        "split": pa.string(),
        "gaps": pa.list_(pa.list_(pa.float64())),
        "step": pa.int32(),
    }
)


class ClipRow(NamedTuple):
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
    extra: Mapping[str, object] = {}  # further columns, such as scores

    @property
    def has_text(self) -> bool:
        """Whether it has a caption, a label, or a question with its answer."""
        is_dialogue = self.extra.get(QUESTION) and self.extra.get(ANSWER)
        return bool((self.caption or "").strip() or self.label or is_dialogue)


def split_name(name: str | None) -> str | None:
    """The usual spelling of a split: `Validation` is `val`."""
    return _SPLIT_NAMES.get(name.lower(), name.lower()) if name else None


def shuffled_sources(sources: Iterable[str], seed: int) -> list[str]:
    """The distinct sources, ordered by a hash of the name, so that a split stays the same when data moves or grows."""

    def order(source: str) -> tuple[int, str]:
        return xxhash.xxh3_64_intdigest(os.fsencode(os.path.basename(source)), seed), source

    return sorted(set(sources), key=order)


@dataclass(frozen=True)
class Dataset:
    """Clips with their captions or labels. `table` has the columns of `SCHEMA`, then any others that the data had."""

    table: pa.Table
    origin: Path
    layout: str = "table"
    split: str | None = None  # the one that was selected
    steps: Steps = field(default_factory=dict)
    skipped: int = 0  # rows of the file that were left out for having no caption

    @classmethod
    def from_rows(
        cls, rows: Iterable[ClipRow], origin: Path, *, layout: str = "table", steps: Steps | None = None
    ) -> Self:
        tables = []
        rows = iter(rows)
        while batch := list(itertools.islice(rows, _BATCH_ROWS)):
            tables.append(_table_of(batch))
        if not tables:
            raise DatasetError(f"{origin} lists no clips.")
        table = _joined(tables)
        if steps:
            table = table.replace_schema_metadata({STEPS_KEY: json.dumps(steps)})
        return cls(table, origin, layout, steps=steps or {})

    def __len__(self) -> int:
        return self.table.num_rows

    def column(self, name: str) -> list[Any]:
        """A column's values. One that the table lacks is all None."""
        return self.table[name].to_pylist() if name in self.table.column_names else [None] * len(self)

    def has(self, name: str) -> bool:
        """Whether any row has a value in this column."""
        return name in self.table.column_names and self.table[name].null_count < len(self)

    def where(self, keep: Sequence[bool] | NDArray[np.bool_] | pa.ChunkedArray) -> Self:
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

    def clip_at(self, row: int) -> Clip:
        """One row's clip. Unlike `clips`, this keeps nothing in memory."""
        values = {name: self.table[name][row].as_py() for name in _CLIP_COLUMNS if name in self.table.column_names}
        path = as_path(values.get(PATH_BYTES) or values["path"])
        return Clip(path, values["start"], values["end"], tuple(map(tuple, values["gaps"])))

    @property
    def clip_of_row(self) -> Integers:
        """Each row's place in `clips`."""
        return self._grouped[1]

    @cached_property
    def _grouped(self) -> tuple[list[Clip], Integers]:
        numbers: dict[tuple[str | bytes, float, float, tuple[Span, ...]], int] = {}
        clip_of_row = []
        columns = map(self.column, _CLIP_COLUMNS)
        for path, path_bytes, start, end, gaps in zip(*columns, strict=True):
            key = (path_bytes or path, start, end, tuple(map(tuple, gaps)))
            clip_of_row.append(numbers.setdefault(key, len(numbers)))
        clips = [Clip(as_path(path), start, end, gaps) for path, start, end, gaps in numbers]
        return clips, np.array(clip_of_row, np.int64)


def _table_of(rows: list[ClipRow]) -> pa.Table:
    paths = [as_text(row.path) for row in rows]
    columns = {
        "path": paths,
        "caption": [" ".join((row.caption or "").split()) or None for row in rows],
        "start": [row.start for row in rows],
        "end": [row.end for row in rows],
        "label": [row.label and as_text(row.label) for row in rows],
        "source": [as_text(row.source) if row.source else path for row, path in zip(rows, paths, strict=True)],
        "split": [split_name(row.split) for row in rows],
        "gaps": [row.gaps for row in rows],
        "step": [row.step for row in rows],
    }
    table = pa.table(columns, schema=SCHEMA)
    for name in dict.fromkeys(name for row in rows for name in row.extra):
        table = table.append_column(name, _array_of([row.extra.get(name) for row in rows]))
    exact = [None if str(row.path) == path else os.fsencode(row.path) for row, path in zip(rows, paths, strict=True)]
    return table.append_column(PATH_BYTES, pa.array(exact, pa.binary())) if any(exact) else table


def _array_of(values: list[object]) -> pa.Array:
    try:
        return pa.array(values)
    except (pa.ArrowException, OverflowError, UnicodeError):  # JSON lets a column mix its types
        return _text_array(values)


def _text_array(values: list[object]) -> pa.Array:
    texts = [None if value is None else str(value).encode(errors="replace") for value in values]
    return pa.array(texts, pa.string())


def _joined(tables: list[pa.Table]) -> pa.Table:
    """One table of several batches, in which a further column may be absent or of another type."""
    columns = {}
    for name in dict.fromkeys(name for table in tables for name in table.column_names):
        parts = [table[name] if name in table.column_names else pa.nulls(len(table)) for table in tables]
        try:
            columns[name] = pa.concat_tables([pa.table({name: p}) for p in parts], promote_options="permissive")[name]
        except pa.ArrowException:
            columns[name] = pa.chunked_array([_text_array(part.to_pylist()) for part in parts])
    return pa.table(columns)
