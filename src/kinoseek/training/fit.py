"""Take one of the papers' models through its recipe's stages."""

import contextlib
import logging
import math
from collections.abc import Sequence

import torch

from kinoseek.core.errors import TrainingError
from kinoseek.evaluation.metrics import Figures
from kinoseek.evaluation.seen import TrainingRecord
from kinoseek.indexing.caching import LibraryCache
from kinoseek.pipeline.cache import Cache
from kinoseek.training.job import TrainingJob, TrainReport, training_record
from kinoseek.training.logs import Logs
from kinoseek.training.loop import Loop, Schedule
from kinoseek.training.recipe import LoopSettings
from kinoseek.training.run_folder import RunState, Trainable
from kinoseek.training.tasks.base import AnyTask, TrainingData

log = logging.getLogger(__name__)


def fit(task: AnyTask, job: TrainingJob) -> tuple[Trainable, TrainReport]:
    """Train, from the folder's checkpoint if it has one. The record of the clips is saved before the first step."""

    def start_model() -> Trainable:
        torch.manual_seed(job.seed)
        return task.start_model(job.start, job.examples.captions)

    model = start_model()
    state = job.folder.resumed_state()
    with contextlib.closing(LibraryCache(job.cache_folder)) as cache:
        with job.processes.accelerator.local_main_process_first():
            data = task.load_data(job, model, cache)
            if job.processes.is_main:
                _record(task, job, data, cache).save(job.folder.path)
        schedules = _schedules(task.stages, data, job.steps)
        _run_stages(task, job, model, schedules, state)
        last = max((stage for stage, schedule in enumerate(schedules) if schedule.steps), default=0)
        has_changed = task.finish(model, last, start_model)
        if not all(parameter.isfinite().all() for parameter in model.module.parameters()):
            raise TrainingError("The last step left weights that are not finite; try a lower `lr`.")
        after = None if has_changed else _last_check(task.stages[last], state)
        after = after or task.learner(model, last, job.processes).validate(data.batches[last])
    return model, TrainReport(
        model=job.folder.path,
        steps=len(state.losses),
        clips=len(data.examples.training),
        held_back=len(data.examples.validation),
        unreadable=data.unreadable,
        before=state.validations[0][1] if state.validations else {},
        after=after,
        clips_per_second=state.clips / state.seconds if state.seconds else None,
    )


def _record(task: AnyTask, job: TrainingJob, data: TrainingData, cache: Cache) -> TrainingRecord:
    """Held-back clips count only where they choose the weights, or when to stop."""
    selects = any(stage.keep == "best" or (stage.patience and job.steps is None) for stage in task.stages)
    seen = data.examples.all if selects else data.examples.training
    if job.steps == 0:
        seen = []
    return training_record(task.origin(job.start), seen, cache if data.has_files else None, job.on_progress)


def _run_stages(task: AnyTask, job: TrainingJob, model: Trainable, schedules: list[Schedule], state: RunState) -> None:
    logs = Logs(job.folder.path, len(state.losses)) if job.processes.is_main else None
    loop = Loop(model, job, state, logs, total_steps=sum(schedule.steps for schedule in schedules))
    try:
        for stage, schedule in enumerate(schedules):
            if schedule.steps or stage == 0:  # also for stages that are done, as each shapes the model for the next
                task.begin_stage(model, stage)
            if stage != state.stage:
                continue
            if state.step and job.folder.checkpoint:
                log.info("Resuming after step %d.", len(state.losses))
                job.folder.load_checkpoint(model)
            loop.run(schedule, task.learner(model, stage, job.processes))
    finally:
        if logs:
            logs.close(state.losses, state.validations)


def _last_check(settings: LoopSettings, state: RunState) -> Figures | None:
    """The loop's last figures, if they are those of the weights that it left."""
    if settings.keep == "last" and settings.validations and state.validations:
        return state.validations[-1][1]
    return None


def _schedules(stages: Sequence[LoopSettings], data: TrainingData, total_steps: int | None) -> list[Schedule]:
    natural = [settings.epochs * batches.epoch_steps for settings, batches in zip(stages, data.batches, strict=True)]
    counts = [math.ceil(steps) for steps in natural] if total_steps is None else _shared(total_steps, natural)
    return [
        Schedule(settings, batches, steps, may_stop_early=total_steps is None)
        for settings, batches, steps in zip(stages, data.batches, counts, strict=True)
    ]


def _shared(total: int, natural: Sequence[float]) -> list[int]:
    """Share steps among the stages in their own proportions. If there are too few, the last stages get them."""
    counts: list[int] = []
    for stage in reversed(range(1, len(natural))):
        fair = max(1, round(total * natural[stage] / sum(natural)))
        counts.insert(0, min(total - sum(counts), fair))
    return [total - sum(counts), *counts]
