"""The word index: lines of text on assets' timelines, in a full-text table for each kind. Rebuildable from tracks."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from kinoseek.core.database import Database
from kinoseek.core.types import Integers
from kinoseek.library.line_table import LINE_BITS, FoundLine, Line, LineTable
from kinoseek.library.mentions import Mention, WeighedTerm, mentions, weighed
from kinoseek.library.phrases import Occurrence, PhraseSearch
from kinoseek.library.tracks import EVERY_LOCATION
from kinoseek.library.vocabulary import Vocabulary

__all__ = ["SCHEMA", "FoundLine", "Line", "Owner", "WordIndex", "Words"]

SCHEMA = [
    # A script is the lines of one kind on one asset, or on one location of it.
    """CREATE TABLE scripts (
        id INTEGER PRIMARY KEY AUTOINCREMENT, kind TEXT NOT NULL, asset INTEGER NOT NULL, location INTEGER NOT NULL,
        version TEXT NOT NULL, UNIQUE (asset, location, kind)
    )""",
    "CREATE INDEX scripts_by_kind ON scripts (kind, asset)",
]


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
        """Leave no trace of the lines that were removed."""
        tables = "SELECT name FROM sqlite_master WHERE name GLOB 'words_*' AND sql LIKE 'CREATE VIRTUAL%'"
        for (table,) in self._database.execute(tables):
            LineTable(self._database, table.removeprefix("words_")).erase_removed()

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
        self._table = LineTable(database, kind)
        self._vocabulary = Vocabulary(database, kind)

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
        new_lines = lines()[: 1 << LINE_BITS]
        if not new_lines:
            return
        self._table.create()
        self._vocabulary.create()
        script = self._database.insert("scripts", kind=self._kind, asset=asset, location=location, version=version)
        self._vocabulary.add(self._table.add(script, new_lines))

    def remove(self, asset: int, location: int = EVERY_LOCATION) -> None:
        script, _ = self._script(asset, location)
        if script is not None:
            self._vocabulary.remove(row.terms for row in self._table.rows_of(script))
            self._table.remove(script)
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

    def scripts_of(self, asset: int) -> Integers:
        """Those of every location of an asset."""
        return self._database.integers("SELECT id AS n FROM scripts WHERE kind = ? AND asset = ?", [self._kind, asset])

    def first_line(self, script: int) -> FoundLine | None:
        rows = self._table.rows([script << LINE_BITS])
        return rows[0].line if rows else None

    def lines_of(self, asset: int) -> list[FoundLine]:
        return [row.line for script in self.scripts_of(asset).tolist() for row in self._table.rows_of(script)]

    def scripts_with(self, phrase: list[str], scripts: Integers | None = None) -> Integers:
        """The scripts that have these terms in a row, in any inflection or spelling."""
        if not phrase or self.is_empty:  # and so may have no tables
            return np.empty(0, np.int64)
        return PhraseSearch(self._table, self._vocabulary, phrase, misread=False).scripts(scripts)

    def saying(
        self, phrase: list[str], scripts: Integers | None, *, misread: bool = False, quick: bool = False
    ) -> Iterator[Occurrence]:
        """Each place where these terms stand in a row: first exactly, then in another inflection or spelling.

        With `misread`, also with a wrong letter. A `quick` search leaves out the inexact places of several words.
        """
        if phrase and not self.is_empty:
            search = PhraseSearch(self._table, self._vocabulary, phrase, misread=misread)
            yield from search.occurrences(scripts, quick=quick)

    def weigh(self, terms: list[str], *, misread: bool = False) -> list[WeighedTerm]:
        """How much it would say of a line that it has each term. The index must not be empty."""
        return weighed(self._vocabulary, terms, misread=misread)

    def mentioning(
        self, terms: list[WeighedTerm], scripts: Integers | None, min_share: float, count: int
    ) -> Iterator[Mention]:
        """The lines that have most of some terms, in any order and form. About `count` are read at a time."""
        return mentions(self._table, terms, scripts, min_share, count)

    def _script(self, asset: int, location: int) -> tuple[int | None, str | None]:
        finding = "SELECT id, version FROM scripts WHERE asset = ? AND location = ? AND kind = ?"
        rows = self._database.execute(finding, [asset, location, self._kind])
        return rows[0] if rows else (None, None)
