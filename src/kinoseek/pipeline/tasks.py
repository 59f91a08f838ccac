"""The threads of a run, each of which waits for the engine to sample, hash or process one file."""

import math
import threading
import time
from collections.abc import Callable, Hashable
from concurrent.futures import CancelledError, ThreadPoolExecutor, wait
from dataclasses import dataclass
from typing import NamedTuple

from kinoseek.core.errors import MediaError
from kinoseek.core.patience import in_background, watched
from kinoseek.core.types import Clip
from kinoseek.media.identity import Stamp, sample
from kinoseek.pipeline.drives import Drives, SourceError, is_about_source
from kinoseek.pipeline.engine import Engine, weight_of
from kinoseek.pipeline.stage import Result, Stage

MAX_TASKS = 2048
_MAX_GATHERING_SECONDS = 1.0
_STOPPING_SECONDS = 1.0


@dataclass(slots=True)
class ClipJob:
    """One clip on its way through a run."""

    clip: Clip
    stamp: Stamp | SourceError
    fingerprint: str | None = None
    share: float = 0.0  # of the clip that has been read
    has_lookalike: bool = False

    @property
    def size(self) -> int:
        return self.stamp.size if isinstance(self.stamp, Stamp) else 0

    @property
    def weight(self) -> int:
        return weight_of(self.size)


class Sampled(NamedTuple):
    sample: str | None


Value = Sampled | str | Result  # what a task can give; a string is a fingerprint
Work = Callable[[ClipJob], Value]


class Ended(NamedTuple):
    """A task that has ended: with its value, or the error of its file or drive."""

    task: Hashable
    value: Value | SourceError


class Tasks:
    """Starts work on threads, and gathers what has ended for the thread that writes."""

    def __init__(self, stage: Stage, engine: Engine) -> None:
        self._stage = stage
        self._engine = engine
        self._threads = ThreadPoolExecutor(max_workers=MAX_TASKS)  # started on demand
        self._stopping = threading.Event()
        self._ending = threading.Condition()
        self._ended: list[Ended] = []
        self._enough_ended = 1
        self._is_urgent = False  # whether one of them leads to more work
        self._taken_at = -math.inf
        self.drives = Drives(self._check_running)
        self.fatal_errors: list[BaseException] = []

    def start(self, task: Hashable, job: ClipJob, work: Work) -> None:
        """`work` is `sample`, `hash` or `process`."""
        self._threads.submit(self._perform, task, job, work)

    def take_ended(self, enough: int, seconds: float) -> list[Ended]:
        """Nothing until `enough` have ended or a second has passed, as a commit costs more than a file does."""
        with self._ending:
            self._enough_ended = enough
            if not self._ending.wait_for(self._is_time_to_take, seconds):
                return []
            ended, self._ended, self._is_urgent = self._ended, [], False
        self._taken_at = time.monotonic()
        return ended

    def stop(self) -> None:
        self._stopping.set()
        stopped = in_background(lambda: self._threads.shutdown(cancel_futures=True))
        wait([stopped], _STOPPING_SECONDS)  # they end at once, unless one is waiting for a model to load

    def sample(self, job: ClipJob) -> Sampled:
        path = job.clip.path
        return Sampled(watched(lambda progressed: sample(path), lambda: self.drives.check(path)))

    def hash(self, job: ClipJob) -> str:
        return self._engine.fingerprint(job.clip.path, lambda: self.drives.check(job.clip.path), job.size)

    def process(self, job: ClipJob) -> Result:
        def report(share: float) -> None:
            self.drives.check(job.clip.path)
            job.share = min(max(share, 0.0), 1.0)

        if job.fingerprint is not None:
            return self._engine.process(self._stage, job.clip, report, job.size)
        try:
            result = self._engine.process(self._stage, job.clip, report, job.size, hashes=True)
        except MediaError:
            job.fingerprint = self.hash(job)  # by which a later run knows that the file has been tried
            raise
        assert result.identity is not None
        job.fingerprint = result.identity.fingerprint
        return result

    def _is_time_to_take(self) -> bool:
        is_overdue = time.monotonic() - self._taken_at > _MAX_GATHERING_SECONDS
        has_enough = len(self._ended) >= (1 if is_overdue else self._enough_ended)
        return has_enough or self._is_urgent or bool(self.fatal_errors)

    def _check_running(self) -> None:
        if self._stopping.is_set():
            raise CancelledError

    def _perform(self, task: Hashable, job: ClipJob, work: Work) -> None:
        try:
            value = self._attempt(job, work)
        except BaseException as error:
            error.add_note(f"The run stopped at {job.clip}. What was finished is kept.")
            self.fatal_errors.append(error)
            return
        with self._ending:
            self._ended.append(Ended(task, value))
            self._is_urgent |= isinstance(value, Sampled | str)
            if self._is_time_to_take():
                self._ending.notify()

    def _attempt(self, job: ClipJob, work: Work) -> Value | SourceError:
        """What the work gave, or the error of the file or its drive. Any other error is raised."""
        value: Value | SourceError
        try:
            try:
                value = work(job)
            except MediaError as error:  # which a drive that has just gone can cause too
                value = error
            is_vouched_for = isinstance(value, Result) and value.stamp == job.stamp
            if not is_vouched_for and self.drives.stamp(job.clip.path) != job.stamp:
                return MediaError("the file changed while it was being read; run again when it is complete")
        except MediaError as error:
            return error
        except OSError as error:
            if not is_about_source(error, job.clip):
                raise
            return self.drives.blame(job.clip.path, error)
        self.drives.note_success()
        return value
