"""What a source of training data gives the loop."""

from collections.abc import Iterator, Sized
from dataclasses import dataclass
from typing import Protocol

from torch import Tensor

from kinoseek.training.examples import TrainingExample


@dataclass(frozen=True)
class TrainingBatch:
    """One process's part of a step of an embedding model."""

    videos: Tensor  # bytes as (clips, frames, size, size, 3), or features
    texts: list[str]
    classes: Tensor | None = None  # when classifying: each clip's place in `texts`, which then lists the classes
    pairs_per_video: int = 1

    def __len__(self) -> int:
        return len(self.videos)


class Batches(Protocol):
    """The data of one stage."""

    @property
    def epoch_steps(self) -> int: ...

    def training(self, steps: range) -> Iterator[Sized]:
        """This process's part of each step, in the form that the task's learner takes."""


class PairBatches(Batches, Protocol):
    """The data of one stage of an embedding model."""

    classes: list[str]  # empty unless the stage classifies

    def validation(self) -> Iterator[tuple[list[TrainingExample], Tensor]]:
        """This process's share of the held-back clips, without augmentation."""
