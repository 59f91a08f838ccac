"""The `eval` command."""

import contextlib
import logging
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from kinoseek.captioning.settings import CaptionSettings
from kinoseek.core.errors import DatasetError, UsageError
from kinoseek.core.progress import OnProgress, no_progress
from kinoseek.core.remote import as_path
from kinoseek.core.types import Clip, PathLike
from kinoseek.data.readers.reading import read_dataset
from kinoseek.data.readers.table import Dataset
from kinoseek.evaluation.captions import captioner_ref
from kinoseek.evaluation.embedding import Protocol, unusable
from kinoseek.evaluation.exam import Attempt, Exam, TaskName, units_of, without_units
from kinoseek.evaluation.generation.protocol import GenerationSettings
from kinoseek.evaluation.labels import prompt_list
from kinoseek.evaluation.report import check_report_path, write_report
from kinoseek.evaluation.results import TRAINING_SET, Settings, compare
from kinoseek.evaluation.results import Evaluation as Evaluation
from kinoseek.evaluation.seen import TrainingRecord, entries_by_content, entries_by_name
from kinoseek.evaluation.standard import published_figures
from kinoseek.evaluation.tasks import class_names
from kinoseek.indexing.caching import LibraryCache
from kinoseek.media.files import is_file
from kinoseek.models.naming import DEFAULT_MODEL, ModelRef, resolve

log = logging.getLogger(__name__)

_DEFAULT_PROMPTS = "action"
# The column that each task needs. By default, the first task that the data suits is chosen.
_NEEDS: dict[TaskName, str] = {
    "localisation": "step",
    "retrieval": "caption",
    "classification": "label",
    "moments": "caption",
    "captions": "caption",
    "generation": "caption",  # or a label
}
_MOMENT_LAYOUTS = ("activitynet-moments", "charades-sta", "qvhighlights")
_PARAGRAPH_LAYOUTS = ("activitynet", "didemo", "didemo-proposals")


@dataclass(frozen=True)
class _Overlap:
    """What becomes of the clips that a model was trained on."""

    trained_on: int = 0
    left_out: frozenset[Clip] = frozenset()
    is_training_set: bool = False


def eval(
    data: PathLike | Dataset,
    *,
    model: PathLike | None = None,
    protocol: Protocol = "search",
    split: str | None = None,
    media: PathLike | None = None,
    layout: str | None = None,
    columns: Mapping[str, str] | None = None,
    task: TaskName | None = None,
    prompts: PathLike = _DEFAULT_PROMPTS,
    settings: Mapping[str, object] | None = None,
    dual_softmax: bool = False,
    against: PathLike | None = None,
    skip_missing: bool = False,
    include_trained: bool = False,
    report: PathLike | None = None,
    library: PathLike | None = None,
    on_progress: OnProgress = no_progress,
) -> list[Evaluation]:
    """Evaluate a model. The first result is its own; dual softmax and `against` each add theirs.

    Clips that either model was trained or selected on are left out, unless `include_trained` is set. `settings`
    are those of the tasks `captions` and `generation`.
    """
    whole = _read(data, media, layout, columns, task)
    listed = whole.select(split, ("test", "val"))
    task = _choose_task(listed, task)
    _check_options(task, protocol, prompts, dual_softmax)
    if task == "generation":
        _check_generation([model, *([against] if against else [])], report)
    elif settings and task != "captions":
        raise UsageError(f"--set applies only to captions and generation, and the task is {task}.")
    generation = GenerationSettings.of(settings if settings and task == "generation" else {})
    captioning = CaptionSettings.of(settings if settings and task == "captions" else {})
    if report:
        check_report_path(as_path(report))
    units = units_of(listed, task)
    missing = [(clip, "not found") for clip in units if not is_file(clip.path)]
    needs_clips = task != "generation" or generation.needs_clips
    if needs_clips and missing and (not skip_missing or len(missing) == len(units)):
        raise unusable(missing, len(units))

    names = [model, *([against] if against else [])]
    models = [
        captioner_ref(name, captioning) if task == "captions" else resolve(name or DEFAULT_MODEL) for name in names
    ]
    records = [_training_record(ref) for ref in models]
    absent = {clip for clip, _ in missing}
    present = [clip for clip in units if clip not in absent]
    overlap = _overlap(present, _seen(present, records, library, on_progress), task, include_trained)
    exam = Exam(
        data=without_units(listed, overlap.left_out, task),
        task=task,
        protocol=protocol,
        classes=class_names(whole) if task == "classification" else [],
        prompts=prompts,
        captioning=captioning,
        generation=generation,
        dual_softmax=dual_softmax,
        skip_missing=skip_missing,
        library=library,
        on_progress=on_progress,
    )
    attempts = [
        [_marked(attempt, overlap, record) for attempt in exam.take(ref)]
        for ref, record in zip(models, records, strict=True)
    ]
    evaluations = [_evaluation(attempt) for attempt in attempts[0]]
    if against:
        evaluations += [_evaluation(second, baseline=first) for first, second in zip(*attempts, strict=True)]
    if report:
        write_report(as_path(report), evaluations, next(iter(attempts[0][0].sections.values())))
    return evaluations


