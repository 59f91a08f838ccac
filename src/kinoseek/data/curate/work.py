"""Run stages over candidates, turning each failure into a reason."""

import collections
import contextlib
import dataclasses
import json
import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kinoseek.core.errors import DatasetError, KinoseekError
from kinoseek.core.progress import OnProgress
from kinoseek.core.textfile import read_text
from kinoseek.data.curate.rows import REFUSED, UNREADABLE, Candidate, alive
from kinoseek.models.endpoint import RefusalError
from kinoseek.pipeline.cache import Cache
from kinoseek.pipeline.engine import Engine
from kinoseek.pipeline.runner import outcomes
from kinoseek.pipeline.stage import Result, Stage

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Work:
    """Where a run's stages execute, and where their results are cached."""

    store: Cache
    on_progress: OnProgress
    engine: Engine | None = None

    def results(self, task: str, stage: Stage, rows: Sequence[Candidate]) -> dict[Candidate, Result]:
        """Each live row's result, in order. A row that has none is dropped."""
        rows = alive(rows)
        with stage if isinstance(stage, contextlib.AbstractContextManager) else contextlib.nullcontext():
            done = outcomes(
                stage,
                [row.clip for row in rows],
                self.store,
                lambda state: self.on_progress(dataclasses.replace(state, task=task)),
                self.engine,
            )
        for outcome in done:
            if outcome.offline:
                raise drive_gone(outcome.clip.path, outcome.reason)
        found = {}
        for row, outcome in zip(rows, done, strict=True):
            if outcome.result:
                found[row] = outcome.result
            else:
                kind = REFUSED if isinstance(outcome.error, RefusalError) else UNREADABLE
                row.reason = f"{kind}: {outcome.reason}"
        return found

    def essential_results(self, task: str, stage: Stage, rows: Sequence[Candidate]) -> dict[Candidate, Result]:
        """As `results`, for a stage that every clip must pass. If all fail, the run stops with their cause."""
        rows = alive(rows)
        found = self.results(task, stage, rows)
        if rows and not found:
            raise DatasetError(f"{task} failed for every clip, so nothing was written. {commonest_reason(rows)}")
        return found


def drive_gone(path: Path, cause: str) -> DatasetError:
    return DatasetError(f"The drive or folder of {path} has gone: {cause}. Connect it and run again to resume.")


def commonest_reason(dropped: Sequence[Candidate]) -> str:
    """A sentence on why most of these rows were dropped."""
    reason, count = collections.Counter(row.reason for row in dropped).most_common(1)[0]
    example = next(row for row in dropped if row.reason == reason)
    return f"For {count} of {len(dropped)}, such as {example.clip}, the reason is {reason}"


def metadata_of(video: Path) -> dict[str, Any]:
    """What yt-dlp or img2dataset left beside the file."""
    for path in (video.with_suffix(".info.json"), video.with_suffix(".json")):
        if path.is_file():
            try:
                return dict(json.loads(read_text(path)))
            except (ValueError, TypeError, KinoseekError) as error:
                log.warning("%s is not a JSON object, and is ignored: %s", path, error)
    return {}
