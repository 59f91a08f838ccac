"""Run stages over candidates, turning each failure into a reason."""

import contextlib
import dataclasses
import json
import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kinoseek.core.errors import KinoseekError
from kinoseek.core.progress import OnProgress
from kinoseek.core.textfile import read_text
from kinoseek.data.curate.rows import Candidate, alive
from kinoseek.pipeline.engine import Engine
from kinoseek.pipeline.runner import outcomes
from kinoseek.pipeline.stage import Result, Stage
from kinoseek.pipeline.store import Store

log = logging.getLogger(__name__)

UNREADABLE = "unreadable"


@dataclass(frozen=True)
class Work:
    store: Store
    on_progress: OnProgress
    engine: Engine | None = None

    def results(self, task: str, stage: Stage, rows: Sequence[Candidate]) -> dict[Candidate, Result]:
        """For the rows that are still alive afterwards, in order."""
        rows, found = alive(rows), {}
        with stage if isinstance(stage, contextlib.AbstractContextManager) else contextlib.nullcontext():
            done = outcomes(
                stage,
                [row.clip for row in rows],
                self.store,
                lambda state: self.on_progress(dataclasses.replace(state, task=task)),
                self.engine,
            )
        for row, outcome in zip(rows, done, strict=True):
            if outcome.result:
                found[row] = outcome.result
            else:
                row.reason = f"{UNREADABLE}: {outcome.reason}"
        return found


def metadata_of(video: Path) -> dict[str, Any]:
    """What yt-dlp or img2dataset left beside the file."""
    for path in (video.with_suffix(".info.json"), video.with_suffix(".json")):
        if path.is_file():
            try:
                return dict(json.loads(read_text(path)))
            except (ValueError, TypeError, KinoseekError) as error:
                log.warning("%s is not a JSON object, and is ignored: %s", path, error)
    return {}
