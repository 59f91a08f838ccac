"""Talk to workers, and keep them for the next run in this process."""

import atexit
import contextlib
import functools
import itertools
import logging
import os
import pickle
import queue
import subprocess
import threading
import weakref
from collections.abc import Callable
from concurrent.futures import CancelledError, Future, wait
from typing import IO, Any

import psutil

from kinoseek.core.errors import EngineError, KinoseekError, ModelError
from kinoseek.core.patience import in_background
from kinoseek.core.portable import RESIDENT_METHODS
from kinoseek.pipeline.orders import Order
from kinoseek.pipeline.workers import messages
from kinoseek.pipeline.workers.launching import WorkerDied, read_complaints, start_worker
from kinoseek.pipeline.workers.shipping import Shipment

_IDLE_SECONDS = 30.0  # after which a worker ends, and gives its memory back


JobEvent = messages.Ticked | messages.FileClosed | messages.JobEnded | WorkerDied


class WorkerProcess:
    """The main process's end of one worker. One thread writes to it, and another reads from it.

    Whoever has claimed it may begin a job, and releases it when that job's file is closed.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._outbox: queue.SimpleQueue[list[bytes] | None] = queue.SimpleQueue()
        self._job_numbers = itertools.count()
        self._events: dict[int, queue.SimpleQueue[JobEvent]] = {}
        self._shipments: weakref.WeakValueDictionary[int, Shipment] = weakref.WeakValueDictionary()
        self._loaded_shipment: int | None = None
        self._unanswered: set[int] = set()
        self._blocking: set[int] = set()  # the requests that it cannot read on without
        self._is_claimed = True
        self._has_greeted = False
        self._cpu_seconds = 0.0
        self.death: WorkerDied | None = None
        started: Future[None] = Future()
        threading.Thread(target=self._serve, args=(started,), daemon=True).start()
        started.result()

    @property
    def awaits_answer(self) -> bool:
        return bool(self._unanswered)

    @property
    def is_held_back(self) -> bool:
        """Whether it is still starting, or could go faster if only the models did."""
        return not self._has_greeted or bool(self._blocking)

    def cpu_seconds(self) -> float:
        with contextlib.suppress(psutil.Error):
            times = self._process.cpu_times()
            self._cpu_seconds = max(self._cpu_seconds, times.user + times.system)
        return self._cpu_seconds

    def memory_bytes(self) -> int:
        try:
            return self._process.memory_info().rss
        except psutil.Error:
            return 0

    def claim(self) -> bool:
        with self._lock:
            was_free = not self._is_claimed and self.death is None
            self._is_claimed = True
            return was_free

    def release(self) -> None:
        self._is_claimed = False

    def begin(self, shipment: Shipment, order: Order, *, paced: bool) -> queue.SimpleQueue[JobEvent]:
        """Start a job. Its events end with `JobEnded` or `WorkerDied`."""
        events: queue.SimpleQueue[JobEvent] = queue.SimpleQueue()
        job = next(self._job_numbers)
        with self._lock:
            if self.death is not None:
                events.put(self.death)
                return events
            self._events[job] = events
        if self._loaded_shipment != shipment.number:
            self._loaded_shipment = shipment.number
            self._shipments[shipment.number] = shipment
            self.send(shipment.message)
        self.send(messages.ReadFile(job, order, paced))
        return events

    def send(self, message: messages.ToWorker) -> None:
        self._outbox.put(messages.packed(message))

    def kill(self) -> None:
        """End it, without waiting: a process that is stuck in a drive's driver may not go at once."""
        self._note_death(WorkerDied(None))
        self._child.kill()

    def wait(self, seconds: float) -> None:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._child.wait(seconds)

    def _note_death(self, death: WorkerDied) -> None:
        with self._lock:
            if self.death is None:
                self.death = death
                for events in self._events.values():
                    events.put(death)
                self._outbox.put(None)

    def _serve(self, started: Future[None]) -> None:
        """Start the worker, and read from it until it ends. On Linux it lives only as long as this thread."""
        try:
            self._child = start_worker()
            self._process = psutil.Process(self._child.pid)
            assert self._child.stdin and self._child.stdout
            last_complaint = in_background(lambda: read_complaints(self._child))
            threading.Thread(target=self._write_all, args=(self._child.stdin,), daemon=True).start()
        except Exception as error:
            started.set_exception(EngineError(f"A worker process cannot be started: {error}"))
            return
        started.set_result(None)
        with self._child.stdout as incoming:
            try:
                self._await_greeting(incoming)
                while True:
                    self._receive(pickle.load(incoming))
            except (EOFError, pickle.UnpicklingError, psutil.NoSuchProcess):
                self.wait(1.0)
            except Exception as error:  # our own fault, which must reach the caller
                for job in list(self._events):
                    self._receive(messages.JobEnded(job, EngineError(f"A worker cannot be understood: {error!r}")))
        self._child.kill()
        status = self._child.wait()
        last_words = last_complaint.result() if wait([last_complaint], 1.0).done else ""
        self._note_death(WorkerDied(status, last_words))

    def _await_greeting(self, incoming: IO[bytes]) -> None:
        for line in incoming:  # whatever Python's own start-up printed comes first
            if line.startswith(messages.GREETING):
                # In a virtual environment on Windows, the process that we started is only a launcher.
                self._process = psutil.Process(int(line.removeprefix(messages.GREETING)))
                self._has_greeted = True
                return

    def _write_all(self, outgoing: IO[bytes]) -> None:
        with contextlib.suppress(OSError), outgoing:  # the reading thread sees a death too, and reports it
            while True:
                try:
                    data = self._outbox.get(timeout=_IDLE_SECONDS)
                except queue.Empty:
                    self._end_if_idle()
                    continue
                if data is None:
                    return
                outgoing.writelines(data)
                outgoing.flush()
                del data  # it may be a whole section of a video

    def _end_if_idle(self) -> None:
        with self._lock:
            if self._is_claimed or self._events:
                return
            self._is_claimed = True
        self.kill()

    def _receive(self, message: messages.FromWorker) -> None:
        if isinstance(message, messages.SubmitItems):
            # This blocks while the model is behind. The pipe then fills, and that holds the worker back.
            first = message.items[0].request
            self._answer({item.request: functools.partial(self._submit, item) for item in message.items})
            self._blocking.discard(first)
        elif isinstance(message, messages.CallResident):
            self._answer({message.request: lambda: in_background(lambda: self._call_resident(message))})
        elif isinstance(message, logging.LogRecord):
            logging.getLogger(message.name).handle(message)
        elif isinstance(message, messages.JobEnded):
            with self._lock:
                self._events.pop(message.job).put(message)
        else:
            self._events[message.job].put(message)

    def _submit(self, message: messages.SubmitItem) -> Future[Any]:
        feeder = self._original(message.shipment, message.feeder)
        return feeder.submit(self._original(message.shipment, message.model), message.item)

    def _call_resident(self, message: messages.CallResident) -> Any:
        owner = self._original(message.shipment, message.owner)
        return RESIDENT_METHODS[message.method](owner, *message.args, **message.kwargs)

    def _original(self, shipment_number: int, reference: messages.Reference) -> Any:
        shipment = self._shipments.get(shipment_number)
        if shipment is None:  # its run has ended
            raise CancelledError
        return shipment.original(reference)

    def _answer(self, requests: dict[int, Callable[[], Future[Any]]]) -> None:
        """Start the work on some requests. They are answered together, and the first stands for them all."""
        first = next(iter(requests))
        self._unanswered.add(first)
        self._blocking.add(first)
        futures = {request: _started(start) for request, start in requests.items()}
        ended = itertools.count(1)

        def on_ended(future: Future[Any]) -> None:
            if next(ended) == len(futures):
                self._send_answers(futures)
                self._unanswered.discard(first)
                self._blocking.discard(first)
                futures.clear()  # each holds this function, and would wait for the garbage collector

        for future in list(futures.values()):
            future.add_done_callback(on_ended)

    def _send_answers(self, futures: dict[int, Future[Any]]) -> None:
        try:
            self.send(
                messages.Answers([messages.Answered(number, own.result(), None) for number, own in futures.items()])
            )
        except BaseException as cause:  # also if an answer cannot be pickled
            error = messages.sendable(_as_model_error(cause))
            self.send(messages.Answers([messages.Answered(number, None, error) for number in futures]))


