"""Where the work on one file is done. Every engine ends up in `LocalEngine`, on this machine or on a cluster's."""

import contextlib
import dataclasses
import threading
import time
from collections.abc import Callable
from concurrent.futures import CancelledError
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from kinoseek.core.cores import usable_cores
from kinoseek.core.errors import HarmfulFileError, MediaError, NoPictureError, UsageError
from kinoseek.core.memory import total_memory
from kinoseek.core.patience import Check, in_background, watched
from kinoseek.core.types import Clip
from kinoseek.media.identity import BLOCK_BYTES, fingerprint
from kinoseek.pipeline.drives import Drives
from kinoseek.pipeline.orders import Answer, Division, Order
from kinoseek.pipeline.stage import Report as Report
from kinoseek.pipeline.stage import Result, Stage

if TYPE_CHECKING:  # a run with nothing to do need not load these
    from kinoseek.pipeline.workers.shipping import Shipment
    from kinoseek.pipeline.workers.supervisor import Supervisor

_MAX_WORKERS = 256  # each takes three of the 1,024 files that a process may usually have open
_BLOCKS_MEMORY_SHARE = 0.25  # of the machine's, for the bytes that all workers hold of their files
_MAX_BLOCKS = 512  # of one worker
_MAX_SHARED_VIDEOS = 2  # that are handed out at once
_BASE_WEIGHT = 1_000_000  # as even the smallest file costs an embedding
_MAX_HASHES = 8  # at once; more would slow each read on a disk or a share until it seemed to hang
_PAUSE_SECONDS = 0.05
_MAX_CREDIT_SECONDS = 0.5  # an idle hour must not buy an hour at full speed


def process(stage: Stage, clip: Clip, report: Report = lambda share: None) -> Callable[[], Result]:
    """The work on one file, in this process. Returns once the file is read, with a function that waits for the result.

    A file that crashes its decoder ends this process too. `isolated` guards against that.
    """
    from kinoseek.pipeline.reading import read  # a run with nothing to do need not load the decoder

    wait = read(stage, Order(clip), lambda seconds, share: report(share))
    return lambda: _as_result(wait())


def isolated(stage: Stage, clip: Clip, cancelled: Callable[[], bool] = lambda: False) -> Result:
    """The work on one file, in a worker, where the file cannot crash, exhaust or hang this process.

    It raises `MediaError` for a fault of the file, `OSError` for one of the drive, and `CancelledError` soon after
    `cancelled` turns true.
    """

    def check() -> None:
        if cancelled():
            raise CancelledError

    size = Drives(check).stamp(clip.path).size
    engine = LocalEngine()
    engine.warm_up(stage)
    return engine.process(stage, clip, lambda share: check(), size)


class Engine(Protocol):
    """Does the work on files. Its methods block, and are called from `slots` threads at once.

    `size` is the file's, in bytes.
    """

    def slots(self, stage: Stage) -> int:
        """How many files should be under way."""

    def warm_up(self, stage: Stage) -> None:
        """Start to load what the stage will need. This returns at once."""

    def fingerprint(self, path: Path, check: Check, size: int = 0) -> str: ...

    def process(self, stage: Stage, clip: Clip, report: Report, size: int = 0, *, hashes: bool = False) -> Result:
        """If it `hashes`, the result has the file's identity, for which the file is not read again."""


