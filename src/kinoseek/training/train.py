"""The `train` command."""

import contextlib
import dataclasses
import json
import logging
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
import xxhash
from accelerate import Accelerator

from kinoseek.core.errors import UsageError
from kinoseek.core.progress import OnProgress, no_progress
from kinoseek.core.types import PathLike, Paths, as_paths
from kinoseek.data.readers.reading import read_dataset
from kinoseek.evaluation.metrics import Figures
from kinoseek.models.checkpoints.model_folder import read_config
from kinoseek.models.naming import resolve
from kinoseek.training.examples import Examples, split_examples
from kinoseek.training.recipe import Adapt, Size, load_recipe
from kinoseek.training.run_folder import RunFolder

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class TrainReport:
    """`before` and `after` are measured on the held-back clips."""

    model: Path
    steps: int
    clips: int
    held_back: int
    unreadable: int
    before: Figures
    after: Figures
    clips_per_second: float | None = None
    unchanged: bool = False  # `adapt` found nothing that helps


def train(
    data: Paths,
    *,
    recipe: PathLike,
    out: PathLike,
    start: PathLike | None = None,
    size: Size = "base",
    steps: int | None = None,
    fraction: float = 1.0,
    settings: Mapping[str, Any] | None = None,
    split: str | None = None,
    media: PathLike | None = None,
    layout: str | None = None,
    seed: int = 0,
    library: PathLike | None = None,
    on_progress: OnProgress = no_progress,
) -> TrainReport:
    """Write a model folder to `out`. The same call again resumes a run that was stopped.

    `start` is a model to continue. `settings` change keys of the recipe in every stage.
    """
    if not 0 < fraction <= 1 or (steps or 0) < 0 or seed < 0:
        raise UsageError("The fraction must be above 0 and at most 1, and steps and seed cannot be negative.")
    stages = load_recipe(recipe, size, settings or {})
    datasets = [read_dataset(path, media=media, layout=layout) for path in as_paths(data)]
    examples = split_examples(datasets, split, stages[0].validation_share, fraction, seed)
    facts = {"recipe": [stage.model_dump() for stage in stages], "seed": seed}
    signature = _signature(examples, facts, steps, start and resolve(start).revision)
    accelerator = Accelerator(cpu=os.environ.get("KINOSEEK_DEVICE") == "cpu" or not torch.accelerator.is_available())
    folder = RunFolder(Path(out).expanduser().absolute(), signature)
    if config := read_config(folder.path):
        log.info("%s already holds the result of this very run.", folder.path)
        return TrainReport(folder.path, **config["training"]["report"])

    accelerator.wait_for_everyone()
    with folder.owned() if accelerator.is_main_process else contextlib.nullcontext():
        model: Any
        if isinstance(stages[0], Adapt):
            from kinoseek.training.adapt import adapt

            if accelerator.num_processes > 1:
                raise UsageError("`adapt` runs in one process.")
            model, found = adapt(examples, stages[0], start, steps, seed, folder.path, library, on_progress)
        else:
            from kinoseek.training.fit import fit

            progress = on_progress if accelerator.is_main_process else no_progress
            model, found = fit(examples, stages, start, steps, seed, folder, accelerator, progress)
        accelerator.wait_for_everyone()
        if accelerator.is_main_process:
            model.save(folder.path, facts | {"report": found})
            folder.tidy()
    accelerator.wait_for_everyone()
    return TrainReport(folder.path, **found)


def _signature(examples: Examples, *facts: object) -> str:
    digest = xxhash.xxh3_128(json.dumps(facts, sort_keys=True).encode())
    for side in dataclasses.fields(examples):
        for example in getattr(examples, side.name):
            digest.update(ascii((side.name, example)).encode())
    return digest.hexdigest()
