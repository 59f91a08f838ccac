"""An annotation file, parsed as JSON, a delimited table, Parquet, lines or a pickle."""

import csv
import io
import itertools
import json
import re
from collections.abc import Callable, Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from kinoseek.core.errors import DatasetError
from kinoseek.core.pickles import load_plain_data
from kinoseek.core.remote import Remote
from kinoseek.core.textfile import read_text

Record = dict[str, Any]
Header = Callable[[set[str]], bool]  # whether these column names are the ones wanted
FORMAT_KEY, FORMAT_VERSION = b"kinoseek_format", 1  # in the Parquet files that `curate` writes
_DELIMITERS = ",\t;|"
_HEADER_LINES = 50  # a title and notes may stand above the header
_BINARY = (".parquet", ".pkl", ".pickle", ".tar")


def column_name(cell: object) -> str:
    return re.sub(r"[\s_-]+", "_", str(cell).strip().lower())


class Annotation:
    """Parses on demand. `place` follows the record being read, so that any error can name it."""

    def __init__(self, path: Path) -> None:
        self.path, self.name = path, path.name.lower()
        self.on_bad_row: Callable[[str], None] | None = None  # if set, is told the cause, and reading goes on
        self.place = ""
        self.decimal_comma = False

    def error(self, cause: str) -> DatasetError:
        return DatasetError(f"{self.path}{self.place and ', '}{self.place}: {cause}")

    def reject_row(self, cause: str) -> None:
        if self.on_bad_row is None:
            raise self.error(cause)
        self.on_bad_row(cause)

    def named(self, pattern: str) -> bool:
        return re.fullmatch(pattern, self.name) is not None

    def beside(self, *patterns: str) -> "Annotation":
        """A companion file, by the first pattern that matches."""
        for pattern in patterns:
            if found := sorted(self.path.parent.glob(pattern)):
                return Annotation(found[0])
        raise self.error(f"it needs {patterns[0]} in the same folder.")

    @cached_property
    def text(self) -> str:
        if self.path.suffix.lower() in (".xlsx", ".xls", ".ods", ".numbers"):
            raise self.error("spreadsheets are not read. Save it as CSV.")
        return "" if self.path.suffix.lower() in _BINARY else read_text(self.path)

    @cached_property
    def data(self) -> Any:
        """The content of a JSON document or a pickle; None for anything else."""
        if self.path.suffix.lower() in (".pkl", ".pickle"):
            return load_plain_data(self.path)
        if self.path.suffix.lower() != ".json":
            return None
        try:
            return json.loads(self.text)
        except json.JSONDecodeError as error:
            if error.msg == "Extra data":  # JSON Lines under another name
                return None
            raise DatasetError(f"{self.path}, line {error.lineno}: not valid JSON: {error.msg}.") from error

    def has_keys(self, *keys: str) -> bool:
        return isinstance(self.data, dict) and all(key in self.data for key in keys)

    def items_have(self, *keys: str) -> bool:
        """Whether the first value of a JSON list or object has these keys."""
        values = self.data.values() if isinstance(self.data, dict) else self.data
        first = next(iter(values), None) if isinstance(self.data, dict | list) else None
        return isinstance(first, dict) and all(key in first for key in keys)

    def has_columns(self, *names: str) -> bool:
        return self.has_header(set(names).issubset)

    def has_header(self, wanted: Header) -> bool:
        if self._is_delimited:
            return self._find_header(wanted) is not None
        first, self.place = next(self._structured(), {}), ""
        return wanted(set(first))

    def lines(self) -> Iterator[str]:
        """Those that are not blank."""
        for number, line in enumerate(io.StringIO(self.text, newline=None), 1):
            if line.strip():
                self.place = f"line {number}"
                yield line.strip("\n")

    def starts_like(self, pattern: str) -> bool:
        return re.match(pattern, self.text[:10_000].lstrip()) is not None

    def columns(self, *names: str) -> Iterator[Record]:
        return self.records(set(names).issubset)

    def records(self, wanted: Header) -> Iterator[Record]:
        """Rows by lower-case column name. Blank rows and a repeated header are passed over."""
        if not self._is_delimited:
            yield from self._structured()
            return
        if (found := self._find_header(wanted)) is None:
            raise self.error("it lacks the expected header.")
        delimiter, skipped, names = found
        self.decimal_comma = delimiter != ","
        if twice := [name for name in names if name and names.count(name) > 1]:
            raise DatasetError(f"{self.path}, line {skipped}: the column {twice[0]!r} appears twice.")
        width = max(at for at, name in enumerate(names) if name) + 1
        for cells in self._rows(delimiter, skipped):
            if any(cells[len(names) :]) or (any(cells[width:]) and width < len(names) and delimiter == ","):
                self.reject_row(f"more cells than the header's {width}. Put quotes round text with a {delimiter!r}.")
            elif any(cells) and not (column_name(cells[0]) == names[0] and [*map(column_name, cells)] == names):
                yield dict(itertools.zip_longest(names, cells[: len(names)], fillvalue=""))

    @property
    def _is_delimited(self) -> bool:
        return self.path.suffix.lower() not in (".json", ".jsonl", ".ndjson", *_BINARY)

    def _find_header(self, wanted: Header) -> tuple[str, int, list[str]] | None:
        for number, line in enumerate(self.text[:100_000].replace("\r\n", "\n").replace("\r", "\n").split("\n"), 1):
            for delimiter in sorted(_DELIMITERS, key=line.count, reverse=True):
                names = [
                    column_name(cell)
                    for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
                ]
                if wanted(set(names)):
                    return delimiter, number, names
            if number == _HEADER_LINES:
                break
        return None

    def _rows(self, delimiter: str, skipped: int) -> Iterator[list[str]]:
        body = "".join(itertools.islice(io.StringIO(self.text, newline=None), skipped, None))
        quoted_cell = re.compile(rf'(?<![^{delimiter}\n]) *("(?:[^"]|"")*+") *(?![^{delimiter}\n])')
        # In most TSV files a quote is just a character; a spreadsheet quotes whole cells only.
        loose = delimiter == "\t" and '"' in quoted_cell.sub("", body)
        quoting: Any = csv.QUOTE_NONE if loose else csv.QUOTE_MINIMAL
        # Space after a closing quote is harmless, but the strict reader would stop at it.
        lines = io.StringIO(quoted_cell.sub(r"\1", body) if '" ' in body and not loose else body)
        reader = csv.reader(lines, delimiter=delimiter, quoting=quoting, skipinitialspace=True, strict=True)
        while True:
            self.place = f"line {skipped + reader.line_num + 1}"
            offset, lines_before = lines.tell(), reader.line_num
            try:
                cells = next(reader, None)
            except csv.Error as error:
                self.reject_row(f"a quote is misplaced or never closed ({error}).")
                lines.seek(offset)  # the open quote swallowed the rows after it
                lines.readline()
                skipped -= reader.line_num - lines_before - 1
                continue
            if cells is None:
                return
            yield [cell.strip() for cell in cells]

    def _structured(self) -> Iterator[Record]:
        for record in self._objects():
            if isinstance(record, dict):
                yield {column_name(key): value for key, value in record.items()}
            else:
                self.reject_row("expected an object with named fields.")

    def _objects(self) -> Iterator[Any]:
        if self.path.suffix.lower() == ".parquet":
            try:
                table = pq.ParquetFile(self.path.open("rb") if isinstance(self.path, Remote) else self.path)
                if int((table.schema_arrow.metadata or {}).get(FORMAT_KEY, 0)) > FORMAT_VERSION:
                    raise self.error("it was written by a newer kinoseek. Upgrade to read it.")
                batches = table.iter_batches()
                yield from self._numbered(row for batch in batches for row in batch.to_pylist())
            except pa.ArrowException as error:
                raise self.error(f"not a readable Parquet file: {error}") from error
        elif self.data is not None:
            yield from self._numbered(self.data if isinstance(self.data, list) else [self.data])
        else:
            for line in self.lines():
                try:
                    yield json.loads(line)
                except json.JSONDecodeError as error:
                    self.reject_row(f"not valid JSON: {error.msg}.")

    def _numbered(self, rows: Any) -> Iterator[Any]:
        for number, row in enumerate(rows, 1):
            self.place = f"row {number}"
            yield row
