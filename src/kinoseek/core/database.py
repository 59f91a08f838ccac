"""An SQLite file that threads share, with errors that are written for the user."""

import contextlib
import os
import shlex
import sqlite3
import sys
import threading
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import xxhash

from kinoseek.core import atomic
from kinoseek.core.errors import LibraryError
from kinoseek.core.types import Integers

Row = tuple[Any, ...]

_WAIT_SECONDS = 120
_UNSPILLED_PAGES = 25_000  # a writer locks readers out only once it has changed more than these 100 MB
_DAMAGE_CODES = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


class DamagedError(LibraryError):
    """A database file is not what was written."""

    def __init__(self, path: Path, cause: object) -> None:
        super().__init__(f"{path} is damaged: {cause}. Run `{repair_command(path.parent)}` to salvage the rest.")
        self.path = path
        self.cause = str(cause)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.path, self.cause)


def repair_command(folder: Path) -> str:
    """As it can be pasted into a shell."""
    quoted = f'"{folder}"' if sys.platform == "win32" else shlex.quote(str(folder))
    return f"kinoseek repair --library {quoted}"


def number_of(*names: str | bytes) -> int:
    """A stable number for some names, which SQLite and NumPy can both hold."""
    return xxhash.xxh3_64_intdigest(b" ".join(map(os.fsencode, names))) >> 1


