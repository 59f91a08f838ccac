"""The full-text table of one kind of lines."""

import itertools
import json
import math
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from kinoseek.core.database import Database
from kinoseek.core.types import Integers
from kinoseek.library.terms import terms_of

LINE_BITS = 24  # a row's number is its script's number, then its place in the script
OVERLAP = 12  # terms of the following lines that are indexed with each, so that a phrase may run on
_PAUSE_SECONDS = 5.0  # no phrase runs across more
_FIRST_PAGE_ROWS = 64
_ROWS_A_LINE = 2.5  # that have its terms, given the overlap
_LINES_A_ROW_READ = 150  # passing over this many in a term's list takes as long as reading one row
_LAST_ROW = 2**63 - 1


class Line(NamedTuple):
    """Words on a timeline, in seconds."""

    start: float
    end: float
    text: str
    also: str = ""  # further words that it is found by, but that are not shown


class FoundLine(NamedTuple):
    """A line as the index gives it back."""

    script: int
    start: float
    end: float
    text: str


class Row(NamedTuple):
    """A stored line. Its terms have spaces between them."""

    number: int
    line: FoundLine
    own: str
    following: str  # the first few terms of the lines after it
    also: str

    @property
    def terms(self) -> list[str]:
        """Those that the line is counted under."""
        return f"{self.own} {self.also}".split()


class LineTable:
    """Owns one kind's table. `scripts` arguments restrict a search to those scripts; None allows all."""

    def __init__(self, database: Database, kind: str) -> None:
        self._database = database
        self._table = f"words_{kind}"
        self._reading = f"SELECT rowid, terms, start, end, text FROM {self._table}"

    def create(self) -> None:
        columns = "terms, text UNINDEXED, start UNINDEXED, end UNINDEXED, tokenize = 'ascii', columnsize = 0"
        self._database.execute(f"CREATE VIRTUAL TABLE IF NOT EXISTS {self._table} USING fts5 ({columns})")

    def add(self, script: int, lines: Sequence[Line]) -> list[list[str]]:
        """Returns the terms that each line is counted under."""
        own = [terms_of(line.text) for line in lines]
        also = [terms_of(line.also) if line.also else [] for line in lines]
        stored = ("|".join(map(" ".join, parts)) for parts in zip(own, _following(lines, own), also, strict=True))
        rows = (
            (script << LINE_BITS | number, terms, line.text, line.start, line.end)
            for number, (line, terms) in enumerate(zip(lines, stored, strict=True))
        )
        adding = f"INSERT INTO {self._table} (rowid, terms, text, start, end) VALUES (?, ?, ?, ?, ?)"
        self._database.execute_many(adding, rows)
        return [first + second for first, second in zip(own, also, strict=True)]

    def remove(self, script: int) -> None:
        self._database.execute(f"DELETE FROM {self._table} WHERE rowid BETWEEN ? AND ?", _bounds(script, script))

    def erase_removed(self) -> None:
        """A full-text table keeps the terms of deleted rows until it is merged."""
        self._database.execute(f"INSERT INTO {self._table} ({self._table}) VALUES ('optimize')")

    def rows_of(self, script: int) -> list[Row]:
        return self._rows("rowid BETWEEN ? AND ?", _bounds(script, script))

    def rows(self, numbers: Sequence[int]) -> list[Row]:
        return self._rows("rowid IN (SELECT value FROM json_each(?))", [json.dumps(numbers)])

    def rows_from(self, first: Row) -> Iterator[Row]:
        """A row and those that follow without a pause."""
        row = first
        while True:
            yield row
            following = self._rows("rowid = ?", [row.number + 1])
            if not following or following[0].line.start - row.line.end > _PAUSE_SECONDS:
                return
            row = following[0]

    def numbers(self, expression: str, scripts: Integers | None, limit: int | None = None) -> Integers:
        """The numbers of the rows that match, in rising order."""
        found = [np.empty(0, np.int64)]
        for page in self._pages(expression, scripts, limit or -1):
            found.append(page)
            if limit and sum(map(len, found)) >= limit:
                break
        return np.concatenate(found)[:limit]

    def matching(self, expression: str, scripts: Integers | None) -> Iterator[Row]:
        """The rows that match, read only as they are asked for."""
        for page in self._pages(expression, scripts, _FIRST_PAGE_ROWS):
            for start in range(0, len(page), _FIRST_PAGE_ROWS):
                yield from self.rows(page[start : start + _FIRST_PAGE_ROWS].tolist())

    def _pages(self, expression: str, scripts: Integers | None, size: int) -> Iterator[Integers]:
        """Ever larger parts of the matching rows' numbers. A negative size gives all at once."""
        if scripts is not None and not len(scripts):
            return
        first, last = (0, _LAST_ROW) if scripts is None else _bounds(int(scripts.min()), int(scripts.max()))
        finding = f"SELECT rowid AS n FROM {self._table}(?) WHERE rowid BETWEEN ? AND ? ORDER BY rowid LIMIT ?"
        while True:
            page = self._database.integers(finding, [expression, first, last, size])
            yield page if scripts is None else page[np.isin(page >> LINE_BITS, scripts)]
            if len(page) != size:
                return
            first = int(page[-1]) + 1
            size *= 4

    def _rows(self, condition: str, parameters: Sequence[object]) -> list[Row]:
        found = self._database.execute(f"{self._reading} WHERE {condition}", parameters)
        return [Row(number, FoundLine(number >> LINE_BITS, *line), *terms.split("|")) for number, terms, *line in found]


