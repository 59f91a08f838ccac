"""The word index: lines of text on assets' timelines, in a full-text table for each kind. Rebuildable from tracks."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from kinoseek.core.database import Database
from kinoseek.core.types import Integers
from kinoseek.library.terms import content_terms, terms_of
from kinoseek.library.tracks import EVERY_LOCATION

SCHEMA = [
    # A script is the lines of one kind on one asset, or on one location of it.
    """CREATE TABLE scripts (
        id INTEGER PRIMARY KEY AUTOINCREMENT, kind TEXT NOT NULL, asset INTEGER NOT NULL, location INTEGER NOT NULL,
        version TEXT NOT NULL, UNIQUE (asset, location, kind)
    )""",
    "CREATE INDEX scripts_by_kind ON scripts (kind, asset)",
]
_TABLE = """CREATE VIRTUAL TABLE IF NOT EXISTS {} USING fts5 (
    terms, text UNINDEXED, start UNINDEXED, end UNINDEXED, tokenize = 'porter ascii', columnsize = 0
)"""
_LINE_BITS = 24  # a row's number is its script's number, then its place in the script
_OVERLAP = 12  # terms of the following lines that are indexed with each, so that a phrase may run on
_PAUSE_SECONDS = 5.0  # no phrase runs across more
_COMMON = 50_000  # a term in more lines than this says nothing
_MAX_TERMS = 16  # of one query
_MAX_MENTION_LINES = 3


class Line(NamedTuple):
    start: float
    end: float
    text: str
    also: str = ""  # further words that it is found by, but that are not shown


class FoundLine(NamedTuple):
    script: int
    start: float
    end: float
    text: str


class Mention(NamedTuple):
    """A line that has many of a query's terms."""

    line: FoundLine
    share: float  # of the query's terms that it has, the rarer ones counting for more
    terms: int  # how many of them


class Owner(NamedTuple):
    asset: int
    location: int  # `EVERY_LOCATION` if the lines are the asset's own


