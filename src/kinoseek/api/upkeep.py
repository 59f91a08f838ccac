"""The `backup` and `repair` commands."""

from pathlib import Path

from kinoseek.core.errors import KinoseekError
from kinoseek.core.folders import library_folder
from kinoseek.core.types import PathLike
from kinoseek.indexing.upkeep.backups import BackupReport, back_up
from kinoseek.indexing.upkeep.repairing import RepairReport, repair_library
from kinoseek.library.catalogue import FILE_NAME


def backup(dest: PathLike, *, library: PathLike | None = None) -> BackupReport:
    """Copy a library, even while it is in use, to a new folder or over its earlier backup."""
    return back_up(_existing(library), _absolute(dest))


def repair(
    *, library: PathLike | None = None, backup: PathLike | None = None, model: PathLike | None = None
) -> RepairReport:
    """Salvage a damaged library, and keep the damaged file aside. A sound one is not touched.

    What is lost is taken from `backup`, by default the latest. `model` is needed only if its name is lost too.
    """
    return repair_library(_existing(library), _absolute(backup) if backup else None, model)


def _existing(library: PathLike | None) -> Path:
    folder = library_folder(library)
    if not (folder / FILE_NAME).exists():
        raise KinoseekError(f"There is no library at {folder}.")
    return folder


def _absolute(path: PathLike) -> Path:
    return Path(path).expanduser().absolute()
