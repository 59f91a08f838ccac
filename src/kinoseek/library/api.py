"""The library's commands as functions. To search many times, keep a `Library` open instead."""

from typing import TYPE_CHECKING, Any

from kinoseek.library.catalogue import FileStatus
from kinoseek.library.hits import Hits
from kinoseek.library.library import Library
from kinoseek.types import PathLike, Paths

if TYPE_CHECKING:
    from kinoseek.library.indexing import IndexReport


def index(
    paths: Paths, *, library: PathLike | None = None, model: PathLike | None = None, **options: Any
) -> "IndexReport":
    """Add or refresh videos and photos. See `Library.index`, and `Library.watch` to keep them current."""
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


def status(*, library: PathLike | None = None) -> list[FileStatus]:
    """One row for each file of the library."""
    with Library(library) as opened:
        return opened.status()


def forget(paths: Paths, *, library: PathLike | None = None) -> int:
    """Remove files and folders from the library, not from the disk. Returns the number of files."""
    with Library(library) as opened:
        return opened.forget(paths)
