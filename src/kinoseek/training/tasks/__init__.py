"""A task joins one architecture to its data and its loss. The loop knows none of them by name."""

from collections.abc import Callable, Sequence
from typing import Any

from kinoseek.training.recipe import LoopSettings
from kinoseek.training.tasks.base import Task
from kinoseek.training.tasks.frozen import FrozenTask
from kinoseek.training.tasks.howto100m import HowTo100MTask
from kinoseek.training.tasks.viclip import ViClipTask

_TASKS: dict[str, Callable[[Sequence[Any]], Task[LoopSettings]]] = {
    "frozen": FrozenTask,
    "viclip": ViClipTask,
    "howto100m": HowTo100MTask,
}


def task_for(stages: Sequence[LoopSettings]) -> Task[LoopSettings]:
    """The task of a recipe, whose stages all have the settings of one architecture."""
    return _TASKS[stages[0].architecture](stages)
