"""The terms of every text that was typed. It only grows, so an undo has nothing to do here."""

from collections.abc import Collection

from kinoseek.core.database import Database, number_of
from kinoseek.library.terms import terms_of

SCHEMA = ["CREATE TABLE words (term TEXT, wording INTEGER, PRIMARY KEY (term, wording)) WITHOUT ROWID"]
HAS_WORDING = "wording IN (SELECT value FROM json_each(?))"

# A wording, an asset, a start and an end (None for a whole file), and the text. Plain, as a search may read thousands.
Worded = tuple[int, int, float | None, float | None, str]


class Wordings:
    """A wording is the number that stands for a text."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._added: dict[str, int] = {}

    def add(self, text: str) -> int | None:
        if text and text not in self._added:
            self._added[text] = number_of(text.encode())
            rows = [(term, self._added[text]) for term in set(terms_of(text))]
            self._database.execute_many("INSERT OR IGNORE INTO words VALUES (?, ?)", rows)
        return self._added.get(text)

    def with_any(self, terms: Collection[str]) -> set[int]:
        finding = f"SELECT wording AS n FROM words WHERE term IN ({', '.join('?' * len(terms))})"
        return set(self._database.integers(finding, list(terms)).tolist())
