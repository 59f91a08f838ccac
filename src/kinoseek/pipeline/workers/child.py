"""The program that a worker runs.

Its main thread reads one file at a time. Another listens to the main process, and each file that is read but still
waits for a model has a thread of its own.
"""

import contextlib
import ctypes
import logging
import math
import os
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable
from concurrent.futures import Future
from pathlib import Path
from typing import Any

from kinoseek.core.children import take_pipes
from kinoseek.core.errors import EngineError
from kinoseek.core.portable import Portable
from kinoseek.models.runtimes.tower import TowerInput
from kinoseek.pipeline.orders import Answer
from kinoseek.pipeline.reading import read
from kinoseek.pipeline.stage import Stage
from kinoseek.pipeline.workers import messages
from kinoseek.pipeline.workers.channel import Channel
from kinoseek.pipeline.workers.shipping import Delivery

_MIN_TICK_SECONDS = 0.25  # between two reports of progress
_MIN_PACED_TICK_SECONDS = 0.05
_PR_SET_PDEATHSIG = 1


class _ChannelRelay:
    """Passes the requests of one stage's copies on to their originals."""

    def __init__(self, channel: Channel, delivery: Delivery) -> None:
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
        return self._channel.submit(lambda number: messages.SubmitItem(number, shipment, of_feeder, of_model, item))


class _LogToParent(logging.Handler):
    def __init__(self, channel: Channel) -> None:
        super().__init__()
        self._channel = channel

    def emit(self, record: logging.LogRecord) -> None:
        text = self.format(record)  # its arguments and its traceback may not pickle
        plain = logging.LogRecord(record.name, record.levelno, record.pathname, record.lineno, text, None, None)
        self._channel.send(plain)


class _Ticker:
    """Reports a stage's progress through one file. A tick that repeats the last one's time is no progress."""

    def __init__(self, channel: Channel, order: messages.ReadFile) -> None:
        self._channel = channel
        self._order = order
        self._min_seconds = _MIN_PACED_TICK_SECONDS if order.paced else _MIN_TICK_SECONDS
        self._reported_time = -math.inf
        self._reported_at = time.monotonic()

    def __call__(self, seconds: float, share: float) -> None:
        if seconds == self._reported_time or time.monotonic() - self._reported_at < self._min_seconds:
            return
        self._channel.send(messages.Ticked(self._order.job, float(share)))
        if self._order.paced:
            self._channel.resumed.acquire()
        self._reported_time = seconds
        self._reported_at = time.monotonic()


def _load_stage(channel: Channel, order: messages.LoadStage) -> Stage | BaseException:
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


def _read_file(channel: Channel, stage: Stage, order: messages.ReadFile) -> None:
    try:
        wait = read(stage, order.order, _Ticker(channel, order))
    except Exception as error:
        _send_error(channel, order.job, error)
        return
    channel.send(messages.FileClosed(order.job))
    threading.Thread(target=_send_result, args=(channel, order.job, wait), daemon=True).start()


def _send_result(channel: Channel, job: int, wait: Callable[[], Answer]) -> None:
    try:
        channel.send(messages.JobEnded(job, wait()))
    except BaseException as error:
        _send_error(channel, job, error)


def _send_error(channel: Channel, job: int, error: BaseException) -> None:
    traceback.clear_frames(error.__traceback__)  # after a `MemoryError`, they hold what filled the memory
    try:
        channel.send(messages.JobEnded(job, messages.sendable(error)))
    except BaseException:
        os._exit(1)  # or the main process would wait for ever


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
    channel = Channel(*take_pipes())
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
