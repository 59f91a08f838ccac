"""The `train` command."""

import contextlib
import dataclasses
import json
import logging
from collections.abc import Mapping
from pathlib import Path

import xxhash

from kinoseek.core.errors import UsageError
from kinoseek.core.folders import cache_folder, library_folder
from kinoseek.core.progress import OnProgress, no_progress
from kinoseek.core.remote import Remote, as_path
from kinoseek.core.types import PathLike, Paths, as_paths
from kinoseek.data.readers.reading import read_datasets
from kinoseek.models.checkpoints.model_folder import read_config
from kinoseek.models.naming import resolve
from kinoseek.training.adapt import AdaptedModel, adapt
from kinoseek.training.examples import SplitExamples, clip_examples, split_examples
from kinoseek.training.fit import fit
from kinoseek.training.job import TrainingJob
from kinoseek.training.job import TrainReport as TrainReport
from kinoseek.training.processes import Processes
from kinoseek.training.recipe import AdaptSettings, LoopSettings, Size, Stages, check_continuable, load_recipe
from kinoseek.training.run_folder import RunFolder, Trainable
from kinoseek.training.tasks import task_for
from kinoseek.training.tasks.base import AnyTask

log = logging.getLogger(__name__)


def train(
    data: Paths,
    *,
    recipe: PathLike,
    out: PathLike,
    start: PathLike | None = None,
    size: Size = "base",
    steps: int | None = None,
    fraction: float = 1.0,
    settings: Mapping[str, object] | None = None,
    split: str | None = None,
    media: PathLike | None = None,
    layout: str | None = None,
    columns: Mapping[str, str] | None = None,
    seed: int = 0,
    library: PathLike | None = None,
    on_progress: OnProgress = no_progress,
) -> TrainReport:
    """Write a model folder to `out`. The same call again resumes a run that was stopped.

    `start` is a model to continue. `settings` change keys of the recipe in every stage.
    """
    if not 0 < fraction <= 1 or (steps or 0) < 0 or seed < 0:
        raise UsageError("The fraction must be above 0 and at most 1, and steps and seed cannot be negative.")
    out = as_path(out).absolute()
    if isinstance(out, Remote):
        raise UsageError(f"--out takes a folder on a drive, and not {out}. Train into one, and copy it there.")
    stages = load_recipe(recipe, size, settings or {})
    if start:
        check_continuable(stages[0], settings or {})
    processes = Processes.join()
    loop_stages = [stage for stage in stages if isinstance(stage, LoopSettings)]
    task = task_for(loop_stages) if loop_stages else None  # `adapt` does not need the loop
    paths = as_paths(data)
    read = task.read if task else read_datasets
    datasets = read(paths, media=media, layout=layout, columns=columns)
    examples_of = task.examples if task else clip_examples
    examples = split_examples(datasets, split, stages[0].validation_share, fraction, seed, examples_of)
    facts = {"recipe": [stage.model_dump() for stage in stages], "seed": seed}
    revision = start and (task.revision(start) if task else resolve(start).revision)
    folder = RunFolder(out, _signature(examples, facts, steps, revision))
    config = read_config(out)
    if config:
        log.info("%s already holds the result of this very run.", out)
        return TrainReport(out, **config["training"]["report"])

    job = TrainingJob(
        examples=examples,
        start=start,
        steps=steps,
        seed=seed,
        folder=folder,
        cache_folder=_cache_folder(stages, library),
        processes=processes,
        on_progress=on_progress if processes.is_main else no_progress,
    )
    processes.accelerator.wait_for_everyone()
    with folder.owned() if processes.is_main else contextlib.nullcontext():
        model, report = _run(task, stages, job)
        processes.accelerator.wait_for_everyone()
        if processes.is_main:
            stored = dataclasses.asdict(report)
            del stored["model"]  # the folder may move
            model.save(out, facts | {"report": stored})
            folder.tidy()
    processes.accelerator.wait_for_everyone()
    return report


def _run(task: AnyTask | None, stages: Stages, job: TrainingJob) -> tuple[AdaptedModel | Trainable, TrainReport]:
    if task:
        return fit(task, job)
    assert isinstance(stages[0], AdaptSettings)
    return adapt(stages[0], job)


def _cache_folder(stages: Stages, library: PathLike | None) -> Path:
    """Vectors are shared with `eval`. Frames are large, so unless a library is named they go to the cache folder."""
    return library_folder(library) if library or isinstance(stages[0], AdaptSettings) else cache_folder() / "training"


def _signature(examples: SplitExamples, *facts: object) -> str:
    """A hash of all that decides a run's result. Stored runs hold it, so its form cannot change."""
    digest = xxhash.xxh3_128(json.dumps(facts, sort_keys=True).encode())
    for side, own in (("training", examples.training), ("validation", examples.validation)):
        for example in own:
            fields = ", ".join(f"{key.name}={getattr(example, key.name)!a}" for key in dataclasses.fields(example))
            digest.update(f"({side!a}, Example({fields}))".encode())
    return digest.hexdigest()
