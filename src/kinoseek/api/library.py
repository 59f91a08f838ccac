"""A library of videos, photos and sound, and what can be done with it."""

import gc
import logging
import os
import threading
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from kinoseek.api.narrowing import Narrowing
from kinoseek.api.stakes import Stakes
from kinoseek.core.errors import KinoseekError, LibraryBusyError, NothingIndexedError, UsageError
from kinoseek.core.folders import library_folder
from kinoseek.core.progress import OnProgress, no_progress
from kinoseek.core.remote import as_path
from kinoseek.core.types import PathLike, Paths, as_paths
from kinoseek.indexing.opening import open_catalogue
from kinoseek.library import status
from kinoseek.library.assets import Filter
from kinoseek.library.catalogue import FILE_NAME, Catalogue, only_writer
from kinoseek.library.locations import Location
from kinoseek.library.mounts import Mounts
from kinoseek.library.status import FileStatus, VolumeStatus
from kinoseek.library.work.file import WorkFile
from kinoseek.models.encoder import Encoder, frame_model
from kinoseek.models.naming import DEFAULT_MODEL, resolve
from kinoseek.searching.hits import Hits, Per
from kinoseek.searching.query import parse
from kinoseek.searching.scope import Restriction
from kinoseek.searching.searcher import Searcher
from kinoseek.signals.picture.queries import embed_example
from kinoseek.signals.retrieval import Example, Phrase

if TYPE_CHECKING:  # a search need not load these
    from kinoseek.api.browse import Browser
    from kinoseek.api.history import History
    from kinoseek.api.log import Log
    from kinoseek.api.projects import Projects
    from kinoseek.api.searches import SavedSearches
    from kinoseek.indexing.report import IndexReport

log = logging.getLogger(__name__)

DEFAULT_TOP = 10


