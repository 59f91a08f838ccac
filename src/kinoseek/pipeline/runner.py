"""Run a stage over clips on some engine, skipping whatever the store already holds."""

import itertools
import os
import queue
import threading
from collections import deque
from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor, wait
from dataclasses import dataclass
from typing import NamedTuple

import xxhash

from kinoseek.core.errors import MediaError
from kinoseek.core.patience import in_background
from kinoseek.core.progress import OnProgress, Progress, no_progress
from kinoseek.core.types import Clip
from kinoseek.media.identity import Stamp
from kinoseek.pipeline.drives import Drives, SourceError, is_about_source
from kinoseek.pipeline.engine import Engine, LocalEngine
from kinoseek.pipeline.stage import Outcome, Result, Results, Stage

OnOutcome = Callable[[Outcome, Stamp | None], None]

_BASE_WEIGHT = 1_000_000  # added to a file's size, as even the smallest costs an embedding
_MAX_OUTCOMES_PER_COMMIT = 500
_MAX_IN_FLIGHT = 2048
_REPORT_SECONDS = 0.25
_STOPPING_SECONDS = 1.0


def result_key(stage: Stage, clip: Clip) -> str:
    """What the stage's result for a clip is stored under, beside the file's fingerprint."""
    if clip == Clip(clip.path):
        return stage.key
    span = [float(seconds) for seconds in (clip.start, clip.end, *itertools.chain(*clip.gaps))]
    return f"{stage.key} {span}"


def run(
    stage: Stage,
    clips: Sequence[Clip],
    store: Results,
    on_outcome: OnOutcome,
    on_progress: OnProgress = no_progress,
    engine: Engine | None = None,
    *,
    hashing: bool = True,
) -> None:
    """Call `on_outcome` once for each clip, in any order, inside the transaction that stores its result.

    Only an error of the file or of its drive becomes an outcome. Any other is raised, and what was finished is kept.
    Without `hashing`, a result is tied to the file's path and version rather than to its content.
    """
    _StageRun(stage, store, on_outcome, on_progress, engine or LocalEngine(), hashing).finish(clips)


def outcomes(
    stage: Stage,
    clips: Sequence[Clip],
    store: Results,
    on_progress: OnProgress = no_progress,
    engine: Engine | None = None,
) -> list[Outcome]:
    """As `run`, but it gives the outcomes, in the order of `clips`."""
    found: dict[Clip, Outcome] = {}
    run(stage, clips, store, lambda outcome, _: found.update({outcome.clip: outcome}), on_progress, engine)
    return [found[clip] for clip in clips]


@dataclass(slots=True)
class _ClipJob:
    """One clip on its way through a run."""

    clip: Clip
    stamp: Stamp | SourceError
    fingerprint: str | None = None
    share: float = 0.0  # of the clip that has been read

    @property
    def size(self) -> int:
        return self.stamp.size if isinstance(self.stamp, Stamp) else 0

    @property
    def weight(self) -> int:
        return _BASE_WEIGHT + self.size


class _Ended(NamedTuple):
    """A task that has ended: with a fingerprint, a result, or the error of its file or drive."""

    task: Hashable
    value: str | Result | SourceError


