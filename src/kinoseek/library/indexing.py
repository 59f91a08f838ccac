"""Bring a library's catalogue up to date with files on disk."""

import contextlib
import dataclasses
import logging
import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from kinoseek.core.errors import LibraryBusyError, LibraryError, MediaError
from kinoseek.core.locks import exclusive
from kinoseek.core.progress import OnProgress
from kinoseek.core.remote import as_path
from kinoseek.core.types import Clip, PathLike
from kinoseek.library.catalogue import Catalogue, FileStatus
from kinoseek.media.find import VIDEO_SUFFIXES, Found
from kinoseek.media.identity import Stamp, stamp
from kinoseek.media.sidecars import sidecar_of
from kinoseek.models.encoder import Encoder
from kinoseek.models.naming import resolve
from kinoseek.pipeline.engine import Engine
from kinoseek.pipeline.engines import EngineName
from kinoseek.pipeline.runner import run
from kinoseek.pipeline.stage import SUBTITLES_KEY, Outcome, Stage
from kinoseek.pipeline.store import Store
from kinoseek.signals.picture.quality import Quality, keys_from

if TYPE_CHECKING:
    from kinoseek.media.subtitles import Cue

log = logging.getLogger(__name__)

COARSE = "only a first, coarse look so far; `index` completes it"
_COARSE_FILE_BYTES = 10**7  # a smaller video is done in full almost as quickly
_COARSE_TOTAL_BYTES = 10**10  # some minutes of work
_PROBLEMS_LOGGED = 20


@dataclass(frozen=True, kw_only=True)
class IndexOptions:
    speech: bool = False  # recognise the speech of videos without subtitles, after the pictures
    speech_model: PathLike | None = None
    quality: Quality | None = None  # by default, the one that this library was last given
    coarse_first: bool | None = None  # by default, if there is much new video
    cpu: float | None = None  # the most to use of the machine, in percent
    engine: EngineName = "local"
    address: str | None = None  # of a Ray cluster


@dataclass
class IndexReport:
    """What one run did. Each file is counted once, under one of the first five numbers."""

    embedded: int = 0
    reused: int = 0  # moved or copied, so its vectors were there already
    unchanged: int = 0
    skipped: int = 0
    failed: int = 0
    problems: list[FileStatus] = field(default_factory=list)  # failed, or readable only in part
    transcribed: int = 0

    def __str__(self) -> str:
        return (
            f"{self.embedded} indexed, {self.reused} moved or copied, {self.unchanged} unchanged, "
            + f"{self.transcribed} transcribed, " * bool(self.transcribed)
            + f"{self.skipped} skipped, {self.failed} failed"
        )


def log_report(report: IndexReport) -> None:
    for problem in report.problems[:_PROBLEMS_LOGGED]:
        log.warning("%s (%s): %s", problem.path, problem.state, problem.reason)
    if len(report.problems) > _PROBLEMS_LOGGED:
        log.warning("...and %d more; `kinoseek status` lists them.", len(report.problems) - _PROBLEMS_LOGGED)
    log.info("%s", report)


def only_writer(folder: Path) -> contextlib.AbstractContextManager[object]:
    busy = LibraryBusyError(
        f"Another kinoseek process is writing to the library at {folder}. Searching works meanwhile; "
        "run this again when it has finished."
    )
    try:
        return exclusive(folder / "writer.lock", busy)
    except OSError as error:
        raise LibraryError(f"The library at {folder} cannot be written: {error.strerror}.") from error


