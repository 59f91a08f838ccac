"""Locations: where each asset lies, as a volume and a path on it, and the companions that lie with it."""

import os
from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from kinoseek.core.database import Database, Row
from kinoseek.core.types import Integers

SCHEMA = [
    # Paths are bytes, as a file name need not be valid text.
    """CREATE TABLE locations (
        id INTEGER PRIMARY KEY AUTOINCREMENT, volume INTEGER NOT NULL, path BLOB NOT NULL, asset INTEGER,
        state TEXT NOT NULL, reason TEXT, version TEXT NOT NULL, inode TEXT NOT NULL, root INTEGER NOT NULL,
        fingerprint TEXT, source BLOB, companions INTEGER, UNIQUE (volume, path)
    )""",
    "CREATE INDEX locations_by_asset ON locations (asset)",
    "CREATE INDEX locations_by_version ON locations (version)",
    "CREATE INDEX locations_by_inode ON locations (inode)",
    "CREATE INDEX locations_with_problems ON locations (state) WHERE state != 'indexed'",
    """CREATE TABLE companions (
        location INTEGER NOT NULL, path BLOB NOT NULL, role TEXT NOT NULL, version TEXT NOT NULL,
        PRIMARY KEY (location, path)
    ) WITHOUT ROWID""",
    "CREATE INDEX companions_by_version ON companions (version)",
]
_COLUMNS = "id, volume, path, asset, state, reason, version, inode, root, fingerprint, source"
_AT_OR_UNDER = "volume = ? AND path >= ? AND path < ? AND (path = ? OR path >= ?)"

StoredState = Literal["indexed", "partial", "skipped", "failed"]


class Location(NamedTuple):
    """One file on a volume. `path` and `source` are relative to the volume's root, with `/` between folders."""

    id: int
    volume: int
    path: str
    asset: int | None  # None if the file was skipped or failed
    state: StoredState
    reason: str | None
    version: str  # "size:mtime:ctime" when it was last seen
    inode: str
    root: int  # the `number_of` where its volume was mounted then
    fingerprint: str | None
    source: str | None  # what is opened in place of `path`: the pattern of a frame sequence


class StoredCompanion(NamedTuple):
    """A file that belongs to a location: its proxy, RAW twin or subtitles, or a Live Photo's movie."""

    location: int
    path: str  # on the same volume
    role: str
    version: str


class Sighting(NamedTuple):
    """The little of a location that tells whether its file has changed."""

    id: int
    asset: int | None
    version: str
    inode: str
    root: int
    companions: int | None  # stands for their names and versions; None until they have been read


class Subfolder(NamedTuple):
    name: str
    files: int  # at any depth
    has_subfolders: bool


