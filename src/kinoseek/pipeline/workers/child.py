"""The program that a worker runs.

Its main thread reads one file at a time. Another listens to the main process, and each file that is read but still
waits for a model has a thread of its own.
"""

import contextlib
import ctypes
import itertools
import logging
import math
import os
import pickle
import queue
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable
from concurrent.futures import Future
from pathlib import Path
from typing import Any, BinaryIO

from kinoseek.core.errors import EngineError
from kinoseek.core.portable import Portable
from kinoseek.models.runtimes.tower import TowerInput
from kinoseek.pipeline.engine import read
from kinoseek.pipeline.stage import Result, Stage
from kinoseek.pipeline.workers import messages
from kinoseek.pipeline.workers.shipping import Delivery

_MIN_TICK_SECONDS = 0.05  # between two reports of progress
_PR_SET_PDEATHSIG = 1


class _Channel:
    """The pipes to the main process. When that closes its end, or dies, this process ends."""

    def __init__(self, incoming: BinaryIO, outgoing: BinaryIO) -> None:
        self._incoming = incoming
        self._outgoing = outgoing
        self._sending = threading.Lock()
        self._request_numbers = itertools.count()
        self._answers: dict[int, Future[Any]] = {}
        self.orders: queue.SimpleQueue[messages.LoadStage | messages.ReadFile] = queue.SimpleQueue()
        self.resumed = threading.Semaphore(0)
        self._write(b"\n%b%d\n" % (messages.GREETING, os.getpid()))
        threading.Thread(target=self._listen, daemon=True).start()

    def send(self, message: messages.FromWorker) -> None:
        self._write(messages.packed(message))

    def ask(self, request_numbered: Callable[[int], messages.FromWorker]) -> Future[Any]:
        number = next(self._request_numbers)
        answer: Future[Any] = Future()
        self._answers[number] = answer
        self.send(request_numbered(number))
        return answer

    def _write(self, data: bytes) -> None:
        try:
            with self._sending:
                self._outgoing.write(data)
                self._outgoing.flush()
        except OSError:
            os._exit(0)

    def _listen(self) -> None:
        try:
            while True:
                self._receive(pickle.load(self._incoming))
        except (EOFError, pickle.UnpicklingError):
            os._exit(0)
        except BaseException:
            traceback.print_exc()
        finally:
            os._exit(1)

    def _receive(self, message: messages.ToWorker) -> None:
        if isinstance(message, messages.Resume):
            self.resumed.release()
        elif not isinstance(message, messages.Answered):
            self.orders.put(message)
        elif message.error is None:
            self._answers.pop(message.request).set_result(message.value)
        else:
            self._answers.pop(message.request).set_exception(message.error)


