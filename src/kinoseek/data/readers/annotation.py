"""An annotation file, parsed as JSON, a delimited table, Parquet, lines or a pickle."""

import contextlib
import csv
import itertools
import json
import re
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from kinoseek.core.errors import DatasetError
from kinoseek.core.pickles import load_plain_data
from kinoseek.core.textfile import read_text
from kinoseek.data.readers.text import TextFile

Record = dict[str, Any]
Header = Callable[[set[str]], bool]  # whether these column names are the ones wanted
FORMAT_KEY = b"kinoseek_format"  # in the Parquet files that `curate` writes
FORMAT_VERSION = 1
_DELIMITERS = ",\t;|"
_MAX_HEADER_LINE = 50  # a title and notes may stand above the header
_KEYED_RECORDS = 1000
_BINARY = (".parquet", ".pkl", ".pickle", ".tar")
# A whole word, as "retrieval" and "latest" name no split; or one of the compounds that datasets use.
_SPLIT_WORD = re.compile(
    r"(?<![a-z])(?:public|blind|mini)?(train|val|test)(?:ing|id|idate|idation)?"
    r"(?:list|images|set|data|split|val)?(?![a-z])"
)


class _HeaderLine(NamedTuple):
    number: int  # from 1
    delimiter: str
    names: list[str]


@lru_cache(maxsize=4096, typed=True)  # asked for each key of each record
def column_name(cell: object) -> str:
    """A header's cell in lower case, with `_` between its words."""
    return re.sub(r"[\s_-]+", "_", str(cell).strip().lower())


