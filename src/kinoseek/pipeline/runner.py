"""Run a stage over clips on some engine, skipping whatever the store already holds."""

import itertools
import threading
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, CancelledError, Future, ThreadPoolExecutor, wait
from typing import Any

from kinoseek.core.errors import EngineError, MediaError, ModelError
from kinoseek.core.progress import OnProgress, Progress, no_progress
from kinoseek.core.remote import Remote
from kinoseek.core.types import Clip
from kinoseek.media.identity import Stamp, stamp
from kinoseek.pipeline.engine import Engine, LocalEngine
from kinoseek.pipeline.stage import Outcome, Result, Results, Stage
from kinoseek.pipeline.store import number_of

_FILE_BYTES = 1_000_000  # added to a file's size, as even the smallest costs an embedding
_OUTCOMES_A_COMMIT = 500
_REPORT_SECONDS = 0.25
_MOST_IN_FLIGHT = 2048
_REMOTE_LOOKS = 32  # at once: in object storage, each stamp is a request


def result_key(stage: Stage, clip: Clip) -> str:
    span = [float(time) for time in (clip.start, clip.end, *itertools.chain(*clip.gaps))]
    return stage.key if clip == Clip(clip.path) else f"{stage.key} {span}"


def run(
    stage: Stage,
    clips: Sequence[Clip],
    store: Results,
    on_outcome: Callable[[Outcome, Stamp | None], None],
    on_progress: OnProgress = no_progress,
    engine: Engine | None = None,
    *,
    hashing: bool = True,
) -> None:
    """Call `on_outcome` once for each clip, in any order, inside the transaction that stores its result.

    Without `hashing`, a result is tied to the file's path and version rather than to its content.
    """
    _Run(stage, clips, store, on_outcome, on_progress, engine or LocalEngine(), hashing).finish()


def outcomes(
    stage: Stage,
    clips: Sequence[Clip],
    store: Results,
    on_progress: OnProgress = no_progress,
    engine: Engine | None = None,
) -> list[Outcome]:
    """In the order of `clips`."""
    found: dict[Clip, Outcome] = {}
    run(stage, clips, store, lambda outcome, _: found.update({outcome.clip: outcome}), on_progress, engine)
    return [found[clip] for clip in clips]


class _Job:
    def __init__(self, clip: Clip) -> None:
        self.clip = clip
        self.fingerprint: str | None = None
        self.share = 0.0
        self.stamp: Stamp | None = None
        self.error: OSError | None = None
        try:
            self.stamp = stamp(clip.path)
        except OSError as error:
            self.error = error
        self.weight = _FILE_BYTES + (self.stamp.size if self.stamp else 0)

    def check_unchanged(self) -> None:
        if stamp(self.clip.path) != self.stamp:
            raise MediaError("the file changed while it was being read; run again when it is complete")


class _Run:
    """Workers hash and process files; only the calling thread touches the store."""

    def __init__(
        self,
        stage: Stage,
        clips: Sequence[Clip],
        store: Results,
        on_outcome: Callable[[Outcome, Stamp | None], None],
        on_progress: OnProgress,
        engine: Engine,
        hashing: bool,
    ) -> None:
        self._stage, self._store, self._engine, self._hashing = stage, store, engine, hashing
        self._on_outcome, self._on_progress = on_outcome, on_progress
        with ThreadPoolExecutor(_REMOTE_LOOKS) as asking:
            self._todo = deque((asking.map if any(isinstance(c.path, Remote) for c in clips) else map)(_Job, clips))
        self._count, self._done_count = len(clips), 0
        self._weight, self._done_weight = sum(job.weight for job in self._todo), 0
        # Jobs that need the same file hashed, or the same content processed, wait on one future.
        self._futures: dict[Future[Any], object] = {}
        self._waiting: dict[object, list[_Job]] = {}
        self._stopping = threading.Event()
        self._pool = ThreadPoolExecutor(max_workers=_MOST_IN_FLIGHT)  # threads start on demand; `_fill` sets the limit

    @property
    def _limit(self) -> int:
        return min(self._engine.slots(self._stage), _MOST_IN_FLIGHT)

    def finish(self) -> None:
        try:
            while self._todo or self._futures:
                idle = self._todo and len(self._futures) < self._limit
                done = wait(self._futures, 0 if idle else _REPORT_SECONDS, FIRST_COMPLETED).done
                if done or idle:
                    with self._store.transaction():
                        for future in done:
                            self._collect(future)
                        self._fill()
                self._report()
        finally:
            self._stopping.set()
            self._pool.shutdown(cancel_futures=True)

    def _fill(self) -> None:
        for _ in range(_OUTCOMES_A_COMMIT):
            if not self._todo or len(self._futures) >= self._limit:
                return
            job = self._todo.popleft()
            if job.stamp is None:
                self._settle(job, error=job.error)
            elif not self._hashing:
                self._identified(job, f"unread {number_of(str(job.clip.path), job.stamp.version)}")
            elif known := self._store.known_fingerprint(job.clip.path, job.stamp):
                self._identified(job, known)
            else:
                self._await(job.clip.path, job, self._hash)

    def _identified(self, job: _Job, content: str) -> None:
        job.fingerprint, key = content, result_key(self._stage, job.clip)
        if result := self._store.result(content, key):
            self._settle(job, result=result, cached=True)
        else:
            self._await((content, key), job, self._process)

    def _await(self, task: object, job: _Job, work: Callable[[_Job], Any]) -> None:
        if task not in self._waiting:
            self._futures[self._pool.submit(work, job)] = task
        self._waiting.setdefault(task, []).append(job)

    def _collect(self, future: Future[Any]) -> None:
        first, *others = jobs = self._waiting.pop(self._futures.pop(future))
        try:
            value = future.result()
        except (ModelError, EngineError):
            raise
        except Exception as error:  # whatever one file does, the run goes on
            self._settle(first, error=error)
            self._todo.extendleft(others)  # the fault may lie with that path, not with the content
            return
        assert first.stamp is not None
        if first.fingerprint is None:
            self._store.put_fingerprint(first.clip.path, first.stamp, value)
            for job in jobs:
                self._identified(job, value)
        else:
            self._store.put_result(first.fingerprint, result_key(self._stage, first.clip), value)
            for job in jobs:
                self._settle(job, result=Result(value.info, value.data), cached=job is not first)

    def _settle(
        self, job: _Job, result: Result | None = None, error: Exception | None = None, cached: bool = False
    ) -> None:
        self._done_count += 1
        if cached:  # no work, so no guide to the time left
            self._weight -= job.weight
        else:
            self._done_weight += job.weight
        self._on_outcome(Outcome(job.clip, job.fingerprint, result, error, cached), job.stamp)

    def _report(self) -> None:
        under_way = sum(job.weight * job.share for job, *_ in self._waiting.values())
        fraction = (self._done_weight + under_way) / self._weight if self._weight else 1.0
        self._on_progress(Progress("Reading files", self._done_count, self._count, fraction))

    def _check_running(self) -> None:
        if self._stopping.is_set():
            raise CancelledError

    def _hash(self, job: _Job) -> str:
        content = self._engine.fingerprint(job.clip.path, self._check_running, job.weight)
        job.check_unchanged()
        return content

    def _process(self, job: _Job) -> Result:
        def report(share: float) -> None:
            self._check_running()
            job.share = min(max(share, 0.0), 1.0)

        result = self._engine.process(self._stage, job.clip, report, job.weight)
        job.check_unchanged()
        return result