def any_of(phrases: Iterable[str]) -> str:
    """An expression for the table. Terms hold letters and digits only, so in quotes they are never its syntax."""
    return "(" + " OR ".join(f'"{phrase}"' for phrase in phrases) + ")"


def worth_looking_up(line_counts: Sequence[int], total_lines: int) -> list[int]:
    """Of terms that must all be in a row, the places of the rarest few. The others are quicker to check in the rows."""
    chosen: list[int] = []
    expected_rows = math.inf
    for at in sorted(range(len(line_counts)), key=line_counts.__getitem__):
        if expected_rows * _LINES_A_ROW_READ < line_counts[at]:
            break
        is_repeated = bool(chosen) and line_counts[chosen[-1]] == line_counts[at]  # and so narrows nothing
        chosen.append(at)
        if not is_repeated:
            expected_rows = min(expected_rows, total_lines) * min(1.0, _ROWS_A_LINE * line_counts[at] / total_lines)
    return sorted(chosen)


def joined(rows: Sequence[Row]) -> FoundLine:
    """Lines as one. A line that outlasts another at both ends, as a logo does a caption, does not widen the span."""
    lines = [row.line for row in rows if row.own] or [rows[0].line]
    if len(lines) == 1:
        return lines[0]
    spans = {(line.start, line.end) for line in lines}
    outer = {a for a, b in itertools.permutations(spans, 2) if a[0] <= b[0] and b[1] <= a[1]}
    starts, ends = zip(*(spans - outer), strict=True)
    return FoundLine(lines[0].script, min(starts), max(ends), " ".join(line.text for line in lines))


def _bounds(first_script: int, last_script: int) -> tuple[int, int]:
    return first_script << LINE_BITS, ((last_script + 1) << LINE_BITS) - 1


def _following(lines: Sequence[Line], own: list[list[str]]) -> list[list[str]]:
    """The first few terms after each line that has any. Worked out backwards, so that it takes linear time."""
    result = []
    following: list[str] = []
    next_start = math.inf
    for line, terms in zip(reversed(lines), reversed(own), strict=True):
        if next_start - line.end > _PAUSE_SECONDS:
            following = []
        result.append(following if terms else [])
        following = (terms + following)[:OVERLAP]
        next_start = line.start
    return result[::-1]