class Locations:
    def __init__(self, database: Database) -> None:
        self._database = database

    def get(self, location_id: int) -> Location | None:
        return next(iter(self._select("WHERE id = ?", location_id)), None)

    def at(self, volume: int, path: str) -> Location | None:
        return next(iter(self._select("WHERE volume = ? AND path = ?", volume, os.fsencode(path))), None)

    def all(self) -> list[Location]:
        return self._select("ORDER BY volume, path")

    def of_asset(self, asset: int) -> list[Location]:
        return self._select("WHERE asset = ? ORDER BY volume, path", asset)

    def under(self, volume: int, path: str, limit: int = -1) -> list[Location]:
        """At or below a path. The empty path is the whole volume."""
        return self._select(f"WHERE {_AT_OR_UNDER} ORDER BY path LIMIT ?", *_bounds(volume, path), limit)

    def ids_under(self, volume: int, path: str) -> tuple[Integers, Integers]:
        """The ids of the searchable locations at or below a path, and those of their assets."""
        listing = f"SELECT id AS a, asset AS b FROM locations WHERE {_AT_OR_UNDER} AND asset NOT NULL"
        return self._database.integer_pairs(listing, _bounds(volume, path))

    def ids_in(self, volume: int, path: str, *, recursive: bool, by_name: bool) -> tuple[Integers, Integers]:
        """As `ids_under`, in the order of their paths; `by_name`, without regard to case."""
        depth = "" if recursive else f"AND NOT instr(substr(path, {_name_offset(path)}), x'2f')"
        order = "CAST(path AS TEXT) COLLATE NOCASE" if by_name else "path"
        listing = f"SELECT id AS a, asset AS b FROM locations WHERE {_AT_OR_UNDER} {depth} AND asset NOT NULL"
        return self._database.integer_pairs(f"{listing} ORDER BY {order}", _bounds(volume, path))

    def subfolders(self, volume: int, path: str, limit: int = -1) -> list[Subfolder]:
        """Those directly in a folder that hold anything searchable."""
        rest = f"substr(path, {_name_offset(path)})"
        nested = f"""SELECT {rest} AS rest, instr({rest}, x'2f') AS slash FROM locations
            WHERE {_AT_OR_UNDER} AND slash AND asset NOT NULL LIMIT ?"""
        grouping = f"""SELECT substr(rest, 1, slash - 1), count(*), max(instr(substr(rest, slash + 1), x'2f'))
            FROM ({nested}) GROUP BY 1"""
        rows = self._database.execute(grouping, [*_bounds(volume, path), limit])
        return [Subfolder(os.fsdecode(name), count, bool(deeper)) for name, count, deeper in rows]

    def with_inode(self, inode: str) -> list[Location]:
        return self._select("WHERE inode = ?", inode)

    def with_version(self, version: str) -> list[Location]:
        return self._select("WHERE version = ?", version)

    def with_size(self, size: int, limit: int) -> list[Location]:
        return self._select("WHERE version > ? AND version < ? LIMIT ?", f"{size}:", f"{size};", limit)

    def with_problems(self, limit: int) -> list[Location]:
        return self._select("WHERE state != 'indexed' AND state != 'skipped' LIMIT ?", limit)

    def not_whole(self) -> list[Location]:
        """Those that failed or were read in part, and then those that were skipped."""
        return self._select("WHERE state != 'indexed' ORDER BY state = 'skipped', +volume, +path")

    def ends_of(self, volume: int, count: int) -> list[Location]:
        """A volume's first and last few, which are quick to find."""
        first = self._select("WHERE volume = ? ORDER BY path LIMIT ?", volume, count)
        last = self._select("WHERE volume = ? ORDER BY path DESC LIMIT ?", volume, count)
        return list(dict.fromkeys(first + last))

    def sighting(self, volume: int, path: str) -> Sighting | None:
        listing = "SELECT id, asset, version, inode, root, companions FROM locations WHERE volume = ? AND path = ?"
        return next(map(Sighting._make, self._database.execute(listing, [volume, os.fsencode(path)])), None)

    def settled(self, volume: int, root: int) -> tuple[list[str], list[str], list[int]]:
        """Of each searchable location last seen at this root: its path, "version inode companions", and its asset."""
        # Each column comes as one value, as a row costs ten times as much. The plus has the table read in its order.
        columns = "group_concat(version || ' ' || inode || ' ' || companions), group_concat(asset)"
        listing = f"""SELECT CAST(group_concat(path, '//') AS BLOB), {columns} FROM locations
            WHERE +volume = ? AND root = ? AND +asset NOT NULL AND companions NOT NULL"""
        [(paths, stamps, assets)] = self._database.execute(listing, [volume, root])
        if paths is None:
            return [], [], []
        return os.fsdecode(paths).split("//"), stamps.split(","), np.fromstring(assets, np.int64, sep=",").tolist()

    def asset_ids(self) -> Integers:
        """The assets that lie somewhere, in rising order."""
        ids = self._database.integers("SELECT asset AS n FROM locations WHERE asset NOT NULL ORDER BY asset")
        return ids[np.diff(ids, prepend=-1) != 0]

    def asset_ids_by_path(self) -> Integers:
        return self._database.integers("SELECT asset AS n FROM locations WHERE asset NOT NULL ORDER BY volume, path")

    @property
    def has_any_asset(self) -> bool:
        return self._database.value("SELECT 1 FROM locations WHERE asset NOT NULL LIMIT 1") is not None

    def count_searchable(self, volume: int | None = None) -> int:
        if volume is None:
            return self._database.value("SELECT count(asset) FROM locations")
        return self._database.value("SELECT count(asset) FROM locations WHERE volume = ?", [volume])

    def count_problems(self) -> int:
        return self._database.value("SELECT count(*) FROM locations WHERE state != 'indexed' AND state != 'skipped'")

    def add(self, location: Location) -> Location:
        """Takes all but the id, and returns the location with its own."""
        columns = location._asdict()
        del columns["id"]
        columns["path"] = os.fsencode(location.path)
        columns["source"] = location.source and os.fsencode(location.source)
        columns["reason"] = location.reason and location.reason.encode("utf-8", "replace").decode()
        return location._replace(id=self._database.insert("locations", **columns))

    def restamp(self, location_id: int, version: str, inode: str, root: int) -> None:
        self._database.update("locations", location_id, version=version, inode=inode, root=root)

    def set_state(self, location_id: int, state: StoredState, reason: str | None) -> None:
        self._database.update("locations", location_id, state=state, reason=reason)

    def remove(self, location_id: int) -> None:
        self._database.execute("DELETE FROM locations WHERE id = ?", [location_id])
        self._database.execute("DELETE FROM companions WHERE location = ?", [location_id])

    def companions(self, location_id: int) -> list[StoredCompanion]:
        return self._companions("WHERE location = ?", location_id)

    def all_companions(self) -> list[StoredCompanion]:
        return self._companions("")

    def companions_with_version(self, version: str) -> list[StoredCompanion]:
        return self._companions("WHERE version = ?", version)

    def set_companions(self, location_id: int, companions: Sequence[StoredCompanion], signature: int | None) -> None:
        self._database.execute("DELETE FROM companions WHERE location = ?", [location_id])
        rows = [(location_id, os.fsencode(own.path), own.role, own.version) for own in companions]
        self._database.execute_many("REPLACE INTO companions VALUES (?, ?, ?, ?)", rows)
        self._database.update("locations", location_id, companions=signature)

    def _companions(self, condition: str, *parameters: object) -> list[StoredCompanion]:
        rows = self._database.execute(f"SELECT location, path, role, version FROM companions {condition}", parameters)
        return [StoredCompanion(location, os.fsdecode(path), role, version) for location, path, role, version in rows]

    def _select(self, condition: str, *parameters: object) -> list[Location]:
        rows = self._database.execute(f"SELECT {_COLUMNS} FROM locations {condition}", parameters)
        return [_location_of(row) for row in rows]


def _location_of(row: Row) -> Location:
    location_id, volume, path, *facts, source = row
    return Location._make([location_id, volume, os.fsdecode(path), *facts, source and os.fsdecode(source)])


def _name_offset(folder: str) -> int:
    """Where, counting bytes from 1, the paths in a folder go on after it."""
    return len(os.fsencode(folder)) + 2 if folder else 1


def _bounds(volume: int, path: str) -> list[object]:
    """Values for `_AT_OR_UNDER`: a range for the index to scan, then what tells `a/b` from `a.b` within it."""
    if not path:
        return [volume, b"", b"\xff" * 256, b"", b""]
    name = os.fsencode(path)
    return [volume, name, name + b"0", name, name + b"/"]  # "0" follows "/"
