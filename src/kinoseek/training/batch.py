"""What a source of training data gives the loop."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol

from torch import Tensor

from kinoseek.training.examples import TrainingExample


@dataclass(frozen=True)
class TrainingBatch:
    """One process's part of a step."""

    videos: Tensor  # bytes as (clips, frames, size, size, 3), or features
    texts: list[str]
    classes: Tensor | None = None  # when classifying: each clip's place in `texts`, which then lists the classes
    pairs_per_video: int = 1


class Batches(Protocol):
    """The data of one stage."""

    classes: list[str]  # empty unless the stage classifies

    @property
    def epoch_steps(self) -> int: ...

    def training(self, steps: range) -> Iterator[TrainingBatch]: ...

    def validation(self) -> Iterator[tuple[list[TrainingExample], Tensor]]:
        """This process's share of the held-back clips, without augmentation."""
