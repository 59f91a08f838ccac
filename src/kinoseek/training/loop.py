"""The training loop."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass

import torch
from accelerate import Accelerator

from kinoseek.core.errors import TrainingError
from kinoseek.core.progress import OnProgress, Progress
from kinoseek.models.checkpoints.torch_model import TorchModel
from kinoseek.training.batch import Batches
from kinoseek.training.learner import Learner
from kinoseek.training.logs import Logs
from kinoseek.training.recipe import Looped
from kinoseek.training.run_folder import RunFolder, State

_LEAST_RATE = 0.01  # of the peak
_CHECKPOINT_COST = 0.03  # the share of time that saving may take
_SAVED_A_SECOND = 30e6  # parameters; a guess until the first save is timed


@dataclass(frozen=True)
class Stage:
    settings: Looped
    batches: Batches
    steps: int
    may_stop_early: bool

    def rate(self, step: int) -> float:
        """Epochs are shares of the stage, so that a set number of steps keeps the schedule's shape."""
        settings = self.settings
        epoch, warm = (
            settings.epochs * step / self.steps,
            math.ceil(self.steps * settings.warmup_epochs / settings.epochs),
        )
        share = min(1.0, (step + 1) / warm) if warm else 1.0
        if settings.schedule == "cosine" and step >= warm:
            share = max(_LEAST_RATE, (1 + math.cos(math.pi * (step - warm) / (self.steps - warm))) / 2)
        return settings.lr * share * settings.lr_decay ** math.floor(epoch + 1e-9)

    def validates_after(self, steps: int) -> bool:
        if not self.settings.validations:
            return False
        epochs = math.ceil(self.steps / self.settings.validations / self.batches.epoch_steps)
        return steps == self.steps or steps % (epochs * self.batches.epoch_steps) == 0


@dataclass
class Loop:
    model: TorchModel
    folder: RunFolder
    state: State
    accelerator: Accelerator
    logs: Logs | None  # only the main process writes
    seed: int
    total_steps: int
    on_progress: OnProgress

    def run(self, stage: Stage, learner: Learner) -> None:
        """Take the stage from wherever `state` says that it stands to its end."""
        state, optimiser = self.state, _optimiser(learner, stage.settings)
        if state.step:
            optimiser.load_state_dict(self.folder.resumed_optimiser())
        if not state.losses:
            self._validate(stage, learner)
        save = self._saver(optimiser)
        clock = time.perf_counter()
        for batch in stage.batches.training(range(state.step, stage.steps)):
            if stage.may_stop_early and state.since_best >= (stage.settings.patience or math.inf):
                break
            for group in optimiser.param_groups:
                group["lr"] = stage.rate(state.step)
            loss = learner.backward(batch, (self.seed, state.stage, state.step))
            size = torch.nn.utils.get_total_norm([p.grad for p in learner.parameters.values() if p.grad is not None])
            if not math.isfinite(loss + size.item()):
                kept = f"The last good checkpoint is {self.folder.checkpoint}." if self.folder.checkpoint else ""
                raise TrainingError(f"The loss is not finite at step {len(state.losses) + 1}; try a lower `lr`. {kept}")
            if state.step:  # only now are the present weights known to be good
                save()
            optimiser.step()
            optimiser.zero_grad()
            learner.constrain()
            state.step += 1
            state.losses.append(loss)
            state.clips += len(batch.videos) * self.accelerator.num_processes
            state.seconds += time.perf_counter() - clock
            done = len(state.losses)
            if self.logs:
                self.logs.add("training", {"loss": loss, "lr": optimiser.param_groups[0]["lr"]}, done)
            if stage.validates_after(state.step):
                self._validate(stage, learner)
            self.on_progress(Progress("Training", done, self.total_steps, done / self.total_steps, f"loss {loss:.3f}"))
            clock = time.perf_counter()
        self.accelerator.wait_for_everyone()
        if stage.settings.keep == "best" and state.best_loss is not None:
            self.model.module.load_state_dict(torch.load(self.folder.best, "cpu", weights_only=True))
        state.stage, state.step, state.best_loss, state.since_best = state.stage + 1, 0, None, 0

    def _validate(self, stage: Stage, learner: Learner) -> None:
        state = self.state
        if not (figures := learner.validate(stage.batches)) or not math.isfinite(figures["loss"]):
            return
        state.validations.append((len(state.losses), figures))
        if self.logs:
            self.logs.add("validation", figures, len(state.losses))
        state.since_best += 1
        if state.step and (state.best_loss is None or figures["loss"] < state.best_loss):
            state.best_loss, state.since_best = figures["loss"], 0
            if self.logs and stage.settings.keep == "best":
                self.folder.save_best(self.model)

    def _saver(self, optimiser: torch.optim.Optimizer) -> Callable[[], None]:
        """Saves a checkpoint whenever enough time has passed for that to be cheap."""
        cost = sum(parameter.numel() for parameter in self.model.module.parameters()) / _SAVED_A_SECOND
        due = time.monotonic() + cost / _CHECKPOINT_COST

        def save() -> None:
            nonlocal due
            if self.logs and (started := time.monotonic()) >= due:
                self.folder.save_checkpoint(self.model, optimiser, self.state)
                due = time.monotonic() + (time.monotonic() - started) / _CHECKPOINT_COST

        return save


def _optimiser(learner: Learner, settings: Looped) -> torch.optim.Optimizer:
    """No decay on biases, norms, position tables, the class token or the temperature."""
    groups: dict[bool, list[torch.Tensor]] = {True: [], False: []}
    for name, parameter in learner.parameters.items():
        groups[parameter.ndim > 1 and "_table" not in name and "position" not in name].append(parameter)
    return torch.optim.AdamW(
        [{"params": group, "weight_decay": settings.weight_decay * decays} for decays, group in groups.items()],
        betas=(settings.betas[0], settings.betas[1]),
        eps=settings.eps,
        fused=True,
    )
