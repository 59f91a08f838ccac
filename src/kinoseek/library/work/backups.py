"""The copies that the work file makes of itself: the last few, and the last of each of some days."""

import contextlib
import datetime
import re
from pathlib import Path

from kinoseek.core import atomic
from kinoseek.core.database import DamagedError, Database

FOLDER_NAME = "work-backups"
_LATEST_KEPT = 3
_DAYS_KEPT = 7  # days with changes, however long ago
_NAME = re.compile(r"work-\d{8}-\d{4}-\d\d-\d\d\.sqlite")  # numbered, as a clock may be set back


def damage_in(path: Path) -> str | None:
    """What is wrong with a database, from a look at every page."""
    try:
        with contextlib.closing(Database(path)) as database:
            return database.damage() if database.version else "it is empty"
    except DamagedError as error:
        return error.cause


def copy_database(source: Path, target: Path) -> None:
    """Consistent, whoever is writing. Raises `DamagedError` sooner than copy damage."""
    with atomic.writing(target) as draft:
        with contextlib.closing(Database(source)) as database:
            database.execute("VACUUM INTO ?", [str(draft)])
        damage = damage_in(draft)
        if damage:
            raise DamagedError(source, damage)


def backups_in(library: Path) -> list[Path]:
    """The latest first."""
    copies = (library / FOLDER_NAME).glob("work-*.sqlite")
    return sorted((path for path in copies if _NAME.fullmatch(path.name)), reverse=True)


def add_backup(source: Path) -> None:
    """The caller holds the work file's lock."""
    folder = source.parent / FOLDER_NAME
    folder.mkdir(exist_ok=True)
    atomic.delete_drafts(folder)
    older = backups_in(source.parent)
    number = int(older[0].name.split("-")[1]) + 1 if older else 1
    newest = folder / f"work-{number:08}-{datetime.date.today()}.sqlite"
    copy_database(source, newest)

    copies = [newest, *older]
    last_of_day: dict[str, Path] = {}
    for path in copies:
        last_of_day.setdefault(path.stem.split("-", 2)[2], path)
    kept = {*copies[:_LATEST_KEPT], *list(last_of_day.values())[:_DAYS_KEPT]}
    for path in set(copies) - kept:
        with contextlib.suppress(OSError):  # on Windows, another program may have it open
            path.unlink()