class Words:
    """All kinds of lines together."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def of(self, kind: str) -> "WordIndex":
        return WordIndex(self._database, kind)

    def remove_location(self, asset: int, location: int) -> None:
        self._remove("asset = ? AND location = ?", asset, location)

    def remove_asset(self, asset: int) -> None:
        self._remove("asset = ?", asset)

    def erase_removed(self) -> None:
        """A full-text table keeps the terms of deleted rows until it is merged."""
        tables = "SELECT name FROM sqlite_master WHERE name GLOB 'words_*' AND sql LIKE 'CREATE VIRTUAL%'"
        for (table,) in self._database.execute(tables):
            self._database.execute(f"INSERT INTO {table} ({table}) VALUES ('optimize')")

    def _remove(self, condition: str, *parameters: object) -> None:
        listing = f"SELECT kind, asset, location FROM scripts WHERE {condition}"
        for kind, asset, location in self._database.execute(listing, parameters):
            self.of(kind).remove(asset, location)


class WordIndex:
    """The lines of one kind. `scripts` arguments restrict a search to those scripts; None allows all."""

    def __init__(self, database: Database, kind: str) -> None:
        assert kind.isidentifier()
        self._database = database
        self._kind = kind
        self._table = f"words_{kind}"

    @property
    def is_empty(self) -> bool:
        return not self._database.value("SELECT 1 FROM scripts WHERE kind = ? LIMIT 1", [self._kind])

    def put(
        self, asset: int, version: str, lines: Callable[[], Sequence[Line]], location: int = EVERY_LOCATION
    ) -> None:
        """Replace a script, unless it has this `version` already. Only then are its `lines` asked for."""
        if self._script(asset, location)[1] == version:
            return
        self.remove(asset, location)
        new_lines = lines()[: 1 << _LINE_BITS]
        if not new_lines:
            return
        self._database.execute(_TABLE.format(self._table))
        script = self._database.insert("scripts", kind=self._kind, asset=asset, location=location, version=version)
        rows = (
            (script << _LINE_BITS | number, " ".join(terms), line.text, line.start, line.end)
            for number, (line, terms) in enumerate(zip(new_lines, _overlapping_terms(new_lines), strict=True))
        )
        adding = f"INSERT INTO {self._table} (rowid, terms, text, start, end) VALUES (?, ?, ?, ?, ?)"
        self._database.execute_many(adding, rows)

    def remove(self, asset: int, location: int = EVERY_LOCATION) -> None:
        script, _ = self._script(asset, location)
        if script is not None:
            bounds = [script << _LINE_BITS, (script + 1) << _LINE_BITS]
            self._database.execute(f"DELETE FROM {self._table} WHERE rowid >= ? AND rowid < ?", bounds)
            self._database.execute("DELETE FROM scripts WHERE id = ?", [script])

    def scripts(self) -> tuple[Integers, Integers]:
        """The id of every script, and that of its asset."""
        return self._database.integer_pairs("SELECT id AS a, asset AS b FROM scripts WHERE kind = ?", [self._kind])

    def count_scripts(self) -> int:
        return self._database.value("SELECT count(*) FROM scripts WHERE kind = ?", [self._kind])

    def owner(self, script: int) -> Owner | None:
        """None if its file has just left the library."""
        rows = self._database.execute("SELECT asset, location FROM scripts WHERE id = ?", [script])
        return Owner(*rows[0]) if rows else None

    def first_line(self, script: int) -> FoundLine | None:
        return next(self._lines_from(script << _LINE_BITS), None)

    def lines_of(self, asset: int) -> list[FoundLine]:
        """Those of every location of an asset."""
        lines = []
        scripts = "SELECT id FROM scripts WHERE kind = ? AND asset = ?"
        for (script,) in self._database.execute(scripts, [self._kind, asset]):
            reading = f"SELECT start, end, text FROM {self._table} WHERE rowid >= ? AND rowid < ?"
            rows = self._database.execute(reading, [script << _LINE_BITS, (script + 1) << _LINE_BITS])
            lines += [FoundLine(script, *row) for row in rows]
        return lines

    def scripts_with(self, phrase: list[str], scripts: Integers | None = None) -> Integers:
        """The scripts that have these terms in a row, in any English inflection."""
        return np.unique(self._matching(phrase, scripts) >> _LINE_BITS)

    def saying(self, phrase: list[str], scripts: Integers | None) -> Iterator[FoundLine]:
        """Each place where exactly these terms stand in a row."""
        for row in self._matching(phrase[: _OVERLAP + 1], scripts).tolist():
            spanned = _lines_with_phrase(phrase, self._lines_from(row))
            if spanned:
                yield _joined(spanned)

    def mentioning(self, query: str, scripts: Integers | None, min_share: float, count: int) -> Iterator[Mention]:
        """The lines that have most of a query's terms, in any order and inflection."""
        each_term = (self._matching([term], None, _COMMON) for term in content_terms(query)[:_MAX_TERMS])
        found = [rows for rows in each_term if len(rows) < _COMMON]
        sizes = [len(rows) for rows in found]
        if not any(sizes):
            return
        weights = np.array([math.log(2 * _COMMON / (1 + size)) for size in sizes])
        rows, places, term_counts = np.unique(np.concatenate(found), return_inverse=True, return_counts=True)
        shares = np.bincount(places, np.repeat(weights / weights.sum(), sizes))
        # A line is indexed with what follows it, so it counts only if it is the last to have that much.
        repeated = np.append((np.diff(rows) == 1) & (np.diff(shares) > -1e-9), False)
        wanted = (shares >= min_share) & ~repeated
        if scripts is not None:
            wanted &= np.isin(rows >> _LINE_BITS, scripts)
        for at in np.flatnonzero(wanted)[np.argsort(-shares[wanted], kind="stable")][:count]:
            with_terms = int(np.searchsorted(rows, rows[at] + _MAX_MENTION_LINES)) - at
            lines = list(itertools.islice(self._lines_from(int(rows[at])), with_terms))
            if lines:
                yield Mention(_joined(lines), float(shares[at]), int(term_counts[at]))

    def _script(self, asset: int, location: int) -> tuple[int | None, str | None]:
        finding = "SELECT id, version FROM scripts WHERE asset = ? AND location = ? AND kind = ?"
        rows = self._database.execute(finding, [asset, location, self._kind])
        return rows[0] if rows else (None, None)

    def _matching(self, phrase: list[str], scripts: Integers | None, limit: int = -1) -> Integers:
        if self.is_empty:  # and so may have no table
            return np.empty(0, np.int64)
        # Terms hold letters and digits only, so in quotes they are never query syntax.
        finding = f"SELECT rowid AS n FROM {self._table} WHERE {self._table} MATCH ? LIMIT ?"
        rows = self._database.integers(finding, ['"{}"'.format(" ".join(phrase)), limit])
        return rows if scripts is None else rows[np.isin(rows >> _LINE_BITS, scripts)]

    def _lines_from(self, row: int) -> Iterator[FoundLine]:
        """A line and those that follow without a pause."""
        last_end = math.inf
        for number in itertools.count(row):
            found = self._database.execute(f"SELECT start, end, text FROM {self._table} WHERE rowid = ?", [number])
            if not found:
                return
            line = FoundLine(row >> _LINE_BITS, *found[0])
            if line.start - last_end > _PAUSE_SECONDS:
                return
            last_end = line.end
            yield line


def _overlapping_terms(lines: Sequence[Line]) -> list[list[str]]:
    """Each line's own terms, then the first few that follow it. Worked out backwards, so that it takes linear time."""
    indexed = []
    following: list[str] = []
    next_start = math.inf
    for line in reversed(lines):
        if next_start - line.end > _PAUSE_SECONDS:
            following = []
        own = terms_of(line.text)
        indexed.append(own + following + terms_of(line.also) if own else [])
        following = (own + following)[:_OVERLAP]
        next_start = line.start
    return indexed[::-1]


def _lines_with_phrase(phrase: list[str], lines: Iterator[FoundLine]) -> list[FoundLine]:
    """The lines that a phrase spans, if it begins in the first of them."""
    taken = list(itertools.islice(lines, 1))
    terms = [term for line in taken for term in terms_of(line.text)]
    ends = [len(terms)]
    for start in range(ends[0]):
        stop = start + len(phrase)
        while len(terms) < stop and terms[start:] == phrase[: len(terms) - start]:
            line = next(lines, None)
            if line is None:
                break
            taken.append(line)
            terms += terms_of(line.text)
            ends.append(len(terms))
        if terms[start:stop] == phrase:
            return taken[: 1 + sum(end < stop for end in ends)]
    return []


def _joined(lines: list[FoundLine]) -> FoundLine:
    return lines[0]._replace(end=max(line.end for line in lines), text=" ".join(line.text for line in lines))
