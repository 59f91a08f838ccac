"""The `shots` command."""

import contextlib
from typing import get_args

from kinoseek.core.errors import MediaError, UsageError
from kinoseek.core.progress import OnProgress, no_progress
from kinoseek.core.remote import as_path
from kinoseek.core.types import Clip, PathLike
from kinoseek.indexing.caching import LibraryCache
from kinoseek.pipeline.runner import outcomes
from kinoseek.signals.cuts.shots import Detector, Scan, ScanStage, Shot


def shots(
    video: PathLike,
    *,
    detector: Detector = "default",
    library: PathLike | None = None,
    on_progress: OnProgress = no_progress,
) -> list[Shot]:
    """A video's shots, end to end. `content` is the detector that InternVid used, which finds hard cuts only."""
    if detector not in get_args(Detector):
        raise UsageError(f"The detector must be `default` or `content`, not {detector!r}.")
    with contextlib.closing(LibraryCache(library)) as store:
        [outcome] = outcomes(ScanStage(detector), [Clip(as_path(video).absolute())], store, on_progress)
    if outcome.result is None or outcome.result.info.kind == "photo":
        raise MediaError(f"{outcome.clip}: {outcome.reason if outcome.error else 'a photo has no shots'}.")
    return Scan.of(outcome.result).shots
