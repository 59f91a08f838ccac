"""Bring a library's catalogue up to date with files on disk."""

import logging
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path

from kinoseek.encoders.encoder import Encoder
from kinoseek.errors import LibraryBusyError, LibraryError
from kinoseek.library.catalogue import Catalogue, FileStatus
from kinoseek.locks import exclusive
from kinoseek.media.find import find_media
from kinoseek.media.identity import Stamp
from kinoseek.pipeline.progress import OnProgress
from kinoseek.pipeline.runner import run
from kinoseek.pipeline.stage import Outcome
from kinoseek.pipeline.store import Store
from kinoseek.stages.embed import EmbedStage
from kinoseek.types import Clip

log = logging.getLogger(__name__)


@dataclass
class IndexReport:
    """What one run did. Each file is counted once, under one of the five numbers."""

    embedded: int = 0
    reused: int = 0  # moved or copied, so its vectors were there already
    unchanged: int = 0
    skipped: int = 0
    failed: int = 0
    problems: list[FileStatus] = field(default_factory=list)  # failed, or readable only in part

    def __str__(self) -> str:
        return (
            f"{self.embedded} indexed, {self.reused} moved or copied, {self.unchanged} unchanged, "
            f"{self.skipped} skipped, {self.failed} failed"
        )


def only_writer(folder: Path) -> AbstractContextManager[object]:
    busy = LibraryBusyError(
        f"Another kinoseek process is writing to the library at {folder}. Searching works meanwhile; "
        "run this again when it has finished."
    )
    try:
        return exclusive(folder / "writer.lock", busy)
    except OSError as error:
        raise LibraryError(f"The library at {folder} cannot be written: {error.strerror}.") from error


def list_files(paths: list[Path], catalogue: Catalogue) -> list[Path]:
    """A path that is known but absent is no error: its drive may be unplugged."""
    offline = [path for path in paths if not path.exists() and catalogue.files_under(path)]
    for path in offline:
        log.warning("%s is offline; what was indexed there stays searchable.", path)
    return find_media(path for path in paths if path not in offline)


def index_files(files: list[Path], encoder: Encoder, store: Store, on_progress: OnProgress) -> IndexReport:
    catalogue = Catalogue(store)
    with EmbedStage(encoder) as stage:
        pending = catalogue.pending(files, stage.key)
        report = IndexReport(unchanged=len(files) - len(pending))

        def record(outcome: Outcome, stamp: Stamp | None) -> None:
            status = catalogue.record(outcome, stamp, stage.key)
            count = status.state if outcome.error else "reused" if outcome.cached else "embedded"
            setattr(report, count, getattr(report, count) + 1)
            if status.state in ("failed", "partial"):
                report.problems.append(status)

        run(stage, [Clip(path) for path in pending], store, record, on_progress)
    catalogue.drop_replaced()
    return report
