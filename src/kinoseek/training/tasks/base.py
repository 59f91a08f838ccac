"""What the loop asks of a task."""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from kinoseek.core.errors import UsageError
from kinoseek.core.progress import OnProgress
from kinoseek.core.types import PathLike
from kinoseek.models.architectures.base import VideoTextModel
from kinoseek.models.checkpoints.loading import load_model
from kinoseek.models.checkpoints.torch_model import TorchModel
from kinoseek.models.naming import folder_of
from kinoseek.pipeline.stage import Results
from kinoseek.training.batch import Batches
from kinoseek.training.examples import SplitExamples
from kinoseek.training.learner import Learner
from kinoseek.training.processes import Processes
from kinoseek.training.recipe import LoopSettings

if TYPE_CHECKING:
    from transformers import PretrainedConfig

StageSettings = TypeVar("StageSettings", bound=LoopSettings, covariant=True)
Module = TypeVar("Module", bound=VideoTextModel)


@dataclass(frozen=True)
class TrainingData:
    """The readable examples, and each stage's batches of them."""

    examples: SplitExamples
    unreadable: int
    batches: list[Batches]


class Task(ABC, Generic[StageSettings]):
    """One architecture's recipe. Stages are given by their number; the first one shapes the model and the data."""

    def __init__(self, stages: Sequence[StageSettings]) -> None:
        self.stages = stages

    def start_model(self, earlier: PathLike | None, captions: Sequence[str]) -> TorchModel:
        """The model to train: an earlier one, or pretrained parts put together. `captions` give a tiny one words."""
        origin = self.origin(earlier)
        if origin is None:
            return self._shaped(self._new_model(captions))
        model = self._converted(load_model(folder_of(origin)))
        wanted = self.stages[0].architecture
        if model.architecture != wanted:
            kind = model.architecture or "a plain image-text model, which viclip and adapt can start from"
            raise UsageError(f"The recipe is for {wanted}, but {origin} is {kind}.")
        return self._shaped(model)

    def origin(self, earlier: PathLike | None) -> PathLike | None:
        """The whole model that the run starts from, if there is one."""
        return earlier

    @abstractmethod
    def load_data(
        self,
        examples: SplitExamples,
        model: TorchModel,
        seed: int,
        processes: Processes,
        store: Results,
        report: OnProgress,
    ) -> TrainingData:
        """Decode or extract whatever is not in the store yet."""

    def begin_stage(self, model: TorchModel, stage: int) -> None:
        """Reshape the model for a stage, before its learner is made."""

    @abstractmethod
    def learner(self, model: TorchModel, stage: int, processes: Processes) -> Learner: ...

    def finish(self, model: TorchModel, stage: int, start_model: Callable[[], TorchModel]) -> bool:
        """Make any last change to the weights, after the last stage that ran. Returns whether there was one."""
        return False

    @abstractmethod
    def _new_model(self, captions: Sequence[str]) -> TorchModel: ...

    def _converted(self, model: TorchModel) -> TorchModel:
        """A loaded model, in this architecture if it can be."""
        return model

    @abstractmethod
    def _shaped(self, model: TorchModel) -> TorchModel:
        """The model with the sizes and inputs that the first stage asks for."""


def module_of(model: TorchModel, kind: type[Module]) -> Module:
    assert isinstance(model.module, kind)  # `start_model` saw to that
    return model.module


def portable_config(config: "PretrainedConfig") -> dict[str, Any]:
    """A transformers configuration without the path that it was read from."""

    def public(fields: dict[str, Any]) -> dict[str, Any]:
        kept = {key: value for key, value in fields.items() if not key.startswith("_")}
        return {key: public(value) if isinstance(value, dict) else value for key, value in kept.items()}

    return public(json.loads(config.to_json_string(use_diff=False)))
