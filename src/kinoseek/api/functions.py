"""The library's commands as functions. To search many times, keep a `Library` open instead."""

from typing import TYPE_CHECKING, Any

from kinoseek.api.library import DEFAULT_TOP, Library
from kinoseek.core.progress import OnProgress, no_progress
from kinoseek.core.types import PathLike, Paths
from kinoseek.library.catalogue import FileStatus
from kinoseek.library.hits import Hits, Per
from kinoseek.library.scope import Filter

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
    like: PathLike | None = None,
    said: str | None = None,
    within: Paths = (),
    only: Filter | None = None,
    per: Per = "moment",
    top: int = DEFAULT_TOP,
    library: PathLike | None = None,
    model: PathLike | None = None,
    on_progress: OnProgress = no_progress,
) -> Hits:
    """Find moments or files. See `Library.search`."""
    with Library(library, model=model) as opened:
        return opened.search(
            query, paths, like=like, said=said, within=within, only=only, per=per, top=top, on_progress=on_progress
        )


def status(*, library: PathLike | None = None) -> list[FileStatus]:
    """One row for each file of the library."""
    with Library(library) as opened:
        return opened.status()


def forget(paths: Paths, *, library: PathLike | None = None) -> int:
    """Remove files and folders from the library, not from the disk. Returns the number of files."""
    with Library(library) as opened:
        return opened.forget(paths)
