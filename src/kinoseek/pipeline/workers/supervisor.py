"""Give files to workers, and find the culprit when a worker dies.

A file is blamed for a death only if it also kills a fresh worker that has no other file. It is blamed for nothing if
a harmless sample does the same, since the fault is then ours or the machine's.
"""

import contextlib
import dataclasses
import queue
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from kinoseek.core.errors import EngineError, HarmfulFileError, MediaError
from kinoseek.core.memory import available_memory
from kinoseek.core.patience import Check
from kinoseek.core.types import Clip
from kinoseek.media.devices import decoding_devices
from kinoseek.pipeline.orders import Answer, Order
from kinoseek.pipeline.stage import Report
from kinoseek.pipeline.workers import messages
from kinoseek.pipeline.workers.launching import WorkerDied
from kinoseek.pipeline.workers.pool import POOL, JobEvent, WorkerProcess
from kinoseek.pipeline.workers.shipping import Shipment
from kinoseek.pipeline.workers.watchdog import INSPECTION_SECONDS, Watchdog

_USUAL_WORKERS = 6  # each holds its reference frames, up to 200 MB for 4K, so more are started only where they help
_MIN_FREE_BYTES = 2_000_000_000  # for more than the usual workers
_WORKER_BYTES = 400_000_000  # that one which is held back may yet take
_MAX_HELD_BACK_SHARE = 1 / 3
_MIN_CORES_TO_SHARE = 0.6  # a file that is due more would leave workers idle at the run's end
_POLL_SECONDS = 0.25
_MAX_ON_DEVICE = 4  # a device has few decoders, and each worker would take some of its memory
_MAX_SHARED_TRIES = 2
_OUT_OF_MEMORY = "reading it takes more memory than there is"


@dataclass(frozen=True, slots=True)
class Job:
    """An order, with what the main process must know to see it through."""

    shipment: Shipment
    order: Order
    size: int  # of the file
    report: Report
    due_cores: Callable[[], float] = lambda: 1.0  # its share of the work under way, times the number of workers
    on_taken: Callable[[], None] = lambda: None  # called whenever a worker is given it


class _Interruption(Exception):
    """A worker died or ran out of memory, through the fault of this file or of something else."""

    def __init__(self, cause: str, *, was_reading: bool, is_memory: bool) -> None:
        super().__init__(cause)
        self.was_reading = was_reading
        self.is_memory = is_memory


class _Overrun(Exception):
    """The watchdog ended a worker that was spinning or blocked."""

    def __init__(self, verdict: HarmfulFileError | TimeoutError) -> None:
        super().__init__(verdict.strerror if isinstance(verdict, TimeoutError) else str(verdict))
        self.verdict = verdict


