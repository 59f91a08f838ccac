"""Run a stage over clips on some engine, skipping whatever the store already holds."""

import itertools
import math
import os
import threading
import time
from collections import deque
from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor, wait
from dataclasses import dataclass
from typing import NamedTuple

import xxhash

from kinoseek.core.errors import MediaError
from kinoseek.core.patience import in_background, watched
from kinoseek.core.progress import OnProgress, Progress, no_progress
from kinoseek.core.types import Clip
from kinoseek.media.identity import Stamp, sample
from kinoseek.pipeline.drives import Drives, SourceError, is_about_source
from kinoseek.pipeline.engine import Engine, LocalEngine
from kinoseek.pipeline.lookalikes import Lookalikes
from kinoseek.pipeline.stage import Outcome, Result, Results, Stage

OnOutcome = Callable[[Outcome, Stamp | None], None]

_BASE_WEIGHT = 1_000_000  # added to a file's size, as even the smallest costs an embedding
_MAX_OUTCOMES_PER_COMMIT = 500
_MAX_IN_FLIGHT = 2048
_GATHERED_PART = 4  # one in so many tasks may end before any is collected
_MAX_GATHERING_SECONDS = 1.0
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
    lookalikes: Lookalikes | None = None,
) -> None:
    """Call `on_outcome` once for each clip, in any order, inside the transaction that stores its result.

    Only an error of the file or of its drive becomes an outcome. Any other is raised, and what was finished is kept.
    Without `hashing`, a result is tied to the file's path and version rather than to its content.
    `lookalikes` must cover all that the store holds, and each clip must be a whole file. A file that is like none of
    them is hashed while it is decoded; otherwise it is hashed first.
    """
    _StageRun(stage, store, on_outcome, on_progress, engine or LocalEngine(), hashing, lookalikes).finish(clips)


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
    has_lookalike: bool = False

    @property
    def size(self) -> int:
        return self.stamp.size if isinstance(self.stamp, Stamp) else 0

    @property
    def weight(self) -> int:
        return _BASE_WEIGHT + self.size


class _Sampled(NamedTuple):
    sample: str | None


_Value = _Sampled | str | Result  # what a task can give; a string is a fingerprint
_Work = Callable[[_ClipJob], _Value]


class _Ended(NamedTuple):
    """A task that has ended: with its value, or the error of its file or drive."""

    task: Hashable
    value: _Value | SourceError


class _Likeness(NamedTuple):
    """Names the task of hashing and processing a file at once. Files that look like it wait for its hash."""

    size: int
    sample: str | None


