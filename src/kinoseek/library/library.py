"""A library of videos and photos, and what can be done with it."""

import logging
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self

from kinoseek.encoders.encoder import Encoder, frame_model
from kinoseek.encoders.naming import DEFAULT_MODEL, ModelRef, resolve
from kinoseek.errors import KinoseekError, LibraryBusyError, ModelMismatchError, UsageError
from kinoseek.folders import library_folder
from kinoseek.library.catalogue import Catalogue, FileStatus
from kinoseek.library.hits import Content, Hit, Per, find_hits
from kinoseek.library.queries import check_query, embed_queries
from kinoseek.library.ranking import Ranker
from kinoseek.pipeline.progress import OnProgress, no_progress
from kinoseek.pipeline.store import FILE_NAME, Store
from kinoseek.types import PathLike, Paths, as_paths

if TYPE_CHECKING:
    from kinoseek.library.indexing import IndexReport

log = logging.getLogger(__name__)

DEFAULT_TOP = 10
_PROBLEMS_LOGGED = 20


class Library:
    """Keeps the model and the vectors loaded between calls, and sees what other processes add.

    `folder` defaults to KINOSEEK_LIBRARY, else the user's data folder; `model` to the library's own.
    """

    def __init__(self, folder: PathLike | None = None, *, model: PathLike | None = None) -> None:
        self.folder = library_folder(folder)
        self._model = model
        self._loaded: tuple[object, Ranker, list[Content]] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        if store := self.__dict__.pop("store", None):
            store.close()

    @cached_property
    def store(self) -> Store:
        return Store(self.folder)

    @cached_property
    def encoder(self) -> Encoder:
        own = self._catalogue.model
        if own and (self._model is None or (str(self._model) == own.name and not own.is_local)):
            return Encoder(own)  # pinned to its revision, whatever the Hub has published since
        given = resolve(self._model or DEFAULT_MODEL)
        self._check_model(frame_model(given))
        return Encoder(given)

    def index(self, paths: Paths, *, on_progress: OnProgress = no_progress) -> "IndexReport":
        """Add what is new under `paths` and redo what has changed. Nothing is ever dropped."""
        from kinoseek.library.indexing import index_files, list_files, only_writer

        files, encoder = list_files(as_paths(paths), self._catalogue), self.encoder
        with only_writer(self.folder):
            self._check_model(encoder.ref)  # another process may have been first
            if files and self._catalogue.model != encoder.ref:
                self._catalogue.set_model(encoder.ref)
            report = index_files(files, encoder, self.store, on_progress)
        for problem in report.problems[:_PROBLEMS_LOGGED]:
            log.warning("%s (%s): %s", problem.path, problem.state, problem.reason)
        if len(report.problems) > _PROBLEMS_LOGGED:
            log.warning("...and %d more; `kinoseek status` lists them.", len(report.problems) - _PROBLEMS_LOGGED)
        log.info("%s", report)
        return report

    def search(
        self,
        query: str | list[str] | None = None,
        paths: Paths = (),
        *,
        like: PathLike | None = None,
        within: Paths = (),
        per: Per = "moment",
        top: int = DEFAULT_TOP,
        on_progress: OnProgress = no_progress,
    ) -> list[Hit]:
        """The `top` hits of each query in turn, for a description, an example file `like`, or both.

        `paths` are indexed first. They and `within` each restrict the search, before ranking.
        """
        texts = [query] if isinstance(query, str) else list(query or ())
        example, paths = None if like is None else Path(like).expanduser(), as_paths(paths)
        check_query(texts, example)
        if per not in ("moment", "file") or top < 1:
            raise UsageError(f"Expected per='moment' or 'file' and top >= 1, got per={per!r} and top={top}.")
        if paths:
            try:
                self.index(paths, on_progress=on_progress)
            except LibraryBusyError:
                log.warning("Another process is indexing, so only what is indexed so far is searched.")
        if not self._exists or self._catalogue.model is None:
            where = (
                f"There are no videos or photos in {paths[0]}" if paths else f"The library at {self.folder} is empty"
            )
            raise KinoseekError(f"{where}. Add some with `kinoseek index FOLDER`.")
        ranker, contents = self._load([scope for scope in (paths, as_paths(within)) if scope])
        queries = embed_queries(texts, example, self.encoder)
        return list(find_hits(ranker, contents, texts or [str(like)], queries, per, top))

    def status(self) -> list[FileStatus]:
        return self._catalogue.statuses() if self._exists else []

    def forget(self, paths: Paths) -> int:
        """Remove files and folders from the library, not from the disk. Returns the number of files."""
        from kinoseek.library.indexing import only_writer

        if not self._exists:
            raise KinoseekError(f"There is no library at {self.folder}.")
        with only_writer(self.folder):
            return self._catalogue.forget(as_paths(paths))

    @property
    def _catalogue(self) -> Catalogue:
        return Catalogue(self.store)

    @property
    def _exists(self) -> bool:
        return (self.folder / FILE_NAME).exists()

    def _check_model(self, given: ModelRef) -> None:
        own = self._catalogue.model
        if own and own.revision != given.revision:
            other = "another version of it" if own.name == given.name else given.name
            raise ModelMismatchError(
                f"The library at {self.folder} was built with {own.name}, so vectors from {other} cannot be "
                "compared with it. Leave out --model, or use another --library."
            )

    def _load(self, scopes: list[list[Path]]) -> tuple[Ranker, list[Content]]:
        encoder, wanted = self.encoder, (self.store.generation, [[p.absolute() for p in s] for s in scopes])
        loaded = self._loaded
        if loaded is None or loaded[0] != wanted:
            contents, data = self._catalogue.contents(scopes)
            loaded = self._loaded = wanted, Ranker(data, encoder), contents
        return loaded[1:]