def _started(start: Callable[[], Future[Any]]) -> Future[Any]:
    try:
        return start()
    except Exception as error:
        failed: Future[Any] = Future()
        failed.set_exception(error)
        return failed


def _as_model_error(cause: BaseException) -> BaseException:
    """A model's `OSError` or `MemoryError` would otherwise pass for one of the file that the worker has open."""
    if isinstance(cause, KinoseekError | CancelledError):
        return cause
    error = ModelError(f"The model failed: {type(cause).__name__}: {cause}")
    error.__cause__ = cause
    return error


class WorkerPool:
    """All the workers of this process."""

    def __init__(self) -> None:
        self.forget()

    def forget(self) -> None:
        """Start afresh, as a forked copy of this process must: the workers are its parent's."""
        self._lock = threading.Lock()
        self._workers: list[WorkerProcess] = []
        self._past_cpu_seconds = 0.0

    def claim(self, *, fresh: bool = False) -> WorkerProcess:
        """A worker that is reading no file; if `fresh`, one that never has."""
        with self._lock:
            for dead in [worker for worker in self._workers if worker.death is not None]:
                self._past_cpu_seconds += dead.cpu_seconds()
                self._workers.remove(dead)
            if not fresh:
                for worker in self._workers:
                    if worker.claim():
                        return worker
            self._workers.append(WorkerProcess())
            return self._workers[-1]

    def cpu_seconds(self) -> float:
        """The processor time of all workers, past and present."""
        with self._lock:
            return self._past_cpu_seconds + sum(worker.cpu_seconds() for worker in self._workers)

    def close(self) -> None:
        """End all workers. A later run starts new ones."""
        workers = list(self._workers)
        for worker in workers:
            worker.kill()
        for worker in workers:
            worker.wait(0.2)


POOL = WorkerPool()
atexit.register(POOL.close)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=POOL.forget)