class Indexer:
    """One run over some files. Stages are imported only once there is work for them."""

    def __init__(
        self, files: Mapping[str, Found], store: Store, encoder: Encoder, engine: Engine, on_progress: OnProgress
    ) -> None:
        self._files, self._store, self._catalogue = files, store, Catalogue(store)
        self._encoder, self._engine, self._on_progress = encoder, engine, on_progress
        self.report = IndexReport()

    def look(self, quality: Quality, coarse_first: bool | None) -> None:
        pending = self._catalogue.pending(self._files, keys_from(quality, self._encoder))
        self.report.unchanged = len(self._files) - len(pending.pictures)
        for name in pending.subtitles:
            with self._store.transaction():
                self._read_lines(as_path(name))
        if pending.pictures:
            from kinoseek.signals.picture.extractor import CoarseStage, EmbedStage

            if large := self._worth_a_first_look(pending.unseen, coarse_first):
                with CoarseStage(self._encoder) as coarse:
                    self._run("A first look", coarse, large, self._record_coarse, hashing=False)
            with EmbedStage(self._encoder, quality) as stage:
                self._run("Reading files", stage, pending.pictures, self._record)
        self._catalogue.drop_replaced()

    def listen(self, model: PathLike | None) -> None:
        """Recognise the speech of videos that have no lines yet."""
        from kinoseek.signals.speech.recognition import DEFAULT_SPEECH_MODEL, SpeechStage

        silent = self._store.execute("SELECT path FROM files WHERE kind = 'video' AND key NOT NULL AND script IS NULL")
        if names := [name for (path,) in silent if (name := os.fsdecode(path)) in self._files]:
            self._run("Listening", SpeechStage(resolve(model or DEFAULT_SPEECH_MODEL)), names, self._record_speech)

    def _run(
        self,
        task: str,
        stage: Stage,
        names: Iterable[str],
        record: Callable[[Outcome, Stamp | None, str], None],
        hashing: bool = True,
    ) -> None:
        run(
            stage,
            [Clip(as_path(name)) for name in names],
            self._store,
            lambda outcome, seen: record(outcome, seen, stage.key),
            lambda state: self._on_progress(dataclasses.replace(state, task=task)),
            self._engine,
            hashing=hashing,
        )

    def _worth_a_first_look(self, names: list[str], asked: bool | None) -> list[str]:
        sizes = {name: self._files[name].size for name in names if Path(name).suffix.lower() in VIDEO_SUFFIXES}
        large = [name for name, size in sizes.items() if asked or size >= _COARSE_FILE_BYTES]
        if asked is False or (not asked and sum(map(sizes.__getitem__, large)) < _COARSE_TOTAL_BYTES):
            return []
        return [name for name in large if not self._was_moved(as_path(name))]

    def _was_moved(self, path: Path) -> bool:
        try:
            return self._store.known_fingerprint(path, stamp(path)) is not None
        except OSError:
            return False

    def _record_coarse(self, outcome: Outcome, seen: Stamp | None, key: str) -> None:
        if outcome.result:  # a failure is left for the full pass to judge
            self._catalogue.record(outcome, seen, key, COARSE)
            self._read_lines(outcome.clip.path)

    def _record(self, outcome: Outcome, seen: Stamp | None, key: str) -> None:
        status = self._catalogue.record(outcome, seen, key)
        count = status.state if outcome.error else "reused" if outcome.cached else "embedded"
        setattr(self.report, count, getattr(self.report, count) + 1)
        if status.state in ("failed", "partial"):
            self.report.problems.append(status)
        if outcome.result:
            self._read_lines(status.path)

    def _record_speech(self, outcome: Outcome, seen: Stamp | None, key: str) -> None:
        if outcome.result is None:
            self.report.problems.append(FileStatus(outcome.clip.path, "partial", f"no transcript: {outcome.reason}"))
        elif not outcome.cached or outcome.result.data != b"[]":
            self.report.transcribed += not outcome.cached
            self._read_lines(outcome.clip.path)

    def _read_lines(self, path: Path) -> None:
        """From the subtitles beside a video, else those inside it, else any speech that was recognised."""
        from kinoseek.media.subtitles import read_subtitles, unpack_cues

        name, version, cues = os.fsencode(path), self._files[str(path)].sidecar, list["Cue"]()
        if self._store.execute("SELECT 1 FROM files WHERE path = ? AND kind = 'video'", (name,)):
            try:
                cues = read_subtitles(sidecar) if version and (sidecar := sidecar_of(path)) else []
            except (MediaError, OSError) as error:
                self.report.problems.append(FileStatus(path, "partial", f"bad subtitles: {error}"))
                version = "unread"  # so that it is tried, and reported, again
            stored = """SELECT data FROM results WHERE fingerprint = (SELECT fingerprint FROM files WHERE path = ?)
                AND (key = ?2 OR key LIKE 'speech/%') ORDER BY key != ?2, rowid DESC"""
            for (data,) in self._store.execute(stored, (name, SUBTITLES_KEY)):
                cues = cues or unpack_cues(data)
        self._catalogue.set_lines(path, cues, version)
