"""Which items make each step's batch. A function of the step alone, so a resumed run repeats it exactly."""

import math
from collections.abc import Sequence
from typing import Generic, TypeVar

import numpy as np

from kinoseek.core.errors import DatasetError

Item = TypeVar("Item")


class Order(Generic[Item]):
    """The batches of some groups, which take turns. The group with the fewest batches sets the epoch."""

    def __init__(
        self, groups: Sequence[tuple[Sequence[Item], int]], epoch_samples: int | None, seed: Sequence[int]
    ) -> None:
        """`groups` gives each one's items and batch size. A lone item has no negatives, and is left out."""
        self._groups = [(items, min(size, len(items))) for items, size in groups if len(items) > 1]
        if not self._groups:
            raise DatasetError("No dataset has two videos, or two photos, to make a batch of.")
        self._seed = seed
        self._shuffles: dict[int, tuple[int, Sequence[int]]] = {}  # by group: the last visit, and its order
        rounds = min(len(items) // size for items, size in self._groups)
        if epoch_samples:
            rounds = min(rounds, math.ceil(epoch_samples / sum(size for _, size in self._groups)))
        self.epoch_steps = rounds * len(self._groups)

    def batch(self, step: int) -> list[Item]:
        turn, group = divmod(step, len(self._groups))
        items, size = self._groups[group]
        visit, at = divmod(turn, len(items) // size)
        shuffled_for, order = self._shuffles.get(group, (None, ()))
        if shuffled_for != visit:
            order = np.random.default_rng([*self._seed, group, visit]).permutation(len(items)).tolist()
            self._shuffles[group] = visit, order
        return [items[number] for number in order[at * size : (at + 1) * size]]
