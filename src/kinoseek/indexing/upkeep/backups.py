"""Copy a library that may be in use to a folder, which then opens as a library."""

import contextlib
import json
import os
import secrets
from dataclasses import dataclass
from pathlib import Path

from kinoseek.core import atomic
from kinoseek.core.database import DamagedError, Database
from kinoseek.core.errors import LibraryError
from kinoseek.indexing.upkeep.checking import catalogue_damage
from kinoseek.library.catalogue import FILE_NAME, FORMAT_VERSION, SCHEMA, only_writer
from kinoseek.library.work.file import WorkFile

_MARK = "backup.json"  # in a backup: whose it is
_NOTE = "backups.json"  # in a library: what it is called in its backups, and where the latest lies
_LITTER = {".DS_Store", "Thumbs.db", "desktop.ini", "lost+found"}


@dataclass(frozen=True)
class BackupReport:
    """Where a backup lies, and what it holds."""

    path: Path
    bytes: int
    has_work: bool  # projects, tags or notes


def back_up(folder: Path, destination: Path) -> BackupReport:
    """Each file takes the place of the earlier backup's only when it is whole and has passed the check."""
    work = WorkFile(folder)
    name = _name_of(folder)
    _claim(destination, name, folder)
    with only_writer(destination):
        atomic.delete_drafts(destination)
        with atomic.draft_in(destination) as drafts:
            drafts.mkdir()
            _copy_catalogue(folder / FILE_NAME, drafts / FILE_NAME)
            has_work = work.copy_to(drafts / work.path.name)
            copies = [FILE_NAME, work.path.name] if has_work else [FILE_NAME]
            for copy in copies:
                replace_database(drafts / copy, destination / copy)
    with contextlib.suppress(OSError):  # a read-only library
        _write(folder / _NOTE, name=name, latest=str(destination))
    size = sum((destination / copy).stat().st_size for copy in copies)
    return BackupReport(destination, size, has_work)


def latest_backup(folder: Path) -> Path | None:
    """Where the library was last backed up to. That drive may be away."""
    latest = _read(folder / _NOTE).get("latest")
    return Path(latest) if latest else None


def is_backup_of(destination: Path, folder: Path) -> bool:
    name = _read(folder / _NOTE).get("name")
    return name is not None and _read(destination / _MARK).get("name") == name


def disown_backups(folder: Path) -> None:
    """After a loss that they could have made good, so that the next backup does not replace them."""
    (folder / _NOTE).unlink(missing_ok=True)


def replace_database(draft: Path, target: Path) -> None:
    journal = Path(f"{target}-journal")
    if journal.exists():  # SQLite would roll it into the new file
        with contextlib.suppress(DamagedError):
            Database(target).close()
        journal.unlink(missing_ok=True)
    atomic.commit(draft, target)


def _copy_catalogue(source: Path, draft: Path) -> None:
    with contextlib.closing(Database.open(source, SCHEMA, FORMAT_VERSION)) as database:
        database.copy_to(draft)
    damage = catalogue_damage(draft)
    if damage and catalogue_damage(source):
        raise DamagedError(source, f"{damage}, so no backup was made")
    if damage:
        raise LibraryError(f"The drive of {draft.parent.parent} did not keep the copy as it was written: {damage}.")


def _name_of(folder: Path) -> str:
    """Random, so that it follows a library that moves, and another library in its place has another."""
    name = _read(folder / _NOTE).get("name")
    if name is None:
        name = secrets.token_hex(8)
        try:
            _write(folder / _NOTE, name=name)
        except OSError:  # a read-only library
            return str(folder.resolve())
    return name


def _claim(destination: Path, name: str, folder: Path) -> None:
    if destination.resolve().is_relative_to(folder.resolve()):
        raise LibraryError(f"A backup must lie outside the library at {folder}.")
    if destination.exists() and not destination.is_dir():
        raise LibraryError(f"{destination} is a file. Give a new or empty folder.")
    owner = _read(destination / _MARK).get("name")
    if owner == name:
        return
    if owner:
        raise LibraryError(
            f"{destination} holds a backup of another library, or of this one from before a repair that lost "
            "something. It is kept. Give a new or empty folder."
        )
    destination.mkdir(parents=True, exist_ok=True)
    if any(entry not in _LITTER and not entry.endswith(atomic.DRAFT_SUFFIX) for entry in os.listdir(destination)):
        raise LibraryError(f"{destination} holds other files. Give a new or empty folder.")
    _write(destination / _MARK, name=name)


def _read(path: Path) -> dict[str, str]:
    try:
        content = json.loads(path.read_bytes())
    except (OSError, ValueError):
        return {}
    return content if isinstance(content, dict) else {}


def _write(path: Path, **content: str) -> None:
    atomic.write_bytes(path, json.dumps(content).encode())
