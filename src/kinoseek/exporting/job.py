"""What each writer is given."""

import contextlib
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from kinoseek.core.errors import MediaError
from kinoseek.core.progress import OnProgress, Progress
from kinoseek.exporting.hits import Wanted, plain
from kinoseek.exporting.selects import Select

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class Problem:
    """A hit that was left out, or exported only in part. `hit` is its place among those given, from 1."""

    hit: int
    path: Path
    reason: str

    def __str__(self) -> str:
        return f"Hit {self.hit}, {self.path}: {self.reason}"


@dataclass
class Job:
    hits: list[Wanted]
    draft: Path  # named like the result, in a scratch folder
    on_progress: OnProgress
    selects: list[Select] = field(default_factory=list)  # the hits whose source can be read
    problems: list[Problem] = field(default_factory=list)

    @property
    def title(self) -> str:
        return plain(self.draft.stem)

    def each(self, items: Sequence[T], task: str) -> Iterator[T]:
        for done, item in enumerate(items):
            self.on_progress(Progress(task, done, len(items), done / len(items)))
            yield item
        self.on_progress(Progress(task, len(items), len(items), 1.0))

    def report(self, hit: Wanted, fault: Exception) -> None:
        if isinstance(fault, FileNotFoundError):
            reason = "the file is missing, or its drive is offline"
        else:
            reason = os.strerror(fault.errno) if isinstance(fault, OSError) and fault.errno else str(fault)
        self.problems.append(Problem(hit.number, hit.path, reason))

    @contextlib.contextmanager
    def attempt(self, hit: Wanted) -> Iterator[None]:
        """One hit's fault is reported, and stops no other."""
        try:
            yield
        except (MediaError, OSError) as fault:
            self.report(hit, fault)
