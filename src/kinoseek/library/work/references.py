"""The footage that people's work refers to, with all that is needed to know it again in any catalogue."""

import os
from typing import NamedTuple

from kinoseek.core.database import Database
from kinoseek.core.types import Integers, Kind

SCHEMA = [
    """CREATE TABLE footage (
        id INTEGER PRIMARY KEY, asset INTEGER NOT NULL, location INTEGER NOT NULL, fingerprint TEXT, sample TEXT,
        size INTEGER NOT NULL, path BLOB NOT NULL, kind TEXT NOT NULL, duration REAL NOT NULL
    )""",
    "CREATE INDEX footage_by_asset ON footage (asset)",
]
NOWHERE = 0


class Reference(NamedTuple):
    """An asset as it was last seen."""

    asset: int
    location: int  # `NOWHERE` if the library had no file of it
    fingerprint: str | None  # None if it had had only a coarse look
    sample: str | None
    size: int
    path: str  # absolute
    kind: Kind
    duration: float


class References:
    """Several rows may come to stand for one asset, as when a coarse asset turns out to be a known one."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def get(self, row: int) -> Reference:
        [columns] = self._database.execute(f"SELECT {', '.join(Reference._fields)} FROM footage WHERE id = ?", [row])
        reference = Reference._make(columns)
        return reference._replace(path=os.fsdecode(reference.path))

    def find(self, asset: int) -> int | None:
        return self._database.value("SELECT id FROM footage WHERE asset = ?", [asset])

    def row_for(self, reference: Reference) -> int:
        """Adds one if need be."""
        return self.find(reference.asset) or self._database.insert("footage", **_columns_of(reference))

    def set(self, row: int, reference: Reference) -> None:
        self._database.update("footage", row, **_columns_of(reference))

    def links(self) -> tuple[Integers, Integers, Integers]:
        """Each row's id, asset and location. Where the fingerprint is still to come, the location is `NOWHERE`."""
        rows, assets = self._database.integer_pairs("SELECT id AS a, asset AS b FROM footage ORDER BY id")
        located = f"SELECT CASE WHEN fingerprint IS NULL THEN {NOWHERE} ELSE location END AS n FROM footage ORDER BY id"
        return rows, assets, self._database.integers(located)


def _columns_of(reference: Reference) -> dict[str, object]:
    return reference._asdict() | {"path": os.fsencode(reference.path)}
