"""Index some paths once, or keep them current, as the library's only writer."""

import contextlib
import logging
import os
import posixpath
import threading
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, Self

from kinoseek.core.errors import LibraryBusyError
from kinoseek.core.folders import as_spelled_on_disk
from kinoseek.core.memory import without_collection
from kinoseek.core.patience import within
from kinoseek.core.progress import OnProgress
from kinoseek.core.remote import Remote
from kinoseek.indexing.activity import announcing
from kinoseek.indexing.indexer import Indexer
from kinoseek.indexing.options import IndexOptions
from kinoseek.indexing.report import IndexReport
from kinoseek.indexing.watching import settled
from kinoseek.library.catalogue import Catalogue, only_writer
from kinoseek.library.mounts import PATIENCE_SECONDS, Mounts
from kinoseek.media.discover import Found, Survey, canonical, survey
from kinoseek.models.encoder import Encoder
from kinoseek.pipeline.engines import open_engine
from kinoseek.signals.base import IndexRun
from kinoseek.signals.picture.quality import DEFAULT_QUALITY, check_quality

log = logging.getLogger(__name__)


class IndexSession:
    """Holds the engine open between runs."""

    def __init__(
        self,
        catalogue: Catalogue,
        encoder: Encoder,
        paths: list[Path],
        options: Mapping[str, Any],
        on_progress: OnProgress,
    ) -> None:
        self._catalogue = catalogue
        self._encoder = encoder
        self._paths = paths
        self._options = IndexOptions.of(options)
        self._on_progress = on_progress
        self._closing = contextlib.ExitStack()
        check_quality(self._options.quality or DEFAULT_QUALITY)

    def __enter__(self) -> Self:
        options = self._options
        self._engine = self._closing.enter_context(open_engine(options.engine, options.address, options.cpu))
        return self

    def __exit__(self, *exception: object) -> None:
        self._closing.close()

    def index(self) -> IndexReport:
        online = []
        for path in self._paths:
            if self._is_away(path):
                log.warning("%s is offline; what was indexed there stays searchable.", path)
            else:
                online.append(_spelled(path))
        return self._run(online, self._survey(online))

    def watch(self, stop: threading.Event) -> Iterator[IndexReport]:
        self._survey([path for path in self._paths if not self._is_away(path) and not path.exists()])  # refuses a typo
        paths = [_spelled(path) for path in self._paths]
        done: dict[str, Found] = {}
        for batch in settled(lambda: self._survey(paths, missing_ok=True), done, stop):
            try:
                report = self._run(paths, batch)
            except LibraryBusyError:
                continue
            done.update(batch.files)
            yield report

    def _run(self, paths: list[Path], found: Survey) -> IndexReport:
        folder = self._catalogue.folder
        settings = self._catalogue.settings
        with only_writer(folder), announcing(folder, self._on_progress) as announce:
            settings.check_model(self._encoder.ref)  # another process may have been first
            quality = self._options.quality or settings.get("quality") or DEFAULT_QUALITY
            if found.files:
                settings.set(model=self._encoder.ref.name, revision=self._encoder.ref.revision, quality=quality)
            run = IndexRun(self._catalogue, self._encoder, quality, self._options.speech_model, announce)
            report = Indexer(run, self._options, self._engine, paths, found).index()
        report.log()
        return report

    def _survey(self, paths: list[Path], *, missing_ok: bool = False) -> Survey:
        locations = self._catalogue.locations

        def is_asset(name: str, version: str) -> bool:
            alike = locations.with_version(version)
            return any(own.asset and posixpath.basename(own.path) == os.path.basename(name) for own in alike)

        def is_companion(name: str, version: str) -> bool:
            alike = locations.companions_with_version(version)
            return any(posixpath.basename(own.path) == os.path.basename(name) for own in alike)

        ignore = self._options.ignore
        with without_collection():
            return survey(paths, missing_ok=missing_ok, ignore=ignore, known=is_asset, known_companion=is_companion)

    def _is_away(self, path: Path) -> bool:
        """A path that is known but absent is no error: its drive may be unplugged."""
        is_known = bool(Mounts(self._catalogue).locations_under(path, limit=1))
        try:
            return not within(PATIENCE_SECONDS, path, path.exists) and is_known
        except OSError as error:
            if not is_known:
                raise OSError(error.errno, error.strerror, os.fspath(path)) from error
            return True


def _spelled(path: Path) -> Path:
    return path if isinstance(path, Remote) else as_spelled_on_disk(canonical(path))
