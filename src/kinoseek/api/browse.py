"""A library without a query: its folders, their files, what those can be filtered by, and a file's shots."""

from typing import TYPE_CHECKING

from kinoseek.api.narrowing import blame, culprits, has_any_file
from kinoseek.core.errors import UsageError
from kinoseek.core.remote import as_path
from kinoseek.core.types import PathLike, Paths, Span
from kinoseek.library.assets import Filter, asset_id_of
from kinoseek.library.browsing import BrowsedFolder, Facets, FilePage, FolderView, Order, Tree
from kinoseek.library.work.errors import NotFoundError
from kinoseek.searching.scope import Restriction

if TYPE_CHECKING:
    from kinoseek.api.library import Library


class Browser:
    """It reads the catalogue alone, so offline drives can be browsed too.

    A `folder` of None is the whole library. `volume`, from a `BrowsedFolder`, tells apart drives that share a path.
    """

    def __init__(self, library: "Library") -> None:
        self._library = library
        self._tree = Tree(library.existing_catalogue(), library.work)

    def folders(self, folder: PathLike | None = None, volume: int | None = None) -> list[BrowsedFolder]:
        """The folders in a folder, or the library's drives."""
        return self._tree.folders(_view(folder, volume, recursive=False))

    def files(
        self,
        folder: PathLike | None = None,
        volume: int | None = None,
        *,
        only: Filter | None = None,
        order: Order = "date",
        recursive: bool = False,
        offset: int = 0,
        limit: int | None = 200,
    ) -> FilePage:
        """One page of a folder's files, the newest first or by name. If the filter leaves none, `notes` says why."""
        if order not in ("date", "name") or offset < 0 or (limit or 0) < 0:
            raise UsageError("The order is 'date' or 'name', and the offset and the limit are 0 or more.")
        view = _view(folder, volume, recursive)
        restriction = Restriction(filter=only or Filter())
        page = self._tree.files(view, restriction.filter, order, offset, limit)
        if not page.total:
            names = culprits(restriction, lambda wider: self._tree.files(view, wider.filter, "name", 0, 0).total > 0)
            page.notes.extend(blame(restriction, names))
        return page

    def facets(self, folder: PathLike | None = None, volume: int | None = None, *, recursive: bool = True) -> Facets:
        return self._tree.facets(_view(folder, volume, recursive))

    def shots(self, asset: str) -> list[Span]:
        """A file from cut to cut. Dissolves lie between the shots."""
        found = self._library.catalogue.assets.get(asset_id_of(asset))
        if found is None:
            raise NotFoundError(f"The library has no asset {asset}.")
        cuts = self._library.searcher.cuts(found.id)
        starts = [0.0, *cuts[:, 1].tolist()]
        ends = [*cuts[:, 0].tolist(), found.info.duration]
        return [(start, end) for start, end in zip(starts, ends, strict=True) if start < end or not len(cuts)]

    def culprits(self, within: Paths = (), only: Filter | None = None) -> list[str]:
        """The fields of a filter, or "within", that together leave no file."""
        restriction = Restriction.to(within, only=only)
        return culprits(restriction, lambda wider: has_any_file(self._library.catalogue, self._library.work, wider))


def _view(folder: PathLike | None, volume: int | None, recursive: bool) -> FolderView:
    return FolderView(None if folder is None else as_path(folder).absolute(), volume, recursive or folder is None)