class _ChannelRelay:
    """Passes the requests of one stage's copies on to their originals."""

    def __init__(self, channel: _Channel, delivery: Delivery) -> None:
        self._channel = channel
        self._delivery = delivery

    def call(self, owner: Portable, method: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Future[Any]:
        shipment = self._delivery.number
        reference = self._delivery.reference(owner)
        return self._channel.ask(
            lambda number: messages.CallResident(number, shipment, reference, method, args, kwargs)
        )

    def submit(self, feeder: Portable, model: object, item: TowerInput) -> Future[Any]:
        shipment = self._delivery.number
        of_feeder = self._delivery.reference(feeder)
        of_model = self._delivery.reference(model)
        return self._channel.ask(lambda number: messages.SubmitItem(number, shipment, of_feeder, of_model, item))


class _LogToParent(logging.Handler):
    def __init__(self, channel: _Channel) -> None:
        super().__init__()
        self._channel = channel

    def emit(self, record: logging.LogRecord) -> None:
        text = self.format(record)  # its arguments and its traceback may not pickle
        plain = logging.LogRecord(record.name, record.levelno, record.pathname, record.lineno, text, None, None)
        self._channel.send(plain)


class _Ticker:
    """Reports a stage's progress through one file. A tick that repeats the last one's time is no progress."""

    def __init__(self, channel: _Channel, order: messages.ReadFile) -> None:
        self._channel = channel
        self._order = order
        self._reported_time = -math.inf
        self._reported_at = time.monotonic()

    def __call__(self, seconds: float, share: float) -> None:
        if seconds == self._reported_time or time.monotonic() - self._reported_at < _MIN_TICK_SECONDS:
            return
        self._channel.send(messages.Ticked(self._order.job, float(share)))
        if self._order.paced:
            self._channel.resumed.acquire()
        self._reported_time = seconds
        self._reported_at = time.monotonic()


def _load_stage(channel: _Channel, order: messages.LoadStage) -> Stage | BaseException:
    """The stage, or the error to give for each of its files."""
    for name in os.environ.keys() - order.environment.keys():
        del os.environ[name]
    os.environ.update(order.environment)
    sys.path[:] = order.import_path
    if order.folder is not None:
        with contextlib.suppress(OSError):
            os.chdir(order.folder)
    logging.getLogger("kinoseek").setLevel(order.log_level)
    delivery = Delivery(order)
    Portable.current_relay = _ChannelRelay(channel, delivery)
    try:
        return delivery.unpack()
    except Exception as cause:
        error = EngineError(f"A worker cannot be set up: {type(cause).__name__}: {cause}")
        error.__cause__ = cause
        return messages.sendable(error)


def _read_file(channel: _Channel, stage: Stage, order: messages.ReadFile) -> None:
    try:
        wait = read(stage, order.clip, _Ticker(channel, order))
    except Exception as error:
        _send_error(channel, order.job, error)
        return
    channel.send(messages.FileClosed(order.job))
    threading.Thread(target=_send_result, args=(channel, order.job, wait), daemon=True).start()


def _send_result(channel: _Channel, job: int, wait: Callable[[], Result]) -> None:
    try:
        channel.send(messages.JobEnded(job, wait()))
    except BaseException as error:
        _send_error(channel, job, error)


def _send_error(channel: _Channel, job: int, error: BaseException) -> None:
    traceback.clear_frames(error.__traceback__)  # after a `MemoryError`, they hold what filled the memory
    try:
        channel.send(messages.JobEnded(job, messages.sendable(error)))
    except BaseException:
        os._exit(1)  # or the main process would wait for ever


def _take_pipes() -> tuple[BinaryIO, BinaryIO]:
    """Standard input and output, moved to where no library can read or print."""
    incoming = os.fdopen(os.dup(0), "rb")
    outgoing = os.fdopen(os.dup(1), "wb")
    with open(os.devnull, "r+b") as nowhere:
        os.dup2(nowhere.fileno(), 0)
        os.dup2(nowhere.fileno(), 1)
    return incoming, outgoing


def _become_expendable() -> None:
    """Leave Ctrl-C to the main process, die with it, and die in its place when memory runs out."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if sys.platform != "win32":
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # a crash is foreseen, and must not fill the disk
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)  # works even while a library holds Python's lock
        with contextlib.suppress(OSError):
            Path("/proc/self/oom_score_adj").write_text("1000")


def main() -> None:
    _become_expendable()
    channel = _Channel(*_take_pipes())
    log = logging.getLogger("kinoseek")
    log.addHandler(_LogToParent(channel))
    log.propagate = False
    stage: Stage | BaseException = EngineError("A worker was given a file before its stage.")
    while True:
        order = channel.orders.get()
        if isinstance(order, messages.LoadStage):
            stage = _load_stage(channel, order)
        elif isinstance(stage, BaseException):
            channel.send(messages.JobEnded(order.job, stage))
        else:
            _read_file(channel, stage, order)


if __name__ == "__main__":
    try:
        main()
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(1)  # a normal exit would trip over the pipe that the listening thread holds