class Supervisor:
    """Runs files in at most `max_workers` workers. `process` blocks, and is called from many threads at once.

    `hold_back`, if given, pauses a worker between ticks. It calls its argument while it waits.
    """

    def __init__(self, max_workers: int, hold_back: Callable[[Check], None] | None = None) -> None:
        self._max_workers = max_workers
        self._hold_back = hold_back
        self._door = threading.Lock()  # so that a file that needs the machine to itself is not overtaken for ever
        self._freed = threading.Condition()
        self._reading: list[WorkerProcess] = []
        self._devices = decoding_devices()
        self._device_places = threading.Semaphore(_MAX_ON_DEVICE)

    def process(self, job: Job) -> Answer:
        try:
            return self._try_until_sure(job)
        except _Interruption as interruption:
            self._rule_out_own_fault(job)
            raise HarmfulFileError(str(interruption)) from None
        except _Overrun as overrun:
            self._rule_out_own_fault(job)
            raise overrun.verdict from None

    def _try_until_sure(self, job: Job) -> Answer:
        if self._devices:
            with contextlib.suppress(_Interruption, _Overrun):
                return self._try(job, devices=self._devices)
            answer = self._try_in_software(job)
            self._devices = ()  # the fault was not the file's, so it may be the driver's
            return answer
        return self._try_in_software(job)

    def _try_in_software(self, job: Job) -> Answer:
        is_memory = False
        for _ in range(_MAX_SHARED_TRIES):
            try:
                return self._try(job)
            except _Interruption as interruption:
                is_memory = interruption.is_memory
                if interruption.was_reading:
                    break
        return self._try(job, own_worker=True, own_machine=is_memory)

    def _rule_out_own_fault(self, job: Job) -> None:
        with _harmless_sample() as path:
            trial = Job(job.shipment, Order(Clip(path)), 0, lambda share: job.report(0))
            try:
                self._try_until_sure(trial)
            except MediaError:
                pass  # the stage has no use for such a file, but it lived to say so
            except (_Interruption, _Overrun) as failure:
                raise EngineError(
                    f"The workers fail on {job.order.clip} and on a harmless sample alike, so no file is to blame. "
                    f"On the sample: {failure}. What was finished is kept."
                ) from None

    def _try(
        self, job: Job, *, own_worker: bool = False, own_machine: bool = False, devices: tuple[str, ...] = ()
    ) -> Answer:
        """One attempt. Unless it has its `own_worker`, that goes on to other files once this one is closed."""
        with contextlib.ExitStack() as seat:
            worker = seat.enter_context(self._seated(job, fresh=own_worker, alone=own_machine))
            cores = job.due_cores()
            has_helpers = self._max_workers > 1 and cores > _MIN_CORES_TO_SHARE
            order = dataclasses.replace(job.order, cores=max(1, round(cores)), has_helpers=has_helpers)
            if devices and self._device_places.acquire(blocking=False):
                seat.callback(self._device_places.release)
                order = dataclasses.replace(order, devices=devices)
            events = worker.begin(job.shipment, order, paced=self._hold_back is not None)
            order.blocks.clear()  # another attempt reads them from the file
            job.on_taken()
            try:
                event = self._await_reading(job, worker, events)
            except BaseException:
                worker.kill()  # nothing else stops a decoder at once
                raise
            was_reading = not isinstance(event, messages.FileClosed)
            if not own_worker:
                seat.close()
            if not was_reading:
                event = _await_ending(job, worker, events)
        return _result_of(event, was_reading)

    def _await_reading(self, job: Job, worker: WorkerProcess, events: "queue.SimpleQueue[JobEvent]") -> JobEvent:
        """The event that ends the reading of the file."""
        watchdog = Watchdog(worker, job.size)
        share = 0.0
        next_inspection = time.monotonic() + INSPECTION_SECONDS
        while True:
            with contextlib.suppress(queue.Empty):
                event = events.get(timeout=_POLL_SECONDS)
                if not isinstance(event, messages.Ticked):
                    return event
                share = event.share
                watchdog.ticked()
                if self._hold_back:
                    self._hold_back(lambda: job.report(share))  # noqa: B023  # it is called at once
                    worker.send(messages.Resume())
            job.report(share)
            if time.monotonic() >= next_inspection:
                _inspect(watchdog)
                next_inspection = time.monotonic() + INSPECTION_SECONDS

    @contextlib.contextmanager
    def _seated(self, job: Job, *, fresh: bool, alone: bool) -> Iterator[WorkerProcess]:
        """A claimed worker, once there is room. If `alone`, no other file is read meanwhile."""
        with contextlib.ExitStack() as door:
            door.enter_context(self._door)
            job.report(0)
            if self._hold_back:
                self._hold_back(lambda: job.report(0))
            with self._freed:
                while not (not self._reading if alone else self._has_room()):
                    self._freed.wait(_POLL_SECONDS)
                    job.report(0)
                worker = POOL.claim(fresh=fresh)
                self._reading.append(worker)
            if not alone:
                door.close()
            try:
                yield worker
            finally:
                with self._freed:
                    worker.release()
                    self._reading.remove(worker)
                    self._freed.notify()

    def _has_room(self) -> bool:
        if len(self._reading) >= self._max_workers:
            return False
        if len(self._reading) < _USUAL_WORKERS:
            return True
        held_back = sum(worker.is_held_back for worker in self._reading)
        if held_back > _MAX_HELD_BACK_SHARE * len(self._reading):
            return False
        return available_memory() > _MIN_FREE_BYTES + held_back * _WORKER_BYTES


def _inspect(watchdog: Watchdog) -> None:
    try:
        watchdog.inspect()
    except MemoryError:
        raise _Interruption(_OUT_OF_MEMORY, was_reading=True, is_memory=True) from None
    except (HarmfulFileError, TimeoutError) as verdict:
        raise _Overrun(verdict) from None


def _await_ending(job: Job, worker: WorkerProcess, events: "queue.SimpleQueue[JobEvent]") -> JobEvent:
    try:
        while True:
            with contextlib.suppress(queue.Empty):
                return events.get(timeout=_POLL_SECONDS)
            job.report(1.0)
    except BaseException:
        worker.kill()  # or it might go on asking an endpoint
        raise


def _result_of(event: JobEvent, was_reading: bool) -> Answer:
    if isinstance(event, WorkerDied):
        cause = _OUT_OF_MEMORY if event.suggests_memory else f"reading it crashes the decoder ({event})"
        raise _Interruption(cause, was_reading=was_reading, is_memory=event.suggests_memory)
    assert isinstance(event, messages.JobEnded)
    if isinstance(event.result, MemoryError):
        raise _Interruption(_OUT_OF_MEMORY, was_reading=True, is_memory=True)
    if isinstance(event.result, BaseException):
        raise event.result
    return event.result


@contextlib.contextmanager
def _harmless_sample() -> Iterator[Path]:
    """A tiny video: an animated GIF, which can be written without the decoder that is in doubt."""
    from PIL import Image

    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        path = Path(folder, "sample.gif")
        first = Image.linear_gradient("L")
        first.save(path, save_all=True, append_images=[Image.radial_gradient("L")], duration=500)
        yield path
