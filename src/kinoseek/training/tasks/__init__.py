"""A task joins one architecture to its data and its loss. The loop knows none of them by name."""

import importlib
from collections.abc import Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # a task imports torch, and listing the recipes should not
    from kinoseek.training.recipe import LoopSettings
    from kinoseek.training.tasks.base import AnyTask

# Each has a module of its name here, with its class in `TASK`.
ARCHITECTURES = ("frozen", "viclip", "howto100m", "text-to-video", "videochat")


def task_class(architecture: str) -> type["AnyTask"]:
    return importlib.import_module(f"{__name__}.{architecture.replace('-', '_')}").TASK


def task_for(stages: Sequence["LoopSettings"]) -> "AnyTask":
    """The task of a recipe, whose stages all have the settings of one architecture."""
    return task_class(stages[0].architecture)(stages)