class Annotation:
    """A file of captions or labels, parsed on demand. `place` follows the record being read, for errors to name."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.name = path.name.lower()
        self._suffix = path.suffix.lower()
        self.on_bad_row: Callable[[str], None] | None = None  # if set, is told the cause, and reading goes on
        self.place = ""
        self.decimal_comma = False

    def error(self, cause: str) -> DatasetError:
        where = f"{self.path}, {self.place}" if self.place else self.path
        return DatasetError(f"{where}: {cause}")

    def reject_row(self, cause: str) -> None:
        if self.on_bad_row is None:
            raise self.error(cause)
        self.on_bad_row(cause)

    def named(self, pattern: str) -> bool:
        return re.fullmatch(pattern, self.name) is not None

    @cached_property
    def split(self) -> str | None:
        """The split that the file's name gives, if any."""
        words = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", self.path.name).lower()
        found = _SPLIT_WORD.search(words)
        return found[1] if found else None

    def beside(self, *patterns: str) -> "Annotation":
        """A companion file, by the first pattern that matches."""
        for pattern in patterns:
            found = sorted(self.path.parent.glob(pattern))
            if found:
                return Annotation(found[0])
        raise self.error(f"it needs {patterns[0]} in the same folder.")

    @cached_property
    def _text(self) -> TextFile:
        if self._suffix in (".xlsx", ".xls", ".ods", ".numbers"):
            raise self.error("spreadsheets are not read. Save it as CSV.")
        return TextFile(self.path)

    @cached_property
    def data(self) -> Any:
        """The content of a JSON document or a pickle; None for anything else."""
        if self._suffix in (".pkl", ".pickle"):
            return load_plain_data(self.path)
        if self._suffix != ".json":
            return None
        try:
            return json.loads(read_text(self.path))
        except json.JSONDecodeError as error:
            if error.msg == "Extra data":  # JSON Lines under another name
                return None
            raise DatasetError(f"{self.path}, line {error.lineno}: not valid JSON: {error.msg}.") from error

    @property
    def metadata(self) -> dict[bytes, bytes]:
        """What a Parquet file says of itself; nothing for another kind."""
        if self._suffix != ".parquet":
            return {}
        with self._open_parquet() as parquet:
            return parquet.schema_arrow.metadata or {}

    def has_keys(self, *keys: str) -> bool:
        """Whether the file is one JSON object, with these keys."""
        return isinstance(self.data, dict) and all(key in self.data for key in keys)

    def items_have(self, *keys: str) -> bool:
        """Whether the first value of a JSON list or object has these keys."""
        values = self.data.values() if isinstance(self.data, dict) else self.data
        first = next(iter(values), None) if isinstance(self.data, dict | list) else None
        return isinstance(first, dict) and all(key in first for key in keys)

    def has_columns(self, *names: str) -> bool:
        return self.has_header(set(names).issubset)

    def has_header(self, wanted: Header) -> bool:
        return bool(self.header(wanted))

    def header(self, wanted: Header) -> list[str]:
        """The column names, if they are the ones wanted; else none."""
        if self._is_delimited:
            found = self._find_header(wanted)
            return found.names if found else []
        return self._keys if wanted(set(self._keys)) else []

    @cached_property
    def _keys(self) -> list[str]:
        """The names in the first records of a file that has no header. JSON may leave out those of empty values."""
        on_bad_row = self.on_bad_row
        if on_bad_row:
            self.on_bad_row = lambda cause: None  # it is told when the rows are read
        records = list(itertools.islice(self._structured(), _KEYED_RECORDS))
        self.on_bad_row = on_bad_row
        self.place = ""
        return list(dict.fromkeys(key for record in records for key in record))

    def lines(self) -> Iterator[str]:
        """The lines that are not blank."""
        if self._suffix in _BINARY:
            return
        with self._text.open() as text:
            for number, line in enumerate(text, 1):
                if line.strip():
                    self.place = f"line {number}"
                    yield line.strip("\n")

    def starts_like(self, pattern: str) -> bool:
        return self._suffix not in _BINARY and re.match(pattern, self._text.head[:10_000].lstrip()) is not None

    def columns(self, *names: str) -> Iterator[Record]:
        return self.records(set(names).issubset)

    def records(self, wanted: Header) -> Iterator[Record]:
        """Rows by lower-case column name. Blank rows and a repeated header are passed over."""
        if not self._is_delimited:
            yield from self._structured()
            return
        header = self._find_header(wanted)
        if header is None:
            raise self.error("it lacks the expected header.")
        names = header.names
        self.decimal_comma = header.delimiter != ","
        for name in filter(None, names):
            if names.count(name) > 1:
                raise DatasetError(f"{self.path}, line {header.number}: the column {name!r} appears twice.")
        width = max(number for number, name in enumerate(names, 1) if name)
        # A cell under a blank name is a note, unless a comma in the text may have pushed it there.
        max_cells = width if header.delimiter == "," else len(names)
        for number, cells in self._text.rows(header.delimiter, header.number):
            self.place = f"line {number}"
            if isinstance(cells, csv.Error):
                self.reject_row(f"a quote is misplaced or never closed ({cells}).")
            elif any(cells[max_cells:]):
                advice = f"Put quotes round text with a {header.delimiter!r}."
                self.reject_row(f"more cells than the header's {width}. {advice}")
            elif any(cells) and not _repeats_header(cells, names):
                yield dict(itertools.zip_longest(names, cells[: len(names)], fillvalue=""))

    @property
    def _is_delimited(self) -> bool:
        return self._suffix not in (".json", ".jsonl", ".ndjson", *_BINARY)

    def _find_header(self, wanted: Header) -> _HeaderLine | None:
        lines = self._text.head.split("\n")
        for number, line in enumerate(lines[:_MAX_HEADER_LINE], 1):
            for delimiter in sorted(_DELIMITERS, key=line.count, reverse=True):
                cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
                names = [column_name(cell) for cell in cells]
                if wanted(set(names)):
                    return _HeaderLine(number, delimiter, names)
        return None

    def _structured(self) -> Iterator[Record]:
        for record in self._objects():
            if isinstance(record, dict):
                yield {column_name(key): value for key, value in record.items()}
            else:
                self.reject_row("expected an object with named fields.")

    @contextlib.contextmanager
    def _open_parquet(self) -> Iterator[pq.ParquetFile]:
        try:
            with self.path.open("rb") as file:
                yield pq.ParquetFile(file)
        except pa.ArrowException as error:
            raise self.error(f"not a readable Parquet file: {error}") from error

    def _objects(self) -> Iterator[object]:
        if self._suffix == ".parquet":
            if int(self.metadata.get(FORMAT_KEY, 0)) > FORMAT_VERSION:
                raise self.error("it was written by a newer kinoseek. Upgrade to read it.")
            with self._open_parquet() as parquet:
                batches = parquet.iter_batches(_KEYED_RECORDS)
                yield from self._numbered(row for batch in batches for row in _records_of(batch))
        elif self.data is not None:
            yield from self._numbered(self.data if isinstance(self.data, list) else [self.data])
        else:
            for line in self.lines():
                try:
                    yield json.loads(line)
                except json.JSONDecodeError as error:
                    self.reject_row(f"not valid JSON: {error.msg}.")

    def _numbered(self, rows: Iterable[object]) -> Iterator[object]:
        for number, row in enumerate(rows, 1):
            self.place = f"row {number}"
            yield row


def _records_of(batch: pa.RecordBatch) -> Iterator[Record]:
    """A batch's rows. Vectors stay arrays, as lists of Python numbers take eight times the memory."""
    columns = [
        column.to_numpy(zero_copy_only=False) if _is_vector(column.type) else column.to_pylist()
        for column in batch.columns
    ]
    names = batch.schema.names
    return (dict(zip(names, values, strict=True)) for values in zip(*columns, strict=True))


def _is_vector(kind: pa.DataType) -> bool:
    return pa.types.is_fixed_size_list(kind) and pa.types.is_floating(kind.value_type)


def _repeats_header(cells: list[str], names: list[str]) -> bool:
    return column_name(cells[0]) == names[0] and [column_name(cell) for cell in cells] == names
