"""A run's output folder: its checkpoint, its logs, and in the end its model."""

import contextlib
import json
import shutil
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

import torch

from kinoseek.core import atomic
from kinoseek.core.errors import TrainingError
from kinoseek.core.locks import exclusive
from kinoseek.evaluation import seen
from kinoseek.evaluation.metrics import Figures
from kinoseek.models.checkpoints.model_folder import read_config
from kinoseek.models.checkpoints.torch_model import WEIGHTS
from kinoseek.models.checkpoints.weights import load_strictly, read_weights

_MARK = "run.signature"


class Trainable(Protocol):
    """A model as the loop sees it. Frozen parts that are not to be in each checkpoint stay outside `module`."""

    @property
    def module(self) -> torch.nn.Module: ...

    def save(self, folder: Path, training: Mapping[str, object]) -> None:
        """Write a model folder: `module` by `save_weights`, and last a configuration that has `training`."""


@dataclass
class RunState:
    """With the model and the optimiser, all that a resumed run needs."""

    stage: int = 0
    step: int = 0  # steps done in this stage
    losses: list[float] = field(default_factory=list)  # of every step so far
    validations: list[tuple[int, Figures]] = field(default_factory=list)  # after so many steps
    best_loss: float | None = None
    since_best: int = 0
    clips: int = 0
    seconds: float = 0.0  # spent in steps

    def begin_next_stage(self) -> None:
        self.stage += 1
        self.step = 0
        self.best_loss = None
        self.since_best = 0


class RunFolder:
    """The folder of one run, whose `signature` stands for everything that decides its result."""

    def __init__(self, path: Path, signature: str) -> None:
        self.path = path
        self._signature = signature
        self._best = path / "best.pt"
        mark = path / _MARK
        if path.exists() and not mark.exists() and (path.is_file() or any(path.iterdir())):
            raise TrainingError(f"{path} is not empty, and `train` did not write it. Choose another --out.")
        self.finished = read_config(path) is not None
        if (self.finished or self.checkpoint) and mark.read_text("utf-8") != signature:
            raise TrainingError(
                f"{path} holds a run with other data or settings. Choose another --out; to build on that run, "
                f"add --from {path if self.finished else self.checkpoint}."
            )

    @contextlib.contextmanager
    def owned(self) -> Iterator[None]:
        """Hold the folder for writing."""
        self.path.mkdir(parents=True, exist_ok=True)
        (self.path / _MARK).touch()
        with exclusive(self.path / "run.lock", TrainingError(f"Another process is training into {self.path}.")):
            atomic.delete_drafts(self.path)
            atomic.write_bytes(self.path / _MARK, self._signature.encode())
            yield

    @property
    def checkpoint(self) -> Path | None:
        """The latest checkpoint, which is a model folder too."""
        return max(self.path.glob("checkpoint-*"), default=None)

    def save_checkpoint(self, model: Trainable, optimiser: torch.optim.Optimizer, state: RunState) -> None:
        earlier = list(self.path.glob("checkpoint-*"))
        target = self.path / f"checkpoint-{len(state.losses):09}"
        if target.exists():
            return
        with atomic.writing(target) as draft:
            model.save(draft, {})
            shutil.copyfile(self.path / seen.FILE_NAME, draft / seen.FILE_NAME)
            torch.save(optimiser.state_dict(), draft / "optimiser.pt")
            (draft / "state").write_text(json.dumps(vars(state)), "utf-8")
        for folder in earlier:
            shutil.rmtree(folder, ignore_errors=True)  # on Windows, an `eval` may have it open

    def save_best(self, model: Trainable) -> None:
        with atomic.writing(self._best) as draft, open(draft, "wb") as file:
            torch.save(model.module.state_dict(), file)

    def load_best(self, model: Trainable) -> None:
        model.module.load_state_dict(torch.load(self._best, "cpu", weights_only=True))

    def resumed_state(self) -> RunState:
        if self.checkpoint is None:
            return RunState()
        return RunState(**json.loads((self.checkpoint / "state").read_text("utf-8")))

    def load_checkpoint(self, model: Trainable) -> None:
        assert self.checkpoint
        load_strictly(model.module, read_weights(self.checkpoint / WEIGHTS))

    def resumed_optimiser(self) -> dict[str, Any]:
        assert self.checkpoint
        return torch.load(self.checkpoint / "optimiser.pt", "cpu", weights_only=True)

    def tidy(self) -> None:
        """Delete what only an unfinished run needs."""
        for folder in self.path.glob("checkpoint-*"):
            shutil.rmtree(folder, ignore_errors=True)
        self._best.unlink(missing_ok=True)
