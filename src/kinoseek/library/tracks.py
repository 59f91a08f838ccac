"""Tracks: what the signals have made of each asset."""

from collections.abc import Callable
from typing import NamedTuple

from kinoseek.core.database import Database, number_of
from kinoseek.core.types import Integers

SCHEMA = [
    # A method has a second row for its tracks that hold nothing, so that the indexes alone tell those apart.
    """CREATE TABLE methods (
        id INTEGER PRIMARY KEY, kind TEXT NOT NULL, name TEXT NOT NULL, is_empty INTEGER NOT NULL,
        UNIQUE (kind, name, is_empty)
    )""",
    """CREATE TABLE tracks (
        id INTEGER PRIMARY KEY, asset INTEGER NOT NULL, location INTEGER NOT NULL, method INTEGER NOT NULL,
        data BLOB NOT NULL
    )""",
    "CREATE INDEX tracks_by_method ON tracks (method, asset)",
    "CREATE INDEX tracks_by_asset ON tracks (asset, location, method)",
]
EVERY_LOCATION = 0
_OF_KIND = "method IN (SELECT id FROM methods WHERE kind = ?)"


class StoredTrack(NamedTuple):
    id: int  # changes with the data, so it can key whatever is derived from that
    method: str
    data: bytes


class Tracks:
    """An asset has at most one track of a kind. One that comes from a sidecar belongs to a single location.

    A kind is its signal's name, or that and a dot and more. An empty track records that there was nothing to find.
    """

    def __init__(self, database: Database) -> None:
        self._database = database

    def get(self, asset: int, kind: str, location: int = EVERY_LOCATION) -> StoredTrack | None:
        reading = """SELECT tracks.id, methods.name, data FROM tracks INDEXED BY tracks_by_asset
            JOIN methods ON methods.id = method WHERE asset = ? AND location = ? AND kind = ?"""
        rows = self._database.execute(reading, [asset, location, kind])
        return StoredTrack(*rows[0]) if rows else None

    def made_by(self, asset: int, method: str) -> bytes | None:
        reading = """SELECT data FROM tracks INDEXED BY tracks_by_asset
            JOIN methods ON methods.id = method WHERE asset = ? AND name = ?"""
        return self._database.value(reading, [asset, method])

    def data(self, track_id: int) -> bytes | None:
        return self._database.value("SELECT data FROM tracks WHERE id = ?", [track_id])

    def kinds(self) -> list[str]:
        return [kind for (kind,) in self._database.execute("SELECT DISTINCT kind FROM methods ORDER BY kind")]

    def ids(self, kind: str) -> tuple[Integers, Integers]:
        """The id of every track of a kind that holds anything, and that of its asset."""
        filled = "method IN (SELECT id FROM methods WHERE kind = ? AND NOT is_empty)"
        return self._database.integer_pairs(f"SELECT id AS a, asset AS b FROM tracks WHERE {filled}", [kind])

    def assets_with(self, kind: str, accepts: Callable[[str], bool] = lambda method: True) -> Integers:
        """The assets that have a track of a kind, made by a method that `accepts` passes."""
        methods = self._database.execute("SELECT id, name FROM methods WHERE kind = ?", [kind])
        accepted = [method_id for method_id, name in methods if accepts(name)]
        marks = ", ".join("?" * len(accepted))
        return self._database.integers(f"SELECT asset AS n FROM tracks WHERE method IN ({marks})", accepted)

    def put(
        self, asset: int, kind: str, method: str, data: bytes, location: int = EVERY_LOCATION, *, id: int | None = None
    ) -> None:
        """Replaces the track of that kind."""
        self.remove(asset, kind, location)
        key = [kind, method, not data]
        method_id = self._database.value("SELECT id FROM methods WHERE kind = ? AND name = ? AND is_empty = ?", key)
        if method_id is None:
            method_id = self._database.insert("methods", kind=kind, name=method, is_empty=not data)
        track_id = number_of(f"{asset} {location} {kind} {method}", data) if id is None else id
        self._database.insert("tracks", id=track_id, asset=asset, location=location, method=method_id, data=data)

    def remove(self, asset: int, kind: str, location: int = EVERY_LOCATION) -> None:
        removing = f"DELETE FROM tracks INDEXED BY tracks_by_asset WHERE asset = ? AND location = ? AND {_OF_KIND}"
        self._database.execute(removing, [asset, location, kind])

    def remove_location(self, asset: int, location: int) -> None:
        self._database.execute("DELETE FROM tracks WHERE asset = ? AND location = ?", [asset, location])

    def remove_asset(self, asset: int) -> None:
        self._database.execute("DELETE FROM tracks WHERE asset = ?", [asset])
