"""The training loop."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch

from kinoseek.core.errors import TrainingError
from kinoseek.core.progress import Progress
from kinoseek.training.batch import Batches
from kinoseek.training.job import TrainingJob
from kinoseek.training.learner import Learner
from kinoseek.training.logs import Logs
from kinoseek.training.recipe import LoopSettings
from kinoseek.training.run_folder import RunState, Trainable

_MIN_RATE = 0.01  # of the peak
_CHECKPOINT_COST = 0.03  # the share of time that saving may take
_PARAMETERS_SAVED_A_SECOND = 30e6  # a guess until the first save is timed


@dataclass(frozen=True)
class Schedule:
    """One stage's steps: their batches, their learning rates, and when to validate."""

    settings: LoopSettings
    batches: Batches
    steps: int
    may_stop_early: bool

    def rate(self, step: int) -> float:
        """The learning rate. Epochs are shares of the stage, so that a set number of steps keeps the shape."""
        settings = self.settings
        epoch = settings.epochs * step / self.steps
        warmup = math.ceil(self.steps * settings.warmup_epochs / settings.epochs)
        if step < warmup:
            share = (step + 1) / warmup
        elif settings.schedule == "cosine":
            share = max(_MIN_RATE, (1 + math.cos(math.pi * (step - warmup) / (self.steps - warmup))) / 2)
        else:
            share = 1.0
        return settings.lr * share * settings.lr_decay ** math.floor(epoch + 1e-9)

    def validates_after(self, steps: int) -> bool:
        if not self.settings.validations:
            return False
        epochs_between = math.ceil(self.steps / self.settings.validations / self.batches.epoch_steps)
        return steps == self.steps or steps % (epochs_between * self.batches.epoch_steps) == 0


@dataclass
class Loop:
    """Runs stages one after another, and keeps `state` in step with them."""

    model: Trainable
    job: TrainingJob
    state: RunState
    logs: Logs | None  # only the main process writes
    total_steps: int

    def run(self, schedule: Schedule, learner: Learner[Any, Any]) -> None:
        """Take the stage from wherever `state` says that it stands to its end."""
        state = self.state
        optimiser = _optimiser(learner, schedule.settings)
        if state.step:
            optimiser.load_state_dict(self.job.folder.resumed_optimiser())
        if not state.losses:
            self._validate(schedule, learner)
        save_if_due = self._saver(optimiser)
        started = time.perf_counter()
        for batch in schedule.batches.training(range(state.step, schedule.steps)):
            if schedule.may_stop_early and state.since_best >= (schedule.settings.patience or math.inf):
                break
            rate = schedule.rate(state.step)
            for group in optimiser.param_groups:
                group["lr"] = rate
            loss = learner.backward(batch, (self.job.seed, state.stage, state.step))
            self._check_finite(loss, learner)
            if state.step:  # only now are the present weights known to be good
                save_if_due()
            optimiser.step()
            optimiser.zero_grad()
            learner.after_step()
            state.step += 1
            state.losses.append(loss)
            state.clips += len(batch) * self.job.processes.count
            state.seconds += time.perf_counter() - started
            self._report(loss, rate)
            if schedule.validates_after(state.step):
                self._validate(schedule, learner)
            started = time.perf_counter()
        self.job.processes.accelerator.wait_for_everyone()
        if schedule.settings.keep == "best" and state.best_loss is not None:
            self.job.folder.load_best(self.model)
        state.begin_next_stage()

    def _check_finite(self, loss: float, learner: Learner[Any, Any]) -> None:
        if math.isfinite(loss + torch.nn.utils.get_total_norm(learner.gradients).item()):
            return
        checkpoint = self.job.folder.checkpoint
        kept = f" The last good checkpoint is {checkpoint}." if checkpoint else ""
        raise TrainingError(f"The loss is not finite at step {len(self.state.losses) + 1}; try a lower `lr`.{kept}")

    def _report(self, loss: float, rate: float) -> None:
        done = len(self.state.losses)
        if self.logs:
            self.logs.add("training", {"loss": loss, "lr": rate}, done)
        self.job.on_progress(Progress("Training", done, self.total_steps, done / self.total_steps, f"loss {loss:.3f}"))

    def _validate(self, schedule: Schedule, learner: Learner[Any, Any]) -> None:
        state = self.state
        figures = learner.validate(schedule.batches)
        if not figures or not math.isfinite(figures["loss"]):
            return
        state.validations.append((len(state.losses), figures))
        if self.logs:
            self.logs.add("validation", figures, len(state.losses))
        state.since_best += 1
        if state.step and (state.best_loss is None or figures["loss"] < state.best_loss):
            state.best_loss = figures["loss"]
            state.since_best = 0
            if self.job.processes.is_main and schedule.settings.keep == "best":
                self.job.folder.save_best(self.model)

    def _saver(self, optimiser: torch.optim.Optimizer) -> Callable[[], None]:
        """A function that saves a checkpoint whenever enough time has passed for that to be cheap."""
        parameters = sum(parameter.numel() for parameter in self.model.module.parameters())
        due = time.monotonic() + parameters / _PARAMETERS_SAVED_A_SECOND / _CHECKPOINT_COST

        def save_if_due() -> None:
            nonlocal due
            started = time.monotonic()
            if self.job.processes.is_main and started >= due:
                self.job.folder.save_checkpoint(self.model, optimiser, self.state)
                due = time.monotonic() + (time.monotonic() - started) / _CHECKPOINT_COST

        return save_if_due


def _optimiser(learner: Learner[Any, Any], settings: LoopSettings) -> torch.optim.Optimizer:
    """AdamW, with no decay on biases, norms, position tables, the class token or the temperature."""
    decayed = []
    undecayed = []
    for name, parameter in learner.parameters.items():
        if parameter.ndim > 1 and "_table" not in name and "position" not in name:
            decayed.append(parameter)
        else:
            undecayed.append(parameter)
    groups = [{"params": decayed, "weight_decay": settings.weight_decay}, {"params": undecayed, "weight_decay": 0.0}]
    return torch.optim.AdamW(groups, betas=(settings.betas[0], settings.betas[1]), eps=settings.eps, fused=True)