def _read(
    data: PathLike | Dataset,
    media: PathLike | None,
    layout: str | None,
    columns: Mapping[str, str] | None,
    task: str | None,
) -> Dataset:
    if isinstance(data, Dataset):
        if media or layout or columns:
            raise UsageError("`media`, `layout` and `columns` say how to read a file. Give them to `read_dataset`.")
        return data
    found = read_dataset(data, media=media, layout=layout, columns=columns)
    if task == "moments" and found.layout == "activitynet":  # the same file, read a sentence at a time
        return read_dataset(data, media=media, layout="activitynet-moments")
    return found


def _choose_task(data: Dataset, task: TaskName | None) -> TaskName:
    if task is None and data.layout in _MOMENT_LAYOUTS:
        task = "moments"
    task = task or next((name for name, column in _NEEDS.items() if data.has(column)), "retrieval")
    if task not in _NEEDS:
        raise UsageError(f"The task must be one of {', '.join(_NEEDS)}, not {task!r}.")
    if not data.has(_NEEDS[task]) and not (task == "generation" and data.has("label")):
        raise DatasetError(f"{data.origin} has no {_NEEDS[task]}s, which {task} needs.")
    if task == "moments" and (data.layout in _PARAGRAPH_LAYOUTS or math.inf in data.column("end")):
        raise DatasetError(f"{data.origin} does not give each sentence a `start` and an `end`, which moments needs.")
    return task


def _check_options(task: TaskName, protocol: str, prompts: PathLike, dual_softmax: bool) -> None:
    if task == "moments" and protocol != "search":
        raise UsageError("Moments are found by `search`, so --protocol paper does not apply.")
    if task == "captions" and protocol != "search":
        raise UsageError("Captions are written as `curate` writes them, so --protocol paper does not apply.")
    if dual_softmax and task != "retrieval":
        raise UsageError("Dual softmax applies only to retrieval.")
    if prompts != _DEFAULT_PROMPTS and task != "classification":
        raise UsageError(f"--prompts applies only to classification, and the task is {task}.")
    prompt_list(prompts)  # a fault in the file should show before the long work


def _check_generation(models: Sequence[PathLike | None], report: PathLike | None) -> None:
    from kinoseek.models.diffusion.generator import generator_config

    if report:
        raise UsageError("--report shows missed queries, and generation has none.")
    for model in models:
        if model is None:
            raise UsageError("Generation needs --model: a folder that `train --recipe text-to-video` wrote.")
        generator_config(Path(model).expanduser())  # a fault of the second model should show before the long work


def _training_record(model: ModelRef) -> TrainingRecord:
    record = TrainingRecord.of_model(Path(model.name) if model.is_local else None)
    if record.coverage in ("missing", "incomplete"):
        log.warning(
            "%s, or a model that it was started from, was trained before kinoseek recorded the clips. "
            "Clips of that training cannot be left out of this test.",
            model.name,
        )
    return record


def _seen(
    clips: list[Clip], records: Sequence[TrainingRecord], library: PathLike | None, on_progress: OnProgress
) -> frozenset[Clip]:
    """The clips that any of the models has seen."""
    if not any(len(record.entries) for record in records):
        return frozenset()
    with contextlib.closing(LibraryCache(library)) as cache:
        by_content = entries_by_content(clips, cache, on_progress)
    by_name = entries_by_name(clips)
    is_seen = np.any([record.has_seen(by_content, by_name) for record in records], axis=0)
    return frozenset(clips[number] for number in np.flatnonzero(is_seen))


def _overlap(clips: list[Clip], seen: frozenset[Clip], task: TaskName, include_trained: bool) -> _Overlap:
    if not seen:
        return _Overlap()
    counted = f"{len(seen)} of the {len(clips)} clips were trained on"
    if include_trained:
        log.warning("%s, and are scored as you asked. The figures flatter the model.", counted)
        return _Overlap(len(seen))
    min_clips = 2 if task == "retrieval" else 1  # a lone clip is always found
    if len(clips) - len(seen) < min_clips:
        log.warning("%s, so there is no test. These training-set figures say nothing of new clips.", counted)
        return _Overlap(len(seen), is_training_set=True)
    log.warning("%s, and are left out. Compare the figures only with others on the same clips.", counted)
    return _Overlap(len(seen), left_out=seen)


def _marked(attempt: Attempt, overlap: _Overlap, record: TrainingRecord) -> Attempt:
    """The attempt, saying how its clips stand to the model's training."""
    prefix = TRAINING_SET if overlap.is_training_set else ""
    settings: Settings = {
        "trained_on": overlap.trained_on,
        "left_out": len(overlap.left_out),
        "training_record": record.coverage,
    }
    return Attempt({prefix + name: trials for name, trials in attempt.sections.items()}, attempt.settings | settings)


def _evaluation(attempt: Attempt, baseline: Attempt | None = None) -> Evaluation:
    settings = attempt.settings
    evaluation = Evaluation.of_trials(attempt.sections, settings)
    is_standard = not (settings["missing"] or settings["dual_softmax"] or settings["trained_on"])
    has_published_figures = settings["task"] not in ("moments", "captions", "generation")
    if is_standard and has_published_figures:
        evaluation.published = published_figures(settings["layout"], settings["split"], settings)
    if baseline:
        evaluation.comparison = {name: compare(baseline.sections[name], t) for name, t in attempt.sections.items()}
    return evaluation
