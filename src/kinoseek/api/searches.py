"""A library's saved searches."""

from typing import TYPE_CHECKING

from kinoseek.core.errors import UsageError
from kinoseek.core.remote import as_path
from kinoseek.core.types import PathLike, Paths, as_paths
from kinoseek.library.assets import Filter
from kinoseek.library.work.changes import Change
from kinoseek.library.work.searches import SavedSearch
from kinoseek.library.work.texts import checked_name
from kinoseek.searching.hits import Hits, Per

if TYPE_CHECKING:
    from kinoseek.api.library import Library


class SavedSearches:
    """Searches by name. They keep the question, so each run also finds what has been added since."""

    def __init__(self, library: "Library") -> None:
        self._library = library
        self._work = library.work

    def all(self) -> list[SavedSearch]:
        with self._work.reading() as tables:
            return tables.searches.all()

    def get(self, name: str) -> SavedSearch:
        with self._work.reading() as tables:
            return tables.searches.get(name)

    def save(
        self,
        name: str,
        query: str | None = None,
        *,
        said: str | None = None,
        text: str | None = None,
        like: PathLike | None = None,
        within: Paths = (),
        only: Filter | None = None,
        per: Per = "moment",
    ) -> Change:
        """In place of any of that name. The arguments are those of `Library.search`."""
        search = SavedSearch(
            name=checked_name(name, "A saved search"),
            query=query or None,
            said=said or None,
            text=text or None,
            like=as_path(like).absolute() if like else None,
            within=tuple(path.absolute() for path in as_paths(within)),
            only=only or Filter(),
            per=per,
        )
        if search == SavedSearch(search.name, per=per):
            raise UsageError("There is nothing to save: give a query or a filter.")
        with self._work.writing() as tables:
            tables.searches.put(search)
            return tables.changes.record(f"Saved the search {search.name}")

    def delete(self, name: str) -> Change:
        with self._work.writing() as tables:
            summary = f"Deleted the saved search {tables.searches.get(name).name}"
            tables.searches.remove(name)
            return tables.changes.record(summary)

    def run(self, name: str, *, top: int | None = None, all: bool = False) -> Hits:
        saved = self.get(name)
        return self._library.search(
            saved.query,
            like=saved.like,
            said=saved.said,
            text=saved.text,
            within=saved.within,
            only=saved.only,
            per=saved.per,
            top=top,
            all=all,
        )
