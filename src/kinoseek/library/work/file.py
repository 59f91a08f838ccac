"""The SQLite file of people's work, which backs itself up and restores itself."""

import contextlib
import datetime
import logging
import secrets
import shutil
import threading
from collections.abc import Iterator
from pathlib import Path

from kinoseek.core import atomic
from kinoseek.core.database import DamagedError, Database
from kinoseek.core.errors import LibraryError
from kinoseek.library.work import changes, entries, projects, references, searches, wordings
from kinoseek.library.work.backups import add_backup, backups_in, copy_database, damage_in
from kinoseek.library.work.errors import RestoredError

log = logging.getLogger(__name__)

FILE_NAME = "work.sqlite"
FORMAT_VERSION = 1
SCHEMA = [line for owner in (changes, references, wordings, projects, entries, searches) for line in owner.SCHEMA]
_BACKUP_DELAY_SECONDS = 2.0  # so a burst of changes makes one copy, and none of them waits for it
_LOCK_WAIT_SECONDS = 120


class WorkTables:
    """The tables, for the length of one transaction."""

    def __init__(self, database: Database) -> None:
        self.changes = changes.ChangeTable(database)
        self.references = references.References(database)
        self.wordings = wordings.Wordings(database)
        self.projects = projects.ProjectTable(database, self.changes)
        self.selects = projects.SelectTable(database, self.changes, self.wordings)
        self.entries = entries.EntryTable(database, self.changes, self.wordings)
        self.searches = searches.SearchTable(database, self.changes)


class WorkFile:
    """Threads and processes may share it, and it needs no lock of the catalogue's.

    The file is open only during a transaction, so that any process can put a backup in its place.
    """

    def __init__(self, folder: Path, *, check_first: bool = True) -> None:
        """With `check_first`, damage anywhere in the file is mended before its first use."""
        self.path = folder / FILE_NAME
        self._needs_check = check_first
        self._lock = threading.Lock()
        self._timer: threading.Timer | None = None

    @property
    def exists(self) -> bool:
        return self.path.exists() or bool(backups_in(self.path.parent))

    def close(self) -> None:
        """Make now the backup that is due."""
        with self._lock:
            timer = self._timer
            self._timer = None
        if timer:
            timer.cancel()
            self._back_up()

    @contextlib.contextmanager
    def reading(self) -> Iterator[WorkTables]:
        """Makes no file."""
        database = self._open() if self.exists else Database.create(Path(":memory:"), SCHEMA, FORMAT_VERSION)
        with self._transaction(database, write=False) as tables:
            yield tables

    @contextlib.contextmanager
    def writing(self) -> Iterator[WorkTables]:
        with self._transaction(self._open(), write=True) as tables:
            yield tables
        with self._lock:
            if self._timer is None:
                self._timer = threading.Timer(_BACKUP_DELAY_SECONDS, self.close)
                self._timer.daemon = False  # a script that ends at once still gets its backup
                self._timer.start()

    def copy_to(self, target: Path) -> bool:
        """A checked and consistent copy. Returns False if there is no work to copy."""
        if not self.exists:
            return False
        self._restore()
        copy_database(self.path, target)
        return True

    def damage(self) -> str | None:
        """What is wrong with the file, if anything. It changes nothing."""
        if self.path.exists():
            return damage_in(self.path)
        return "it is gone" if backups_in(self.path.parent) else None

    def repair(self) -> str | None:
        """Restore a damaged file, or set it aside if it has no sound backup. Returns what was done, if anything."""
        try:
            return self._restore()
        except DamagedError:
            with self._file_lock():
                aside = self._set_aside()
                for backup in backups_in(self.path.parent):
                    atomic.move(backup, backup.with_suffix(".damaged"))
        kept = f" The damaged file is kept as {aside.name}." if aside else ""
        return f"{FILE_NAME} was damaged and had no sound backup, so projects and notes begin anew.{kept}"

    def _open(self) -> Database:
        if self._needs_check or not self.path.exists():
            self._restore()
            self._needs_check = False
        try:
            return Database.open(self.path, SCHEMA, FORMAT_VERSION)
        except DamagedError:
            self._restore()
            return Database.open(self.path, SCHEMA, FORMAT_VERSION)

    @contextlib.contextmanager
    def _transaction(self, database: Database, *, write: bool) -> Iterator[WorkTables]:
        try:
            with contextlib.closing(database), database.transaction(write=write):
                yield WorkTables(database)
        except DamagedError as error:
            restored = self._restore()
            if restored is None:  # it is the catalogue that is damaged
                raise
            raise RestoredError(f"{restored} Try again.") from error

    def _restore(self) -> str | None:
        """From the latest sound backup, if the file is damaged. Raises `DamagedError` if there is none."""
        if not self.damage():
            return None
        with self._file_lock():
            damage = self.damage()
            if not damage:  # another process was first
                return None
            backup = next((path for path in backups_in(self.path.parent) if not damage_in(path)), None)
            if backup is None:
                raise DamagedError(self.path, f"{damage}, and it has no sound backup")
            with atomic.writing(self.path) as draft:
                shutil.copyfile(backup, draft)
                self._set_aside()
            made = datetime.datetime.fromtimestamp(backup.stat().st_mtime)
        message = f"{self.path} was damaged ({damage}). Projects and notes are restored as of {made:%Y-%m-%d %H:%M:%S}."
        log.warning("%s", message)
        return message

    def _set_aside(self) -> Path | None:
        aside = self.path.with_name(f"work-{datetime.date.today()}-{secrets.token_hex(2)}.damaged")
        for suffix in ("", "-journal"):  # a journal that stayed would be rolled into the backup
            with contextlib.suppress(FileNotFoundError):
                atomic.move(Path(f"{self.path}{suffix}"), Path(f"{aside}{suffix}"))
        return aside if aside.exists() else None

    def _back_up(self) -> None:
        if not self.path.exists():
            return
        try:
            with self._file_lock():
                add_backup(self.path)
        except (LibraryError, OSError) as error:
            self._needs_check = True
            log.warning("Projects and notes could not be backed up: %s", error)

    def _file_lock(self) -> contextlib.AbstractContextManager[object]:
        from filelock import FileLock

        return FileLock(self.path.with_suffix(".lock"), timeout=_LOCK_WAIT_SECONDS)
