"""Volumes: the drives and top folders that footage lies on, and the folders on them that were indexed."""

import json
import os
from typing import NamedTuple

from kinoseek.core.database import Database

SCHEMA = [
    "CREATE TABLE volumes (id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT NOT NULL, roots TEXT NOT NULL)",
    """CREATE TABLE folders (
        volume INTEGER NOT NULL, path BLOB NOT NULL, signals TEXT NOT NULL, PRIMARY KEY (volume, path)
    ) WITHOUT ROWID""",
]


class Root(NamedTuple):
    """A place where a volume has been mounted."""

    path: str
    inode: int | None  # of the folder; None for a mount point, whose number says nothing of the drive in it


class Volume(NamedTuple):
    """A folder that comes and goes as a whole: a drive, a share, or a top folder that was indexed."""

    id: int
    name: str
    roots: tuple[Root, ...]  # the latest first


class IndexedFolder(NamedTuple):
    """A path that the user gave to `index`."""

    volume: int
    path: str  # relative to the volume's root
    signals: frozenset[str]  # the optional ones that were asked for there


class Volumes:
    def __init__(self, database: Database) -> None:
        self._database = database

    def all(self) -> list[Volume]:
        return [_volume_of(*row) for row in self._database.execute("SELECT id, name, roots FROM volumes")]

    def get(self, volume: int) -> Volume:
        [row] = self._database.execute("SELECT id, name, roots FROM volumes WHERE id = ?", [volume])
        return _volume_of(*row)

    def add(self, name: str, root: Root) -> Volume:
        return Volume(self._database.insert("volumes", name=name, roots=json.dumps([root])), name, (root,))

    def set_roots(self, volume: int, roots: tuple[Root, ...]) -> None:
        self._database.update("volumes", volume, roots=json.dumps(roots))

    def rename(self, volume: int, name: str) -> None:
        self._database.update("volumes", volume, name=name)

    def remove(self, volume: int) -> None:
        self._database.execute("DELETE FROM volumes WHERE id = ?", [volume])
        self._database.execute("DELETE FROM folders WHERE volume = ?", [volume])

    def folders(self) -> list[IndexedFolder]:
        rows = self._database.execute("SELECT volume, path, signals FROM folders")
        return [IndexedFolder(volume, os.fsdecode(path), frozenset(names.split())) for volume, path, names in rows]

    def put_folder(self, folder: IndexedFolder) -> None:
        row = [folder.volume, os.fsencode(folder.path), " ".join(sorted(folder.signals))]
        self._database.execute("REPLACE INTO folders VALUES (?, ?, ?)", row)

    def remove_folder(self, folder: IndexedFolder) -> None:
        key = [folder.volume, os.fsencode(folder.path)]
        self._database.execute("DELETE FROM folders WHERE volume = ? AND path = ?", key)


def _volume_of(volume_id: int, name: str, roots: str) -> Volume:
    return Volume(volume_id, name, tuple(Root(*root) for root in json.loads(roots)))
