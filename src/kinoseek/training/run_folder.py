"""A run's output folder: its checkpoint, its logs, and in the end its model."""

import contextlib
import json
import shutil
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch

from kinoseek.core.errors import TrainingError
from kinoseek.core.locks import exclusive
from kinoseek.evaluation.metrics import Figures
from kinoseek.models.checkpoints.model_folder import read_config
from kinoseek.models.checkpoints.torch_model import TorchModel

_MARK = "run.signature"


@dataclass
class State:
    """With the model and the optimiser, all that a resumed run needs."""

    stage: int = 0
    step: int = 0  # steps done in this stage
    losses: list[float] = field(default_factory=list)  # of every step so far
    validations: list[tuple[int, Figures]] = field(default_factory=list)  # after so many steps
    best_loss: float | None = None
    since_best: int = 0
    clips: int = 0
    seconds: float = 0.0  # spent in steps


class RunFolder:
    def __init__(self, path: Path, signature: str) -> None:
        """`signature` stands for everything that decides the run's result."""
        self.path, self._signature = path, signature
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
        self.path.mkdir(parents=True, exist_ok=True)
        (self.path / _MARK).touch()
        with exclusive(self.path / "run.lock", TrainingError(f"Another process is training into {self.path}.")):
            (self.path / _MARK).write_text(self._signature, "utf-8")
            yield

    @property
    def checkpoint(self) -> Path | None:
        """The latest, which is a model folder too."""
        return max(self.path.glob("checkpoint-*"), default=None)

    @property
    def best(self) -> Path:
        return self.path / "best.pt"

    def save_checkpoint(self, model: TorchModel, optimiser: torch.optim.Optimizer, state: State) -> None:
        draft, earlier = self.path / "draft", list(self.path.glob("checkpoint-*"))
        target = self.path / f"checkpoint-{len(state.losses):09}"
        if target.exists():
            return
        shutil.rmtree(draft, ignore_errors=True)
        model.save(draft, {})
        torch.save(optimiser.state_dict(), draft / "optimiser.pt")
        (draft / "state").write_text(json.dumps(vars(state)), "utf-8")
        draft.rename(target)
        for folder in earlier:
            shutil.rmtree(folder)

    def save_best(self, model: TorchModel) -> None:
        torch.save(model.module.state_dict(), draft := self.best.with_suffix(".draft"))
        draft.replace(self.best)

    def resumed_state(self) -> State:
        return State(**json.loads((self.checkpoint / "state").read_text("utf-8"))) if self.checkpoint else State()

    def resumed_optimiser(self) -> Any:
        assert self.checkpoint
        return torch.load(self.checkpoint / "optimiser.pt", "cpu", weights_only=True)

    def tidy(self) -> None:
        """Once the model is saved."""
        for folder in [*self.path.glob("checkpoint-*"), self.path / "draft"]:
            shutil.rmtree(folder, ignore_errors=True)
        self.best.unlink(missing_ok=True)