class LocalEngine:
    """The engine that uses this machine. `cpu` is the most to use of its processor time, in percent."""

    def __init__(self, cpu: float | None = None) -> None:
        if cpu is not None and not 1 <= cpu <= 100:
            raise UsageError(f"The CPU limit is a percentage from 1 to 100, not {cpu:g}.")
        self._max_workers = min(usable_cores(), _MAX_WORKERS)
        self._limit = None if cpu is None else _CpuLimit(usable_cores() * cpu / 100)
        self._hashing = threading.Semaphore(_MAX_HASHES)
        self._sharing = threading.Semaphore(_MAX_SHARED_VIDEOS)
        self._weights: dict[object, int] = {}  # of the files under way
        self._starting = threading.Lock()
        self._supervisor: Supervisor | None = None
        self._shipment: Shipment | None = None

    def slots(self, stage: Stage) -> int:
        # Two more for each worker, so that a file is ready when the last one is closed.
        return 2 * self._max_workers + max(self._max_workers, stage.in_flight)

    def warm_up(self, stage: Stage) -> None:
        in_background(lambda: self._load_models(stage))

    def fingerprint(self, path: Path, check: Check, size: int = 0) -> str:
        def hashed(progressed: Check) -> str:
            if self._limit is None:
                return fingerprint(path, progressed)
            limit = self._limit
            return fingerprint(path, lambda: limit.hold_back(progressed))

        with self._hashing:
            check()
            return watched(hashed, check)

    def process(self, stage: Stage, clip: Clip, report: Report, size: int = 0, *, hashes: bool = False) -> Result:
        max_blocks = min(_MAX_BLOCKS, int(_BLOCKS_MEMORY_SHARE * total_memory() / self._max_workers / BLOCK_BYTES))
        order = Order(clip, hashes, max_blocks=max_blocks)
        try:
            return self._carry_out(stage, order, report, size)
        except MediaError as error:
            if clip.proxy is None:
                raise
            try:  # the fault may be the proxy's, and that must not cost the footage
                unproxied = dataclasses.replace(order, clip=dataclasses.replace(clip, proxy=None))
                return self._carry_out(stage, unproxied, report, size)
            except NoPictureError:  # only the proxy could have shown it
                raise error from None

    def _carry_out(self, stage: Stage, order: Order, report: Report, size: int) -> Result:
        """In one worker, or in several if the file is a long video and a large share of the work under way."""
        from kinoseek.pipeline.sharing import SharedVideo
        from kinoseek.pipeline.workers.supervisor import Job

        supervisor = self._started_supervisor()
        shipment = self._shipment_of(stage)
        weight = weight_of(size)

        def due_cores() -> float:
            return self._max_workers * weight / max(weight, sum(self._weights.copy().values()))

        def perform_section(section_order: Order, section_report: Report, on_taken: Callable[[], None]) -> Answer:
            assert isinstance(answer, Division) and section_order.section
            left = len(answer.sections) - answer.sections.index(section_order.section)
            cores = due_cores() / left  # the last ones take over the cores of workers that have finished
            return supervisor.process(Job(shipment, section_order, size, section_report, lambda: cores, on_taken))

        self._weights[due_cores] = weight
        try:
            answer = supervisor.process(Job(shipment, order, size, report, due_cores))
            if not isinstance(answer, Division):
                return _as_result(answer)
            try:
                return SharedVideo(stage, order, answer, perform_section, report).finish(self._sharing)
            except MediaError as error:  # a section that is all damage need not cost the file
                if isinstance(error, HarmfulFileError):
                    raise
            undivided = dataclasses.replace(order, undivided=True)
            return _as_result(supervisor.process(Job(shipment, undivided, size, report, due_cores)))
        finally:
            del self._weights[due_cores]

    def _started_supervisor(self) -> "Supervisor":
        from kinoseek.pipeline.workers.supervisor import Supervisor

        with self._starting:
            if self._supervisor is None:
                self._supervisor = Supervisor(self._max_workers, self._limit.hold_back if self._limit else None)
            return self._supervisor

    def _shipment_of(self, stage: Stage) -> "Shipment":
        from kinoseek.pipeline.workers.shipping import Shipment

        with self._starting:
            if self._shipment is None or self._shipment.stage is not stage:
                self._shipment = Shipment(stage)
            return self._shipment

    def _load_models(self, stage: Stage) -> None:
        """Load the encoders that the stage's feeders were made with, while the workers start."""
        from kinoseek.pipeline.feeding import Feeder

        with contextlib.suppress(Exception):  # the first file that needs the model meets the same error
            for feeder in self._shipment_of(stage).originals:
                if isinstance(feeder, Feeder):
                    for model in (*feeder.made_by.args, *feeder.made_by.keywords.values()):
                        if hasattr(model, "tower"):
                            feeder.batcher(model)


def weight_of(size: int) -> int:
    """A guess at how much work a file of so many bytes is."""
    return _BASE_WEIGHT + size


def _as_result(answer: Answer) -> Result:
    assert isinstance(answer, Result)
    return answer


class _CpuLimit:
    """Keeps this process and its workers, together, to a number of cores on average.

    It goes by the time used, as counting threads would miss the libraries' own.
    """

    def __init__(self, cores: float) -> None:
        from kinoseek.pipeline.workers.pool import POOL

        self._cores = cores
        self._pool = POOL
        self._paying = threading.Lock()
        self._paid_until = time.monotonic()
        self._paid_seconds = self._used_seconds()

    def hold_back(self, check: Check) -> None:
        """Pause until the time used is within the limit, calling `check` meanwhile."""
        check()
        while self._is_in_debt():
            time.sleep(_PAUSE_SECONDS)
            check()

    def _used_seconds(self) -> float:
        return time.process_time() + self._pool.cpu_seconds()

    def _is_in_debt(self) -> bool:
        with self._paying:
            now = time.monotonic()
            used_seconds = self._used_seconds()
            owed = (used_seconds - self._paid_seconds) / self._cores
            self._paid_seconds = used_seconds
            self._paid_until = max(self._paid_until + owed, now - _MAX_CREDIT_SECONDS)
            return self._paid_until > now
