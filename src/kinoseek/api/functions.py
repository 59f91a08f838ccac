"""The library's commands as functions. To search many times, keep a `Library` open instead."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from kinoseek.api.library import Library
from kinoseek.core.types import PathLike, Paths
from kinoseek.library.status import FileStatus, VolumeStatus
from kinoseek.searching.hits import Hits

if TYPE_CHECKING:
    from kinoseek.indexing.report import IndexReport


def index(
    paths: Paths, *, library: PathLike | None = None, model: PathLike | None = None, **options: Any
) -> "IndexReport":
    """Add or refresh footage. See `Library.index`, and `Library.watch` to keep it current."""
    with Library(library, model=model) as opened:
        return opened.index(paths, **options)


def search(
    query: str | list[str] | None = None,
    paths: Paths = (),
    *,
    library: PathLike | None = None,
    model: PathLike | None = None,
    **options: Any,
) -> Hits:
    """Find moments or files. See `Library.search`."""
    with Library(library, model=model) as opened:
        return opened.search(query, paths, **options)


def status(*, hits: Iterable[Any] | None = None, library: PathLike | None = None) -> list[FileStatus]:
    """One row for each file of the library, or for each file of some hits."""
    with Library(library) as opened:
        return opened.status(hits)


def volumes(*, library: PathLike | None = None) -> list[VolumeStatus]:
    """One row for each drive or top folder of the library."""
    with Library(library) as opened:
        return opened.volumes()


def forget(paths: Paths, *, yes: bool = False, library: PathLike | None = None) -> int:
    """Remove files and folders from the library, not from the disk. See `Library.forget`."""
    with Library(library) as opened:
        return opened.forget(paths, yes=yes)


def prune(*, dry_run: bool = False, yes: bool = False, library: PathLike | None = None) -> list[Path]:
    """Forget the files that are gone from a drive which is there, and return them."""
    with Library(library) as opened:
        return opened.prune(dry_run=dry_run, yes=yes)
