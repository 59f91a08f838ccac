"""Run stages over candidates, turning each failure into a reason."""

import collections
import contextlib
import dataclasses
import json
import logging
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from kinoseek.core.errors import DatasetError, KinoseekError, MediaError
from kinoseek.core.progress import OnProgress
from kinoseek.core.textfile import read_text
from kinoseek.core.types import Clip, MediaInfo
from kinoseek.data.curate.rows import REFUSED, UNREADABLE, Candidate, alive
from kinoseek.media.identity import stamp
from kinoseek.models.endpoint import RefusalError
from kinoseek.pipeline.cache import Cache
from kinoseek.pipeline.engine import Engine
from kinoseek.pipeline.runner import run
from kinoseek.pipeline.stage import Outcome, Result, Stage

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Work:
    """Where a run's stages execute, and where their results are cached."""

    store: Cache
    on_progress: OnProgress
    engine: Engine | None = None
    total_failures: list[str] = field(default_factory=list)  # a sentence for each step that failed for all it was given

    def results(
        self, task: str, stage: Stage, rows: Sequence[Candidate], *, by_content: bool = True
    ) -> dict[Candidate, Result]:
        """Each live row's result, in order. A row that has none is dropped.

        Files with the same content share a result, unless `by_content` is false.
        """
        rows = alive(rows)
        if not rows:
            return {}
        done: dict[Clip, Outcome] = {}
        with stage if isinstance(stage, contextlib.AbstractContextManager) else contextlib.nullcontext():
            run(
                stage,
                list(dict.fromkeys(row.clip for row in rows)),
                self.store,
                lambda outcome, _: done.update({outcome.clip: outcome}),
                lambda state: self.on_progress(dataclasses.replace(state, task=task)),
                self.engine,
                hashing=by_content,
            )
        found = {}
        for row in rows:
            outcome = done[row.clip]
            if outcome.offline:
                raise drive_gone(row.path, outcome.reason)
            if outcome.result:
                found[row] = outcome.result
            else:
                kind = REFUSED if isinstance(outcome.error, RefusalError) else UNREADABLE
                row.reason = f"{kind}: {outcome.reason}"
        return found

    def essential_results(self, task: str, stage: Stage, rows: Sequence[Candidate]) -> dict[Candidate, Result]:
        """As `results`, for a stage that every clip must pass. If all fail, the cause is noted in `total_failures`."""
        rows = alive(rows)
        found = self.results(task, stage, rows)
        if rows and not found:
            self.total_failures.append(
                f"{task} failed for every clip, so nothing was written. {commonest_reason(rows)}"
            )
        return found

    def file_results(self, task: str, stage: Stage, rows: Sequence[Candidate]) -> dict[Candidate, Result]:
        """As `essential_results`, for a stage that reads each row's whole file."""
        rows = alive(rows)
        files = {row.path: Candidate(row.path) for row in rows}
        found = self.essential_results(task, stage, list(files.values()))
        for row in rows:
            row.reason = files[row.path].reason
        return {row: found[files[row.path]] for row in alive(rows)}

    def with_note(self, note: str) -> "Work":
        """The same, with this note on its reports of progress."""
        return dataclasses.replace(
            self, on_progress=lambda state: self.on_progress(dataclasses.replace(state, note=note))
        )

    def cached(self, path: Path, key: str) -> Result | None:
        """A file's result, if it is known without any work."""
        try:
            fingerprint = self.store.known_fingerprint(path, stamp(path))
        except (MediaError, OSError):  # a stage that reads the file will report it
            return None
        return self.store.result(fingerprint, key) if fingerprint else None

    def recalled(self, method: str, digest: str) -> bytes | None:
        """What `remember` was given. `digest` names all that the method worked on."""
        result = self.store.result(digest, method)
        return result.data if result else None

    def remember(self, method: str, digest: str, data: bytes) -> None:
        """Cache what was computed from several files."""
        self.store.put_result(digest, method, Result(MediaInfo("video", 0.0, None, None), data))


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
