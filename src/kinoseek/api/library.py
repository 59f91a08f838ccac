"""A library of videos and photos, and what can be done with it."""

import logging
import threading
from collections.abc import Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from kinoseek.core.errors import KinoseekError, LibraryBusyError, NothingIndexedError, UsageError
from kinoseek.core.folders import library_folder
from kinoseek.core.progress import OnProgress, no_progress
from kinoseek.core.remote import as_path
from kinoseek.core.types import Floats, PathLike, Paths, as_paths
from kinoseek.library.catalogue import Catalogue, FileStatus
from kinoseek.library.finding import Finder
from kinoseek.library.hits import Hits, Per
from kinoseek.library.overview import remember_folders
from kinoseek.library.queries import Example, check_query, embed_queries, phrase_of
from kinoseek.library.scope import Filter, Scope
from kinoseek.media.find import Found, canonical, survey
from kinoseek.models.encoder import Encoder, frame_model
from kinoseek.models.naming import DEFAULT_MODEL, resolve
from kinoseek.pipeline.engines import open_engine
from kinoseek.pipeline.store import FILE_NAME, Store, number_of
from kinoseek.signals.picture.index.upkeep import SearchIndex, drop_forgotten
from kinoseek.signals.picture.quality import DEFAULT_QUALITY, keys_from
from kinoseek.signals.picture.ranking import Ranker
from kinoseek.signals.picture.records import Records

if TYPE_CHECKING:
    from kinoseek.library.indexing import IndexOptions, IndexReport
    from kinoseek.pipeline.engine import Engine

log = logging.getLogger(__name__)

DEFAULT_TOP = 10
_SCOPES_KEPT = 4


