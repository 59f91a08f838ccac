"""How far a run has come."""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Progress:
    """One report on a task: `done` of `total` items are finished."""

    task: str
    done: int
    total: int
    fraction: float  # of the expected work, counting files that are under way
    note: str = ""


OnProgress = Callable[[Progress], None]


def no_progress(progress: Progress) -> None:
    """Ignore the report."""
