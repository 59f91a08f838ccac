"""What the tasks that embed clips and texts in one space share."""

import logging
from abc import abstractmethod
from collections.abc import Sequence
from typing import TypeVar

from kinoseek.core.errors import UsageError
from kinoseek.core.types import PathLike
from kinoseek.models.architectures.base import VideoTextModel
from kinoseek.models.checkpoints.loading import load_model
from kinoseek.models.checkpoints.torch_model import TorchModel
from kinoseek.models.naming import folder_of
from kinoseek.training.examples import SplitExamples
from kinoseek.training.tasks.base import StageSettings, Task

log = logging.getLogger(__name__)

Module = TypeVar("Module", bound=VideoTextModel)


class EmbeddingTask(Task[StageSettings, TorchModel]):
    """Trains a model that `index` and `search` can use."""

    def start_model(self, earlier: PathLike | None, captions: Sequence[str]) -> TorchModel:
        origin = self.origin(earlier)
        if origin is None:
            return self._shaped(self._new_model(captions))
        model = self._converted(load_model(folder_of(origin)))
        wanted = self.stages[0].architecture
        if model.architecture != wanted:
            kind = model.architecture or "a plain image-text model, which viclip and adapt can start from"
            raise UsageError(f"The recipe is for {wanted}, but {origin} is {kind}.")
        return self._shaped(model)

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


def warn_of_long_captions(examples: SplitExamples, model: TorchModel) -> None:
    captions = examples.captions
    too_long = sum(map(model.tokenizer.is_too_long, captions))
    if too_long:
        length = model.tokenizer.rules.length
        log.warning("%d of %d captions are cut to %d tokens in training.", too_long, len(captions), length)
