"""What each writer is given, and how it reports."""

import contextlib
import errno
import functools
import os
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from kinoseek.core.errors import MediaError
from kinoseek.core.progress import OnProgress, Progress
from kinoseek.exporting.formats import Editor
from kinoseek.exporting.hits import CheckedHit, plain
from kinoseek.exporting.selects import PlacedSelect
from kinoseek.exporting.sequence import SequenceSettings, sequence_settings
from kinoseek.exporting.stored import StoredFootage

Step = TypeVar("Step")

_CHECK_SECONDS = 0.2
_OUTPUT_FAULTS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS)  # no reading causes these


@dataclass(frozen=True, slots=True)
class ExportProblem:
    """A hit that was left out, or exported only in part. `hit` is its place among those given, from 1."""

    hit: int
    path: Path | None
    reason: str

    def __str__(self) -> str:
        return f"Hit {self.hit}, {self.path}: {self.reason}" if self.path else f"Hit {self.hit}: {self.reason}"


@dataclass(kw_only=True)
class ExportJob:
    """One export under way."""

    draft: Path  # named like the result, in a scratch folder
    editor: Editor | None
    handles: float
    max_size: int | None
    copy: bool
    stored: StoredFootage
    on_progress: OnProgress
    hits: list[CheckedHit] = field(default_factory=list)
    selects: list[PlacedSelect] = field(default_factory=list)  # the hits that could be placed, in their order
    problems: list[ExportProblem] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._progress = Progress("Reading", 0, 0, 0.0)
        self._told_at = time.monotonic()
        self._cancellation: BaseException | None = None

    @property
    def title(self) -> str:
        return plain(self.draft.stem)

    @functools.cached_property
    def sequence(self) -> SequenceSettings:
        return sequence_settings(self.selects, self.max_size)

    def draft_of_part(self, number: int) -> Path:
        """Where an export needs several files, they are numbered: cut.edl, cut-2.edl."""
        return self.draft if number == 1 else self.draft.with_stem(f"{self.draft.stem}-{number}")

    def each(self, steps: Sequence[Step], task: str) -> Iterator[Step]:
        """Go through the steps of a task, and report its progress."""
        for done, step in enumerate(steps):
            self._tell(Progress(task, done, len(steps), done / len(steps)))
            yield step
        self._tell(Progress(task, len(steps), len(steps), 1.0))

    def check(self) -> None:
        """Repeat the last report of progress now and then, so that the caller can cancel a long step by raising."""
        if time.monotonic() - self._told_at >= _CHECK_SECONDS:
            self._tell(self._progress)

    def report(self, hit: CheckedHit, fault: Exception) -> None:
        """Note a hit's fault. What the caller raised, or a fault of the output's drive, ends the export instead."""
        if self._cancellation is not None:
            raise self._cancellation
        if isinstance(fault, OSError) and fault.errno in _OUTPUT_FAULTS:
            raise fault
        self.problems.append(ExportProblem(hit.number, hit.path, _reason(fault)))

    @contextlib.contextmanager
    def attempt(self, hit: CheckedHit) -> Iterator[None]:
        """One hit's fault is reported, and stops no other."""
        try:
            yield
        except (MediaError, OSError) as fault:
            self.report(hit, fault)

    def _tell(self, progress: Progress) -> None:
        if self._cancellation is not None:
            raise self._cancellation
        self._progress = progress
        self._told_at = time.monotonic()
        try:
            self.on_progress(progress)
        except BaseException as error:
            self._cancellation = error
            raise


def _reason(fault: Exception) -> str:
    if isinstance(fault, FileNotFoundError):
        return "the file is missing, or its drive is offline"
    if isinstance(fault, OSError) and fault.errno:
        return fault.strerror or os.strerror(fault.errno)
    return str(fault)