class _StageRun:
    """One call of `run`. Threads wait for the engine, and only the calling thread touches the store.

    A task is the hashing of one path, or the processing of one content. Jobs that need the same task share it.
    """

    def __init__(
        self,
        stage: Stage,
        store: Results,
        on_outcome: OnOutcome,
        on_progress: OnProgress,
        engine: Engine,
        hashing: bool,
    ) -> None:
        self._stage = stage
        self._store = store
        self._on_outcome = on_outcome
        self._on_progress = on_progress
        self._engine = engine
        self._hashing = hashing
        self._todo: deque[_ClipJob] = deque()
        self._jobs_of_task: dict[Hashable, list[_ClipJob]] = {}
        self._ended: queue.SimpleQueue[_Ended] = queue.SimpleQueue()
        self._fatal_errors: list[BaseException] = []
        self._threads = ThreadPoolExecutor(max_workers=_MAX_IN_FLIGHT)  # started on demand; `_has_room` sets the limit
        self._stopping = threading.Event()
        self._drives = Drives(self._check_running)
        self._is_warm = False
        self._total_count = 0
        self._done_count = 0
        self._total_weight = 0
        self._done_weight = 0

    def finish(self, clips: Sequence[Clip]) -> None:
        try:
            stamps = self._drives.stamps([clip.path for clip in clips])
            self._todo.extend(_ClipJob(clip, stamp) for clip, stamp in zip(clips, stamps, strict=True))
            self._total_count = len(clips)
            self._total_weight = sum(job.weight for job in self._todo)
            while self._todo or self._jobs_of_task:
                self._step()
        finally:
            self._stopping.set()
            stopped = in_background(lambda: self._threads.shutdown(cancel_futures=True))
            wait([stopped], _STOPPING_SECONDS)  # they end at once, unless one is waiting for a model to load

    def _step(self) -> None:
        can_start = bool(self._todo) and self._has_room()
        ended = self._take_ended(0 if can_start else _REPORT_SECONDS)
        if ended or can_start:
            with self._store.transaction():
                for task, value in ended:
                    self._collect(task, value)
                self._start_more()
        if self._fatal_errors:  # outside the transaction, which keeps what was finished
            raise self._fatal_errors[0]
        self._report()

    def _take_ended(self, seconds: float) -> list[_Ended]:
        try:
            ended = [self._ended.get(timeout=seconds)]
        except queue.Empty:
            return []
        while not self._ended.empty():
            ended.append(self._ended.get())
        return ended

    def _has_room(self) -> bool:
        return len(self._jobs_of_task) < min(self._engine.slots(self._stage), _MAX_IN_FLIGHT)

    def _start_more(self) -> None:
        for _ in range(_MAX_OUTCOMES_PER_COMMIT):
            if not self._todo or not self._has_room():
                return
            self._identify(self._todo.popleft())

    def _identify(self, job: _ClipJob) -> None:
        if not isinstance(job.stamp, Stamp):
            self._settle(job, error=job.stamp)
            return
        if self._hashing:
            job.fingerprint = self._store.known_fingerprint(job.clip.path, job.stamp)
        else:
            job.fingerprint = _unread_fingerprint(job.clip, job.stamp)
        if job.fingerprint is None:
            self._await(job.clip.path, job, self._hash)
        else:
            self._look_up(job, is_new=not self._hashing)

    def _look_up(self, job: _ClipJob, *, is_new: bool) -> None:
        assert job.fingerprint is not None
        key = result_key(self._stage, job.clip)
        result = self._store.result(job.fingerprint, key)
        if result is not None:
            self._settle(job, result=result, cached=True)
            return
        if is_new and not self._is_warm:  # a file that is known, yet has no result, may only fail again
            self._is_warm = True
            self._engine.warm_up(self._stage)
        self._await((job.fingerprint, key), job, self._process)

    def _await(self, task: Hashable, job: _ClipJob, work: Callable[[_ClipJob], str | Result]) -> None:
        if task not in self._jobs_of_task:
            self._threads.submit(self._perform, task, job, work)
        self._jobs_of_task.setdefault(task, []).append(job)

    def _collect(self, task: Hashable, value: str | Result | SourceError) -> None:
        jobs = self._jobs_of_task.pop(task)
        first = jobs[0]
        assert isinstance(first.stamp, Stamp)
        if isinstance(value, str):
            self._store.put_fingerprint(first.clip.path, first.stamp, value)
            for job in jobs:
                job.fingerprint = value
                self._look_up(job, is_new=True)
        elif isinstance(value, Result):
            assert first.fingerprint is not None
            self._store.put_result(first.fingerprint, result_key(self._stage, first.clip), value)
            for job in jobs:
                self._settle(job, result=value, cached=job is not first)
        else:
            self._settle(first, error=value)
            self._todo.extendleft(jobs[1:])  # the fault may lie with that path, not with the content

    def _settle(
        self, job: _ClipJob, result: Result | None = None, error: Exception | None = None, cached: bool = False
    ) -> None:
        self._done_count += 1
        if cached:  # no work, so no guide to the time left
            self._total_weight -= job.weight
        else:
            self._done_weight += job.weight
        stamp = job.stamp if isinstance(job.stamp, Stamp) else None
        self._on_outcome(Outcome(job.clip, job.fingerprint, result, error, cached), stamp)

    def _report(self) -> None:
        under_way = sum(jobs[0].weight * jobs[0].share for jobs in self._jobs_of_task.values())
        fraction = (self._done_weight + under_way) / self._total_weight if self._total_weight else 1.0
        self._on_progress(Progress("Reading files", self._done_count, self._total_count, fraction))

    # What follows runs on the threads.

    def _check_running(self) -> None:
        if self._stopping.is_set():
            raise CancelledError

    def _perform(self, task: Hashable, job: _ClipJob, work: Callable[[_ClipJob], str | Result]) -> None:
        try:
            self._ended.put(_Ended(task, self._attempt(job, work)))
        except BaseException as error:
            error.add_note(f"The run stopped at {job.clip}. What was finished is kept.")
            self._fatal_errors.append(error)

    def _attempt(self, job: _ClipJob, work: Callable[[_ClipJob], str | Result]) -> str | Result | SourceError:
        """What the work gave, or the error of the file or its drive. Any other error is raised."""
        value: str | Result | SourceError
        try:
            try:
                value = work(job)
            except MediaError as error:  # which a drive that has just gone can cause too
                value = error
            if self._drives.stamp(job.clip.path) != job.stamp:
                return MediaError("the file changed while it was being read; run again when it is complete")
        except MediaError as error:
            return error
        except OSError as error:
            if not is_about_source(error, job.clip):
                raise
            return self._drives.blame(job.clip.path, error)
        self._drives.note_success()
        return value

    def _hash(self, job: _ClipJob) -> str:
        return self._engine.fingerprint(job.clip.path, lambda: self._drives.check(job.clip.path), job.size)

    def _process(self, job: _ClipJob) -> Result:
        def report(share: float) -> None:
            self._drives.check(job.clip.path)
            job.share = min(max(share, 0.0), 1.0)

        return self._engine.process(self._stage, job.clip, report, job.size)


def _unread_fingerprint(clip: Clip, stamp: Stamp) -> str:
    name = os.fsencode(f"{clip.path} {stamp.version}")
    return f"unread {xxhash.xxh3_64_intdigest(name) >> 1}"
