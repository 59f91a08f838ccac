"""Batches for the tasks in which each example has a loss of its own."""

import collections
from collections.abc import Callable, Iterator, Sequence
from typing import Generic, TypeVar

import numpy as np

from kinoseek.training.examples import SplitExamples, TrainingExample
from kinoseek.training.order import Order
from kinoseek.training.processes import Processes
from kinoseek.training.recipe import LoopSettings

Item = TypeVar("Item")


class ExampleBatches(Generic[Item]):
    """One stage's batches, each a list of items from one dataset.

    `draw` makes an item of an example, and takes whatever is random, such as a caption or noise, from the generator
    that it is given. A held-back example gets the same generator at every check.
    """

    def __init__(
        self,
        examples: SplitExamples,
        draw: Callable[[TrainingExample, np.random.Generator], Item],
        settings: LoopSettings,
        seed: Sequence[int],
        processes: Processes,
    ) -> None:
        self._held_back = examples.validation
        self._draw = draw
        self._seed = seed
        self._processes = processes
        by_dataset = collections.defaultdict(list)
        for example in examples.training:
            by_dataset[example.dataset].append(example)
        self._order = Order([(own, settings.batch_size) for own in by_dataset.values()], settings.epoch_samples, seed)

    @property
    def epoch_steps(self) -> int:
        return self._order.epoch_steps

    def training(self, steps: range) -> Iterator[list[Item]]:
        for step in steps:
            whole = self._order.batch(step)
            own = self._processes.own_part(len(whole))
            yield [self._draw(whole[at], np.random.default_rng([*self._seed, step, at])) for at in own]

    def validation(self, size: int) -> Iterator[list[Item]]:
        """This process's share of the held-back examples, so many at a time."""
        own = range(self._processes.rank, len(self._held_back), self._processes.count)
        for start in range(0, len(own), size):
            yield [self._draw(self._held_back[at], np.random.default_rng(at)) for at in own[start : start + size]]
