"""The SQLite file of a library: its schema, and stage results keyed by content."""

import contextlib
import dataclasses
import json
import os
import sqlite3
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import xxhash

from kinoseek.core.errors import LibraryError
from kinoseek.core.types import Integers, MediaInfo
from kinoseek.media.identity import Stamp
from kinoseek.pipeline.stage import SUBTITLES_KEY, Result

FILE_NAME = "library.sqlite"
# Step N takes a library from format N to N + 1. A released step is never edited.
_MIGRATIONS = [
    [
        "CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT NOT NULL)",
        # Paths are bytes, as a file name need not be valid text.
        """CREATE TABLE files (
            path BLOB PRIMARY KEY, version TEXT NOT NULL, inode TEXT NOT NULL, fingerprint TEXT, key TEXT,
            state TEXT NOT NULL, reason TEXT, kind TEXT, duration REAL, width INTEGER, height INTEGER
        ) WITHOUT ROWID""",
        "CREATE INDEX files_by_content ON files (fingerprint)",
        "CREATE INDEX files_by_inode ON files (inode)",
        """CREATE TABLE results (
            fingerprint TEXT NOT NULL, key TEXT NOT NULL, info TEXT NOT NULL, data BLOB NOT NULL,
            UNIQUE (fingerprint, key)
        )""",
        "CREATE TABLE stamps (stamp BLOB PRIMARY KEY, fingerprint TEXT NOT NULL) WITHOUT ROWID",
        "CREATE TABLE texts (key BLOB PRIMARY KEY, vector BLOB NOT NULL)",
        "CREATE INDEX stamps_by_content ON stamps (fingerprint)",
    ],
    [
        "ALTER TABLE files ADD COLUMN id INTEGER",  # `number_of` the path
        "ALTER TABLE files ADD COLUMN content INTEGER",  # `number_of` the fingerprint and key
        "ALTER TABLE files ADD COLUMN day TEXT",  # on which it was shot, if it says
        "ALTER TABLE files ADD COLUMN sidecar TEXT",  # the version of the subtitle file that was read
        "ALTER TABLE files ADD COLUMN script INTEGER",  # the high bits of its lines' row numbers
        "UPDATE files SET id = number_of(path), content = iif(key IS NULL, NULL, number_of(fingerprint, key))",
        "CREATE INDEX files_by_id ON files (id)",
        "CREATE INDEX files_by_vectors ON files (content, id)",
        "CREATE INDEX files_by_script ON files (script, id) WHERE script NOT NULL",
        "CREATE TABLE stills (content INTEGER NOT NULL, start REAL NOT NULL, image BLOB NOT NULL)",
        "CREATE INDEX stills_by_time ON stills (content, start)",
        """CREATE VIRTUAL TABLE lines USING fts5 (
            terms, text UNINDEXED, start UNINDEXED, end UNINDEXED, tokenize = 'porter ascii', columnsize = 0
        )""",
    ],
]
FORMAT_VERSION = len(_MIGRATIONS)
_WAIT_SECONDS = 120


def number_of(*names: str | bytes) -> int:
    """A stable number for a path or a result, which SQLite and NumPy can both hold."""
    return xxhash.xxh3_64_intdigest(b" ".join(map(os.fsencode, names))) >> 1


class Store:
    """Shared by threads. Uses SQLite's rollback journal, since WAL is unsafe on network shares."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._lock = threading.RLock()
        self._commits = 0
        with self._explained():
            folder.mkdir(parents=True, exist_ok=True)
            self._db = sqlite3.connect(
                folder / FILE_NAME, timeout=_WAIT_SECONDS, isolation_level=None, check_same_thread=False
            )
        self.execute("PRAGMA secure_delete = ON")  # what is forgotten leaves no trace
        if self._format() != FORMAT_VERSION:
            self._migrate()

    def close(self) -> None:
        self._db.close()

    def execute(self, sql: str, parameters: Sequence[Any] = ()) -> list[Any]:
        with self._lock, self._explained():
            return self._db.execute(sql, parameters).fetchall()

    def numbers(self, column: str, rest: str, parameters: Sequence[Any] = ()) -> Integers:
        """`SELECT column rest`, ten times as fast as through Python's tuples."""
        [(joined,)] = self.execute(f"SELECT group_concat(n) FROM (SELECT {column} AS n {rest})", parameters)
        return np.fromstring(joined or "", np.int64, sep=",")

    @contextlib.contextmanager
    def transaction(self, *, write: bool = True) -> Iterator[None]:
        """All or nothing; or, for reading, one consistent view."""
        with self._lock, self._explained():
            if self._db.in_transaction:
                yield
                return
            self._db.execute("BEGIN IMMEDIATE" if write else "BEGIN")
            with self._db:
                yield
            self._commits += write

    @property
    def generation(self) -> tuple[int, int]:
        """Changes whenever any process commits."""
        return self._commits, self.execute("PRAGMA data_version")[0][0]

    def result(self, fingerprint: str, key: str) -> Result | None:
        rows = self.execute("SELECT info, data FROM results WHERE fingerprint = ? AND key = ?", (fingerprint, key))
        return Result(MediaInfo(**json.loads(rows[0][0])), rows[0][1]) if rows else None

    def put_result(self, fingerprint: str, key: str, result: Result) -> None:
        info = json.dumps(dataclasses.asdict(result.info))
        with self.transaction():
            self.drop_result(fingerprint, key)
            for name, data in ((key, result.data), (SUBTITLES_KEY, result.extras.subtitles)):
                if data is not None:
                    self.execute("REPLACE INTO results VALUES (?, ?, ?, ?)", (fingerprint, name, info, data))
            for still in result.extras.stills:
                self.execute("INSERT INTO stills VALUES (?, ?, ?)", (number_of(fingerprint, key), *still))

    def drop_result(self, fingerprint: str, key: str) -> None:
        self.execute("DELETE FROM results WHERE fingerprint = ? AND key = ?", (fingerprint, key))
        self.execute("DELETE FROM stills WHERE content = ?", (number_of(fingerprint, key),))

    def known_fingerprint(self, path: Path, stamp: Stamp) -> str | None:
        """Spares reading a file again, also after its folder has moved."""
        rows = self.execute("SELECT fingerprint FROM stamps WHERE stamp = ?", (_stamp_key(path, stamp),))
        return rows[0][0] if rows else None

    def put_fingerprint(self, path: Path, stamp: Stamp, fingerprint: str) -> None:
        self.execute("REPLACE INTO stamps VALUES (?, ?)", (_stamp_key(path, stamp), fingerprint))

    def _format(self) -> int:
        version: int = self.execute("PRAGMA user_version")[0][0]
        if version > FORMAT_VERSION:
            raise LibraryError(
                f"The library at {self.folder} has format {version}, and this kinoseek reads up to "
                f"{FORMAT_VERSION}. Upgrade kinoseek."
            )
        return version

    def _migrate(self) -> None:
        self._db.create_function("number_of", -1, number_of)
        with self.transaction():
            for statements in _MIGRATIONS[self._format() :]:
                for statement in statements:
                    self.execute(statement)
            self.execute(f"PRAGMA user_version = {FORMAT_VERSION}")

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.DatabaseError, OSError) as error:
            raise LibraryError(
                f"The library at {self.folder} cannot be used: {error}. What was finished before is kept."
            ) from error


def _stamp_key(path: Path, stamp: Stamp) -> bytes:
    return os.fsencode(f"{stamp.version}:{stamp.inode}:{path.name}")
