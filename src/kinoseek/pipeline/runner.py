"""Run a stage over clips on some engine, skipping whatever the store already holds."""

import itertools
import os
from collections import deque
from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple

import xxhash

from kinoseek.core.progress import OnProgress, Progress, no_progress
from kinoseek.core.types import Clip
from kinoseek.media.identity import Stamp
from kinoseek.pipeline.drives import SourceError
from kinoseek.pipeline.engine import Engine, LocalEngine
from kinoseek.pipeline.lookalikes import Lookalikes
from kinoseek.pipeline.stage import Outcome, Result, Results, Stage
from kinoseek.pipeline.tasks import MAX_TASKS, ClipJob, Sampled, Tasks, Value, Work

OnOutcome = Callable[[Outcome, Stamp | None], None]

_MAX_OUTCOMES_PER_COMMIT = 500
_GATHERED_PART = 4  # one in so many tasks may end before any is collected
_REPORT_SECONDS = 0.25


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
        self._todo: deque[ClipJob] = deque()
        self._jobs_of_task: dict[Hashable, list[ClipJob]] = {}
        self._tasks = Tasks(stage, engine)
        self._is_warm = False
        self._total_count = 0
        self._done_count = 0
        self._total_weight = 0
        self._done_weight = 0

    def finish(self, clips: Sequence[Clip]) -> None:
        try:
            stamps = self._tasks.drives.stamps([clip.path for clip in clips])
            self._todo.extend(ClipJob(clip, stamp) for clip, stamp in zip(clips, stamps, strict=True))
            self._total_count = len(clips)
            self._total_weight = sum(job.weight for job in self._todo)
            if self._lookalikes:
                self._lookalikes.expect(job.size for job in self._todo)
            while self._todo or self._jobs_of_task:
                self._step()
        finally:
            self._tasks.stop()

    def _step(self) -> None:
        has_failed = bool(self._tasks.fatal_errors)
        can_start = bool(self._todo) and self._has_room() and not has_failed
        enough = max(1, len(self._jobs_of_task) // _GATHERED_PART)
        ended = self._tasks.take_ended(enough, 0 if can_start else _REPORT_SECONDS)
        if ended or can_start:
            with self._store.transaction():
                for task, value in ended:
                    self._collect(task, value)
                self._start_more()
        if has_failed:  # outside the transaction, which keeps what was finished
            raise self._tasks.fatal_errors[0]
        self._report()

    def _has_room(self) -> bool:
        return len(self._jobs_of_task) < min(self._engine.slots(self._stage), MAX_TASKS)

    def _start_more(self) -> None:
        for _ in range(_MAX_OUTCOMES_PER_COMMIT):
            if not self._todo or not self._has_room():
                return
            self._identify(self._todo.popleft())

    def _identify(self, job: ClipJob) -> None:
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
            self._await(job.clip.path, job, self._tasks.hash)
        elif self._lookalikes.needs_sample(job.size):
            self._await(job.clip.path, job, self._tasks.sample)
        else:
            self._begin_unhashed(job, _Likeness(job.size, None))

    def _begin_unhashed(self, job: ClipJob, likeness: _Likeness) -> None:
        assert self._lookalikes is not None
        if self._lookalikes.is_new(*likeness):
            self._warm_up()
            self._await(likeness, job, self._tasks.process)
            return
        job.has_lookalike = True
        if likeness in self._jobs_of_task:
            self._jobs_of_task[likeness].append(job)
        else:
            self._await(job.clip.path, job, self._tasks.hash)

    def _look_up(self, job: ClipJob, *, is_new: bool) -> None:
        assert job.fingerprint is not None
        key = result_key(self._stage, job.clip)
        result = self._store.result(job.fingerprint, key)
        if result is not None:
            self._settle(job, result=result, cached=True)
            return
        if is_new:  # a file that is known, yet has no result, may only fail again
            self._warm_up()
        self._await((job.fingerprint, key), job, self._tasks.process)

    def _warm_up(self) -> None:
        if not self._is_warm:
            self._is_warm = True
            self._engine.warm_up(self._stage)

    def _await(self, task: Hashable, job: ClipJob, work: Work) -> None:
        if task not in self._jobs_of_task:
            self._tasks.start(task, job, work)
        self._jobs_of_task.setdefault(task, []).append(job)

    def _collect(self, task: Hashable, value: Value | SourceError) -> None:
        jobs = self._jobs_of_task.pop(task)
        first = jobs[0]
        assert isinstance(first.stamp, Stamp)
        if isinstance(task, _Likeness):  # the others only look like the first
            self._todo.extendleft(jobs[1:])
            del jobs[1:]
            if first.fingerprint is not None:
                self._store.put_fingerprint(first.clip.path, first.stamp, first.fingerprint)
        if isinstance(value, Sampled):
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
        self, job: ClipJob, result: Result | None = None, error: Exception | None = None, cached: bool = False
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


def _unread_fingerprint(clip: Clip, stamp: Stamp) -> str:
    name = os.fsencode(f"{clip.path} {stamp.version}")
    return f"unread {xxhash.xxh3_64_intdigest(name) >> 1}"