class _StageRun:
    """One call of `run`. Threads wait for the engine, and only the calling thread touches the store.

    A task is the sampling or hashing of one path, or the processing of one content. Jobs that need the same task share
    it.
    """

    def __init__(
        self,
        stage: Stage,
        store: Results,
        on_outcome: OnOutcome,
        on_progress: OnProgress,
        engine: Engine,
        hashing: bool,
        lookalikes: Lookalikes | None,
    ) -> None:
        self._stage = stage
        self._store = store
        self._on_outcome = on_outcome
        self._on_progress = on_progress
        self._engine = engine
        self._hashing = hashing
        self._lookalikes = lookalikes
        self._todo: deque[_ClipJob] = deque()
        self._jobs_of_task: dict[Hashable, list[_ClipJob]] = {}
        self._ending = threading.Condition()
        self._ended: list[_Ended] = []
        self._enough_ended = 1  # to wake the calling thread
        self._collected_at = -math.inf
        self._is_urgent = False  # whether one of them leads to more work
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
            if self._lookalikes:
                self._lookalikes.expect(job.size for job in self._todo)
            while self._todo or self._jobs_of_task:
                self._step()
        finally:
            self._stopping.set()
            stopped = in_background(lambda: self._threads.shutdown(cancel_futures=True))
            wait([stopped], _STOPPING_SECONDS)  # they end at once, unless one is waiting for a model to load

    def _step(self) -> None:
        has_failed = bool(self._fatal_errors)
        can_start = bool(self._todo) and self._has_room() and not has_failed
        ended = self._take_ended(0 if can_start else _REPORT_SECONDS)
        if ended or can_start:
            with self._store.transaction():
                for task, value in ended:
                    self._collect(task, value)
                self._start_more()
        if has_failed:  # outside the transaction, which keeps what was finished
            raise self._fatal_errors[0]
        self._report()

    def _take_ended(self, seconds: float) -> list[_Ended]:
        """Results are gathered for a moment while the workers have enough to do, as a commit costs more than a file."""
        enough = max(1, len(self._jobs_of_task) // _GATHERED_PART)
        with self._ending:
            self._enough_ended = enough
            if not self._ending.wait_for(self._is_time_to_collect, seconds):
                return []
            ended, self._ended, self._is_urgent = self._ended, [], False
        self._collected_at = time.monotonic()
        return ended

    def _is_time_to_collect(self) -> bool:
        is_overdue = time.monotonic() - self._collected_at > _MAX_GATHERING_SECONDS
        has_enough = len(self._ended) >= (1 if is_overdue else self._enough_ended)
        return has_enough or self._is_urgent or bool(self._fatal_errors)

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
        if job.fingerprint is not None:
            self._look_up(job, is_new=not self._hashing)
        elif self._lookalikes is None or job.has_lookalike or job.clip.path in self._lookalikes.sequences:
            self._await(job.clip.path, job, self._hash)
        elif self._lookalikes.needs_sample(job.size):
            self._await(job.clip.path, job, self._sample)
        else:
            self._begin_unhashed(job, _Likeness(job.size, None))

    def _begin_unhashed(self, job: _ClipJob, likeness: _Likeness) -> None:
        assert self._lookalikes is not None
        if self._lookalikes.is_new(*likeness):
            self._warm_up()
            self._await(likeness, job, self._process)
            return
        job.has_lookalike = True
        if likeness in self._jobs_of_task:
            self._jobs_of_task[likeness].append(job)
        else:
            self._await(job.clip.path, job, self._hash)

    def _look_up(self, job: _ClipJob, *, is_new: bool) -> None:
        assert job.fingerprint is not None
        key = result_key(self._stage, job.clip)
        result = self._store.result(job.fingerprint, key)
        if result is not None:
            self._settle(job, result=result, cached=True)
            return
        if is_new:  # a file that is known, yet has no result, may only fail again
            self._warm_up()
        self._await((job.fingerprint, key), job, self._process)

    def _warm_up(self) -> None:
        if not self._is_warm:
            self._is_warm = True
            self._engine.warm_up(self._stage)

    def _await(self, task: Hashable, job: _ClipJob, work: _Work) -> None:
        if task not in self._jobs_of_task:
            self._threads.submit(self._perform, task, job, work)
        self._jobs_of_task.setdefault(task, []).append(job)

    def _collect(self, task: Hashable, value: _Value | SourceError) -> None:
        jobs = self._jobs_of_task.pop(task)
        first = jobs[0]
        assert isinstance(first.stamp, Stamp)
        if isinstance(task, _Likeness):  # the others only look like the first
            self._todo.extendleft(jobs[1:])
            del jobs[1:]
            if first.fingerprint is not None:
                self._store.put_fingerprint(first.clip.path, first.stamp, first.fingerprint)
        if isinstance(value, _Sampled):
            for job in jobs:
                self._begin_unhashed(job, _Likeness(job.size, value.sample))
        elif isinstance(value, str):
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

    def _perform(self, task: Hashable, job: _ClipJob, work: _Work) -> None:
        try:
            value = self._attempt(job, work)
        except BaseException as error:
            error.add_note(f"The run stopped at {job.clip}. What was finished is kept.")
            self._fatal_errors.append(error)
            return
        with self._ending:
            self._ended.append(_Ended(task, value))
            self._is_urgent |= isinstance(value, _Sampled | str)
            if self._is_time_to_collect():
                self._ending.notify()

    def _attempt(self, job: _ClipJob, work: _Work) -> _Value | SourceError:
        """What the work gave, or the error of the file or its drive. Any other error is raised."""
        value: _Value | SourceError
        try:
            try:
                value = work(job)
            except MediaError as error:  # which a drive that has just gone can cause too
                value = error
            is_vouched_for = isinstance(value, Result) and value.stamp == job.stamp
            if not is_vouched_for and self._drives.stamp(job.clip.path) != job.stamp:
                return MediaError("the file changed while it was being read; run again when it is complete")
        except MediaError as error:
            return error
        except OSError as error:
            if not is_about_source(error, job.clip):
                raise
            return self._drives.blame(job.clip.path, error)
        self._drives.note_success()
        return value

    def _sample(self, job: _ClipJob) -> _Sampled:
        path = job.clip.path
        return _Sampled(watched(lambda progressed: sample(path), lambda: self._drives.check(path)))

    def _hash(self, job: _ClipJob) -> str:
        return self._engine.fingerprint(job.clip.path, lambda: self._drives.check(job.clip.path), job.size)

    def _process(self, job: _ClipJob) -> Result:
        def report(share: float) -> None:
            self._drives.check(job.clip.path)
            job.share = min(max(share, 0.0), 1.0)

        if job.fingerprint is not None:
            return self._engine.process(self._stage, job.clip, report, job.size)
        try:
            result = self._engine.process(self._stage, job.clip, report, job.size, hashes=True)
        except MediaError:
            job.fingerprint = self._hash(job)  # by which a later run knows that the file has been tried
            raise
        assert result.identity is not None
        job.fingerprint = result.identity.fingerprint
        return result


def _unread_fingerprint(clip: Clip, stamp: Stamp) -> str:
    name = os.fsencode(f"{clip.path} {stamp.version}")
    return f"unread {xxhash.xxh3_64_intdigest(name) >> 1}"