class Database:
    """Uses SQLite's rollback journal, since WAL is unsafe on network shares."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._lock = threading.RLock()
        self._commits = 0
        with self._explained():
            self._connection = sqlite3.connect(
                path, timeout=_WAIT_SECONDS, isolation_level=None, check_same_thread=False
            )
        try:
            self.execute("PRAGMA secure_delete = ON")  # what is forgotten leaves no trace
            self.execute(f"PRAGMA cache_spill = {_UNSPILLED_PAGES}")
        except LibraryError:
            self.close()
            raise

    @classmethod
    def open(cls, path: Path, schema: Sequence[str], version: int) -> "Database":
        """Makes the file if there is none. It appears whole, so an empty file is always a damaged one."""
        if not path.exists():
            try:
                path.parent.mkdir(parents=True, exist_ok=True)
                with atomic.draft_in(path.parent) as draft, contextlib.suppress(FileExistsError):
                    cls.create(draft, schema, version).close()
                    atomic.commit(draft, path, overwrite=False)  # another process may have been first
            except OSError as error:
                raise LibraryError(f"The library at {path.parent} cannot be written: {error.strerror}.") from error
        database = cls(path)
        found = database.version
        if not 0 < found <= version:
            database.close()
        if found == 0:
            raise DamagedError(path, "it is empty")
        if found > version:
            raise LibraryError(f"{path} has format {found}, and this kinoseek reads up to {version}. Upgrade kinoseek.")
        return database

    @classmethod
    def create(cls, path: Path, schema: Sequence[str], version: int) -> "Database":
        database = cls(path)
        database.execute("PRAGMA auto_vacuum = INCREMENTAL")
        with database.transaction():
            for statement in schema:
                database.execute(statement)
            database.execute(f"PRAGMA user_version = {version}")
        return database

    def close(self) -> None:
        self._connection.close()

    @property
    def version(self) -> int:
        return self.execute("PRAGMA user_version")[0][0]

    @property
    def generation(self) -> tuple[int, int]:
        """A value that changes whenever any process commits."""
        return self._commits, self.execute("PRAGMA data_version")[0][0]

    def execute(self, sql: str, parameters: Sequence[object] | dict[str, object] = ()) -> list[Row]:
        try:  # not `_explained`, which costs as much as a simple statement
            with self._lock:
                return self._patiently(sql, parameters).fetchall()
        except sqlite3.DatabaseError:
            with self._explained():
                raise

    def execute_many(self, sql: str, rows: Iterable[Sequence[object]]) -> None:
        with self._lock, self._explained():
            self._connection.executemany(sql, rows)

    def insert(self, table: str, **columns: object) -> int:
        """Returns the new row's id."""
        sql = f"INSERT INTO {table} ({', '.join(columns)}) VALUES ({', '.join('?' * len(columns))})"
        with self._lock, self._explained():
            return self._patiently(sql, list(columns.values())).lastrowid or 0

    def update(self, table: str, row_id: int, **columns: object) -> None:
        changes = ", ".join(f"{name} = ?" for name in columns)
        self.execute(f"UPDATE {table} SET {changes} WHERE id = ?", [*columns.values(), row_id])

    def value(self, sql: str, parameters: Sequence[object] = ()) -> Any:
        """The first column of the first row; None if there is no row."""
        rows = self.execute(sql, parameters)
        return rows[0][0] if rows else None

    def integers(self, sql: str, parameters: Sequence[object] = ()) -> Integers:
        """The column `n` of a query, ten times as fast as through Python's tuples."""
        joined = self.value(f"SELECT group_concat(n) FROM ({sql})", parameters)
        return np.fromstring(joined or "", np.int64, sep=",")

    def integer_pairs(self, sql: str, parameters: Sequence[object] = ()) -> tuple[Integers, Integers]:
        """The columns `a` and `b` of a query. Neither may hold nulls."""
        [joined] = self.execute(f"SELECT group_concat(a), group_concat(b) FROM ({sql})", parameters)
        first, second = (np.fromstring(column or "", np.int64, sep=",") for column in joined)
        return first, second

    @contextlib.contextmanager
    def transaction(self, *, write: bool = True) -> Iterator[None]:
        """All or nothing; or, for reading, one consistent view."""
        with self._lock:
            if self._connection.in_transaction:
                yield
                return
            self.execute("BEGIN IMMEDIATE" if write else "BEGIN")
            try:
                yield
                self.execute("COMMIT")
            finally:
                with self._explained():
                    self._connection.rollback()  # does nothing after a commit
                self._commits += write

    def give_space_back(self) -> None:
        with self._lock, self._explained():
            self._connection.executescript("PRAGMA incremental_vacuum")  # `execute` would free a single page

    @contextlib.contextmanager
    def writers_paused(self) -> Iterator[None]:
        """For reading the whole file. Other connections go on reading, and wait to write however long it takes."""
        from filelock import FileLock

        with contextlib.ExitStack() as held:
            if os.access(self.path, os.W_OK) and os.access(self.path.parent, os.W_OK):
                held.enter_context(FileLock(self._pause_lock))
                held.enter_context(self._lock)
                with self._explained():
                    self._connection.execute("BEGIN IMMEDIATE")
                held.callback(self._connection.rollback)
            yield

    def copy_to(self, target: Path) -> None:
        """Write a consistent copy to a new file."""
        # SQLite cannot copy from the connection that holds the pause.
        with (
            self.writers_paused(),
            contextlib.closing(Database(self.path)) as reader,
            contextlib.closing(Database(target)) as copy,
            copy._explained(),
        ):
            reader._connection.backup(copy._connection)

    def damage(self) -> str | None:
        """What SQLite's own check finds first, if anything. It reads the whole file."""
        try:
            finding = self.value("PRAGMA integrity_check(1)")
        except DamagedError as error:
            return error.cause
        return None if finding == "ok" else finding.splitlines()[-1]

    @property
    def _pause_lock(self) -> Path:
        return self.path.with_suffix(".pause")

    def _patiently(self, sql: str, parameters: Sequence[object] | dict[str, object]) -> sqlite3.Cursor:
        was_paused = False
        while True:
            try:
                return self._connection.execute(sql, parameters)
            except sqlite3.OperationalError as error:
                is_busy = getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_BUSY
                if not is_busy or self._connection.in_transaction:
                    raise
                is_paused = self._is_paused()
                if not is_paused and not was_paused:  # a pause may end just after a wait has run out
                    raise
                was_paused = is_paused

    def _is_paused(self) -> bool:
        from filelock import FileLock, Timeout

        try:
            with FileLock(self._pause_lock, blocking=False):
                return False
        except Timeout:
            return True
        except OSError:
            return False

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_MISUSE) & 0xFF
            if code in _DAMAGE_CODES:
                raise DamagedError(self.path, error) from error
            if not isinstance(error, sqlite3.OperationalError):  # a broken constraint or call is our own bug
                raise
            raise LibraryError(
                f"The library at {self.path.parent} cannot be used: {error}. What was finished before is kept."
            ) from error