class Library:
    """Keeps the model and the vectors loaded between calls, and sees what other processes add.

    `folder` defaults to KINOSEEK_LIBRARY, else the user's data folder; `model` to the library's own.
    After `warm_up`, threads may share it.
    """

    def __init__(self, folder: PathLike | None = None, *, model: PathLike | None = None) -> None:
        self.folder = library_folder(folder)
        self._model = model
        self._finders: dict[tuple[object, Scope], Finder] = {}
        self._finding = threading.Lock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self.__dict__.pop("_index", None)
        self._finders.clear()
        if store := self.__dict__.pop("store", None):
            store.close()

    @cached_property
    def store(self) -> Store:
        return Store(self.folder)

    @cached_property
    def encoder(self) -> Encoder:
        own = self.catalogue.model
        if own and (self._model is None or (str(self._model) == own.name and not own.is_local)):
            return Encoder(own)  # pinned to its revision, whatever the Hub has published since
        given = resolve(self._model or DEFAULT_MODEL)
        self.catalogue.check_model(frame_model(given))
        return Encoder(given)

    @property
    def catalogue(self) -> Catalogue:
        return Catalogue(self.store)

    def index(self, paths: Paths, *, on_progress: OnProgress = no_progress, **options: Any) -> "IndexReport":
        """Add what is new under `paths` and redo what has changed. Nothing is ever dropped.

        `options` are the fields of `IndexOptions`.
        """
        from kinoseek.library.indexing import IndexOptions

        chosen, paths = IndexOptions(**options), as_paths(paths)
        for path in (offline := self._offline(paths)):
            log.warning("%s is offline; what was indexed there stays searchable.", path)
        with open_engine(chosen.engine, chosen.address, chosen.cpu) as engine:
            files = survey(path for path in paths if path not in offline)
            return self._index_files(paths, files, chosen, engine, on_progress)

    def watch(
        self,
        paths: Paths,
        *,
        stop: threading.Event | None = None,
        on_progress: OnProgress = no_progress,
        **options: Any,
    ) -> Iterator["IndexReport"]:
        """Index each file under `paths` once it has stopped changing, until `stop` is set. Yields after each batch."""
        from kinoseek.library.indexing import IndexOptions
        from kinoseek.library.watching import settled

        chosen, paths, done = IndexOptions(**options), as_paths(paths), dict[str, Found]()
        survey(path for path in paths if not path.exists() and path not in self._offline(paths))  # refuses a typo
        with open_engine(chosen.engine, chosen.address, chosen.cpu) as engine:
            for files in settled(lambda: survey(paths, missing_ok=True), done, stop or threading.Event()):
                try:
                    report = self._index_files(paths, files, chosen, engine, on_progress)
                except LibraryBusyError:
                    continue
                done.update(files)
                yield report

    def search(
        self,
        query: str | list[str] | None = None,
        paths: Paths = (),
        *,
        like: PathLike | Example | None = None,
        said: str | None = None,
        within: Paths = (),
        only: Filter | None = None,
        per: Per = "moment",
        top: int = DEFAULT_TOP,
        on_progress: OnProgress = no_progress,
    ) -> Hits:
        """The `top` hits of each query in turn, for a description, an example `like`, a phrase `said`, or several.

        `paths` are indexed first. They, `within` and `only` each restrict the search, before ranking.
        """
        texts = [query] if isinstance(query, str) else list(query or ())
        example = like if like is None or isinstance(like, Example) else as_path(like)
        paths, phrase = as_paths(paths), None if said is None else phrase_of(said)
        if texts or example is not None or phrase is None:
            check_query(texts, example)
        if per not in ("moment", "file") or top < 1:
            raise UsageError(f"Expected per='moment' or 'file' and top >= 1, got per={per!r} and top={top}.")
        if paths:
            try:
                self.index(paths, on_progress=on_progress)
            except LibraryBusyError:
                log.warning("Another process is indexing, so only what is indexed so far is searched.")
        if not self.exists or self.catalogue.model is None:
            where = (
                f"There are no videos or photos in {paths[0]}" if paths else f"The library at {self.folder} is empty"
            )
            raise NothingIndexedError(f"{where}. Add some with `kinoseek index FOLDER`.")
        places = tuple(tuple(path.absolute() for path in group) for group in (paths, as_paths(within)) if group)
        finder = self._finder(scope := Scope(places, only or Filter()))
        if not len(finder.view) and scope.filter == Filter():
            raise NothingIndexedError(f"Nothing searchable is indexed in {scope}. See `kinoseek status`.")
        names = texts or [str(said if like is None else like)]
        queries = embed_queries(texts, example, self.encoder) if texts or example is not None else None
        if queries and phrase is None:
            return Hits(
                finder.described(names, texts if like is None else [""] * len(names), queries, per, top), self.folder
            )
        assert phrase
        each = zip(names, queries or [None], strict=True)
        return Hits((hit for name, one in each for hit in finder.said(phrase, name, one, per, top)), self.folder)

    def warm_up(self) -> None:
        """Load now what the first search would."""
        self._finder(Scope())
        embed_queries(["a"], None, self.encoder)

    def records(self, path: Path) -> Records | None:
        """What is stored of a file's picture: one record for each stretch."""
        view = self._finder(Scope()).view
        for (content,) in self.store.execute("SELECT content FROM files WHERE id = ?", (number_of(str(path)),)):
            return view.records(content) if content is not None and view.count(content) else None
        return None

    def scores(self, records: Records, query: str | None, like: Example | None) -> Floats:
        """How well each of a file's records matches."""
        queries = embed_queries([query] if query else [], like, self.encoder)
        return np.ravel(next(Ranker([records.tobytes()], self.encoder).record_scores(queries)))

    def status(self) -> list[FileStatus]:
        return self.catalogue.statuses() if self.exists else []

    def forget(self, paths: Paths) -> int:
        """Remove files and folders from the library, not from the disk. Returns the number of files."""
        from kinoseek.library.indexing import only_writer

        if not self.exists:
            raise KinoseekError(f"There is no library at {self.folder}.")
        with only_writer(self.folder):
            count = self.catalogue.forget(as_paths(paths))
            remember_folders(self.store, [], tidy=True)
            drop_forgotten(self.store)
        return count

    @property
    def exists(self) -> bool:
        return (self.folder / FILE_NAME).exists()

    @cached_property
    def _index(self) -> SearchIndex:
        return SearchIndex(self.store, self.encoder)

    def _offline(self, paths: list[Path]) -> list[Path]:
        """A path that is known but absent is no error: its drive may be unplugged."""
        return [path for path in paths if not path.exists() and self.catalogue.files_under(path)]

    def _index_files(
        self,
        paths: list[Path],
        files: Mapping[str, Found],
        options: "IndexOptions",
        engine: "Engine",
        on_progress: OnProgress,
    ) -> "IndexReport":
        from kinoseek.library.activity import announcing
        from kinoseek.library.indexing import Indexer, log_report, only_writer

        encoder, catalogue = self.encoder, self.catalogue
        with only_writer(self.folder), announcing(self.folder, on_progress) as announce:
            catalogue.check_model(encoder.ref)  # another process may have been first
            quality: Any = options.quality or catalogue.setting("quality") or DEFAULT_QUALITY
            keys_from(quality, encoder)  # refuses an unknown one
            if files:
                catalogue.set(model=encoder.ref.name, revision=encoder.ref.revision, quality=quality)
                remember_folders(self.store, [canonical(path) for path in paths if path.is_dir()])
            indexer = Indexer(files, self.store, encoder, engine, announce)
            indexer.look(quality, options.coarse_first)
            if indexer.report.embedded or indexer.report.reused:
                self._index.refresh()
            if options.speech or options.speech_model:
                indexer.listen(options.speech_model)
        log_report(indexer.report)
        return indexer.report

    def _finder(self, scope: Scope) -> Finder:
        self.catalogue.check_model(self.encoder.ref)  # another process may have begun an empty library with another
        with self._finding:
            state = self._index.refresh()
            finder = self._finders.pop((state, scope), None) or Finder(self.store, self._index, scope)
            recent = [item for item in self._finders.items() if item[0][0] is state][1 - _SCOPES_KEPT :]
            self._finders = dict([*recent, ((state, scope), finder)])
            return finder
