"""What a run is given, and what it reports."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from kinoseek.core.progress import OnProgress
from kinoseek.core.types import PathLike
from kinoseek.evaluation.metrics import Figures
from kinoseek.evaluation.seen import TrainingRecord, entries_by_content, entries_by_name
from kinoseek.pipeline.stage import Results
from kinoseek.training.examples import SplitExamples, TrainingExample
from kinoseek.training.processes import Processes
from kinoseek.training.run_folder import RunFolder


@dataclass(frozen=True)
class TrainReport:
    """What a run of `train` made. `before` and `after` are measured on the held-back clips."""

    model: Path
    steps: int
    clips: int
    held_back: int
    unreadable: int
    before: Figures
    after: Figures
    clips_per_second: float | None = None
    unchanged: bool = False  # `adapt` found nothing that helps


@dataclass(frozen=True, kw_only=True)
class TrainingJob:
    """Everything about a run but its recipe."""

    examples: SplitExamples
    start: PathLike | None
    steps: int | None
    seed: int
    folder: RunFolder
    cache_folder: Path
    processes: Processes
    on_progress: OnProgress


def training_record(
    origin: PathLike | None, seen: Sequence[TrainingExample], cache: Results | None, on_progress: OnProgress
) -> TrainingRecord:
    """The record of a model that starts from `origin` and sees these examples. With no cache, names stand for files."""
    clips = list(dict.fromkeys(example.clip for example in seen))
    entries = entries_by_name(clips) if cache is None else entries_by_content(clips, cache, on_progress)
    return TrainingRecord.of_model(Path(origin).expanduser() if origin else None).extended(entries)
