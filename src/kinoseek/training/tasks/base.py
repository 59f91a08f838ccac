"""What the loop asks of a task."""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Generic, TypeVar

from kinoseek.core.types import PathLike
from kinoseek.data.readers.reading import read_datasets
from kinoseek.data.readers.table import Dataset
from kinoseek.models.naming import resolve
from kinoseek.pipeline.cache import Cache
from kinoseek.training.batch import Batches
from kinoseek.training.examples import SplitExamples, TrainingExample, clip_examples
from kinoseek.training.job import TrainingJob
from kinoseek.training.learner import Learner
from kinoseek.training.processes import Processes
from kinoseek.training.recipe import LoopSettings
from kinoseek.training.run_folder import Trainable

if TYPE_CHECKING:
    from transformers import PretrainedConfig

StageSettings = TypeVar("StageSettings", bound=LoopSettings, covariant=True)
Model = TypeVar("Model", bound=Trainable)


@dataclass(frozen=True)
class TrainingData:
    """The readable examples, and each stage's batches of them."""

    examples: SplitExamples
    unreadable: int
    batches: Sequence[Batches]
    has_files: bool = True  # ready-made features need none, so the record of clips goes by their names


class Task(ABC, Generic[StageSettings, Model]):
    """One architecture's recipe. Stages are given by their number; the first one shapes the model and the data."""

    settings: ClassVar[type[LoopSettings]]  # what a recipe's stages are checked against

    def __init__(self, stages: Sequence[StageSettings]) -> None:
        self.stages = stages

    def read(
        self,
        paths: Sequence[PathLike],
        *,
        media: PathLike | None,
        layout: str | None,
        columns: Mapping[str, str] | None,
    ) -> list[Dataset]:
        """A table for each DATA argument."""
        return read_datasets(paths, media=media, layout=layout, columns=columns)

    def examples(self, data: Dataset, dataset: int) -> list[TrainingExample]:
        """The examples in one split of the `dataset`th table. They may be of a subclass with more fields."""
        return clip_examples(data, dataset)

    @abstractmethod
    def start_model(self, earlier: PathLike | None, captions: Sequence[str]) -> Model:
        """The model to train: an earlier one, or pretrained parts put together. `captions` give a tiny one words."""

    def revision(self, earlier: PathLike) -> str:
        """Identifies the weights of a model that is continued."""
        return resolve(earlier).revision

    def origin(self, earlier: PathLike | None) -> PathLike | None:
        """The model whose record of clips the new one inherits, if there is one."""
        return earlier

    @abstractmethod
    def load_data(self, job: TrainingJob, model: Model, store: Cache) -> TrainingData:
        """Decode or extract whatever is not in the store yet."""

    def begin_stage(self, model: Model, stage: int) -> None:
        """Reshape the model for a stage, before its learner is made."""

    @abstractmethod
    def learner(self, model: Model, stage: int, processes: Processes) -> Learner[Any, Any]:
        """What learns from the stage's batches."""

    def finish(self, model: Model, stage: int, start_model: Callable[[], Model]) -> bool:
        """Make any last change to the weights, after the last stage that ran. Returns whether there was one."""
        return False


AnyTask = Task[LoopSettings, Any]


def portable_config(config: "PretrainedConfig") -> dict[str, Any]:
    """A transformers configuration without the path that it was read from."""

    def public(fields: dict[str, Any]) -> dict[str, Any]:
        kept = {key: value for key, value in fields.items() if not key.startswith("_")}
        return {key: public(value) if isinstance(value, dict) else value for key, value in kept.items()}

    return public(json.loads(config.to_json_string(use_diff=False)))