class Library:
    """Keeps the model and the vectors loaded between calls, and sees what other processes add.

    `folder` defaults to KINOSEEK_LIBRARY, else the user's data folder; `model` to the library's own.
    After `warm_up`, threads may share it.
    """

    def __init__(self, folder: PathLike | None = None, *, model: PathLike | None = None) -> None:
        self.folder = library_folder(folder)
        self._model = model
        self.work = WorkFile(self.folder)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self.work.close()
        vars(self).pop("browse", None)
        for name in ("searcher", "catalogue"):
            opened = vars(self).pop(name, None)
            if opened:
                opened.close()

    @property
    def exists(self) -> bool:
        return (self.folder / FILE_NAME).exists()

    @cached_property
    def catalogue(self) -> Catalogue:
        return open_catalogue(self.folder)

    @cached_property
    def encoder(self) -> Encoder:
        own = self.catalogue.settings.model
        if own and (self._model is None or (str(self._model) == own.name and not own.is_local)):
            return Encoder(own)  # pinned to its revision, whatever the Hub has published since
        given = resolve(self._model or DEFAULT_MODEL)
        self.catalogue.settings.check_model(frame_model(given))
        is_own_again = own and frame_model(given) == given and given.name == own.name
        return Encoder(own if own and is_own_again else given)

    @cached_property
    def searcher(self) -> Searcher:
        return Searcher(self.catalogue, self.encoder)

    @cached_property
    def projects(self) -> "Projects":
        from kinoseek.api.projects import Projects

        return Projects(self)

    @cached_property
    def log(self) -> "Log":
        from kinoseek.api.log import Log

        return Log(self)

    @cached_property
    def searches(self) -> "SavedSearches":
        from kinoseek.api.searches import SavedSearches

        return SavedSearches(self)

    @cached_property
    def history(self) -> "History":
        from kinoseek.api.history import History

        return History(self.work)

    @cached_property
    def browse(self) -> "Browser":
        from kinoseek.api.browse import Browser

        return Browser(self)

    def index(self, paths: Paths, *, on_progress: OnProgress = no_progress, **options: Any) -> "IndexReport":
        """Add what is new under `paths` and redo what has changed. Nothing is ever dropped.

        `options` are the fields of `IndexOptions`, and the optional signals, such as `speech=True`.
        """
        from kinoseek.indexing.session import IndexSession

        with IndexSession(self.catalogue, self.encoder, as_paths(paths), options, on_progress) as session:
            return session.index()

    def watch(
        self,
        paths: Paths,
        *,
        stop: threading.Event | None = None,
        on_progress: OnProgress = no_progress,
        **options: Any,
    ) -> Iterator["IndexReport"]:
        """Index each file under `paths` once it has stopped changing, until `stop` is set. Yields after each batch."""
        from kinoseek.indexing.session import IndexSession

        with IndexSession(self.catalogue, self.encoder, as_paths(paths), options, on_progress) as session:
            yield from session.watch(stop or threading.Event())

    def search(
        self,
        query: str | list[str] | None = None,
        paths: Paths = (),
        *,
        like: PathLike | Example | None = None,
        said: str | None = None,
        text: str | None = None,
        within: Paths = (),
        only: Filter | None = None,
        per: Per = "moment",
        top: int | None = None,
        all: bool = False,
        save: str | None = None,
        saved: str | None = None,
        on_progress: OnProgress = no_progress,
    ) -> Hits:
        """The `top` hits of each query in turn, or `all` that are not weak. With filters alone, it lists the files.

        A query may be joined or replaced by an example `like`, a phrase `said`, or `text` on screen. `paths` are
        indexed first. They, `within` and `only` each restrict the search, before ranking. `save` keeps the search
        under a name, and `saved` runs one that was kept.
        """
        if per not in ("moment", "file") or (top is not None and top < 1):
            raise UsageError(f"Expected per='moment' or 'file' and top >= 1, got per={per!r} and top={top}.")
        texts = [query] if isinstance(query, str) else list(query or ())
        phrases = [Phrase(words, signal) for signal, words in (("speech", said), ("text", text)) if words is not None]
        paths = as_paths(paths)
        restriction = Restriction.to(paths, within, only=only)
        is_listing = not (texts or phrases or like is not None)
        if saved is not None:
            if not is_listing or restriction != Restriction() or save is not None:
                raise UsageError("A saved search is run as it was kept, with no other query or filter.")
            return self.searches.run(saved, top=top, all=all)
        if is_listing and restriction == Restriction():
            raise UsageError("Say what to look for: a description, an example with --like, or words with --said.")
        for each in texts:
            parse(each)  # a senseless query is refused before any indexing

        self.catch_up(paths, on_progress)
        if save is not None:
            if len(texts) > 1 or isinstance(like, Example) or len(restriction.places) > 1:
                raise UsageError("A saved search has one query, one list of folders, and only a file as its example.")
            folders = restriction.places[0] if restriction.places else ()
            first = texts[0] if texts else None
            self.searches.save(save, first, said=said, text=text, like=like, within=folders, only=only, per=per)
        narrowing = Narrowing(self.searcher, self.catalogue, self.work)
        if is_listing:
            return narrowing.search([], restriction, top)
        example = like if like is None or isinstance(like, Example) else embed_example(as_path(like), self.encoder)
        queries = [parse(each, example, phrases, one_per_asset=per == "file") for each in texts or [""]]
        return narrowing.search(queries, restriction, None if all else top or DEFAULT_TOP)

    def warm_up(self) -> None:
        """Load now what the first search would."""
        self.searcher.warm_up()

    def status(self, hits: Iterable[Any] | None = None) -> list[FileStatus]:
        """Of every file; or of the files of some hits, whose `volume` tells which drives those need."""
        files = status.file_statuses(self.catalogue) if self.exists else []
        if hits is None:
            return files
        mounts = Mounts(self.existing_catalogue())
        paths = {as_path(hit["path"] if isinstance(hit, Mapping) else hit.path) for hit in hits}
        locations = [location for path in paths for location in mounts.locations_under(path)]
        wanted = {place.path for place in mounts.places(locations)}
        return [file for file in files if file.path in wanted]

    def volumes(self) -> list[VolumeStatus]:
        return status.volume_statuses(self.catalogue) if self.exists else []

    def rename_volume(self, volume: PathLike, name: str) -> None:
        """`volume` is its present name, or its path."""
        mounts = Mounts(self.existing_catalogue())
        path = os.path.abspath(as_path(volume))
        meant = [own for own in mounts.volumes.values() if own.name == str(volume) or mounts.of(own.id).root == path]
        if not meant or not name.strip():
            raise UsageError(f"Give a new name, and a volume that `kinoseek volumes` lists; {volume} is not one.")
        if len(meant) > 1 and not mounts.under(Path(path)):
            raise UsageError(f"{len(meant)} volumes are named {volume}. Give the path of one.")
        with self.catalogue.transaction():
            self.catalogue.volumes.rename(max(meant, key=lambda own: mounts.of(own.id).is_online).id, name.strip())

    def forget(self, paths: Paths, *, yes: bool = False) -> int:
        """Remove files and folders from the library, not from the disk. Returns the number of files.

        If that would take out selects or notes, it raises a `WorkAtStakeError` that lists them, unless `yes`.
        """
        catalogue = self.existing_catalogue()
        with only_writer(self.folder):
            mounts = Mounts(catalogue)
            locations: dict[Location, None] = {}
            for path in as_paths(paths):
                under = mounts.locations_under(path)
                if not under:
                    raise KinoseekError(f"The library holds no videos or photos at {path}.")
                locations |= dict.fromkeys(under)
            self._forget(list(locations), yes)
        return len(locations)

    def prune(self, *, dry_run: bool = False, yes: bool = False) -> list[Path]:
        """Forget the files that are gone from a drive which is there, and return them. Unplugged drives are safe.

        `yes` is as for `forget`.
        """
        from kinoseek.indexing.forgetting import really_gone

        catalogue = self.existing_catalogue()
        with only_writer(self.folder):
            gone = really_gone(catalogue)
            locations = [place.location for place in gone]
            if dry_run:
                for line in Stakes(self.work, catalogue, locations).lines():
                    log.info("This would take out %s.", line)
            elif gone:
                self._forget(locations, yes)
        return [place.path for place in gone]

    def _forget(self, locations: list[Location], yes: bool) -> None:
        from kinoseek.indexing.forgetting import forget_locations

        Stakes(self.work, self.catalogue, locations).take_out(yes=yes)
        # Its searcher has the index's files open, and Windows would not let them go. Another thread may be using it.
        if vars(self).pop("searcher", None):
            gc.collect()
        forget_locations(self.catalogue, locations)

    def existing_catalogue(self) -> Catalogue:
        if not self.exists:
            raise KinoseekError(f"There is no library at {self.folder}.")
        return self.catalogue

    def catch_up(self, paths: list[Path], on_progress: OnProgress) -> None:
        """Index what a search names, and refuse an empty library."""
        if paths:
            try:
                self.index(paths, on_progress=on_progress)
            except LibraryBusyError:
                log.warning("Another process is indexing, so only what is indexed so far is searched.")
        if self.exists and self.catalogue.settings.model:
            self.catalogue.settings.check_model(self.encoder.ref)
        if not self.exists or not self.catalogue.locations.has_any_asset:
            where = (
                f"There are no videos or photos in {paths[0]}" if paths else f"The library at {self.folder} is empty"
            )
            raise NothingIndexedError(f"{where}. Add some with `kinoseek index FOLDER`.")
