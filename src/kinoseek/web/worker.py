"""The main program of a worker process, and the messages that it exchanges with the server.

It runs one job at a time. Messages are pickles on its standard input and output, and it ends when its input does.
"""

import logging
import os
import pickle
import queue
import sys
import threading
import time
import traceback
from collections.abc import Callable
from concurrent.futures import CancelledError
from dataclasses import dataclass
from typing import IO, Literal

from kinoseek.core.children import take_pipes
from kinoseek.core.errors import KinoseekError

_PULSE_SECONDS = 1.0


@dataclass(frozen=True, slots=True)
class Reply:
    """What a worker says. A job ends with one `result` or `error`; `exit` stands for the end of the process."""

    kind: Literal["part", "pulse", "log", "result", "error", "exit"]
    value: object = None


@dataclass(frozen=True, slots=True)
class Raised:
    """An error as its class and arguments, as not every error survives pickling."""

    kind: type[Exception]
    args: tuple[object, ...]

    @classmethod
    def of(cls, error: Exception) -> "Raised":
        if isinstance(error, KinoseekError | CancelledError):
            return cls(type(error), error.args)
        if isinstance(error, OSError):
            return cls(OSError, (error.errno, error.strerror) if error.errno else error.args)
        return cls(RuntimeError, ("A job failed.\n" + "".join(traceback.format_exception(error)),))

    def rebuilt(self) -> Exception:
        if issubclass(self.kind, KinoseekError):
            return self.kind.__new__(self.kind, *self.args)  # its own `__init__` may take other arguments
        return self.kind(*self.args)


class Caller:
    """The server, as a job sees it. It is each job's first argument."""

    def __init__(self, output: IO[bytes]) -> None:
        self.cancelled = threading.Event()
        self._output = output
        self._writing = threading.Lock()
        self._last_reply = time.monotonic()

    def check(self) -> None:
        """Show that the job is alive, and stop it if nobody waits for it any more."""
        if self.cancelled.is_set():
            raise CancelledError
        if time.monotonic() - self._last_reply > _PULSE_SECONDS:
            self.reply(Reply("pulse"))

    def send(self, part: object) -> None:
        """Hand over a part of the result, or news of progress."""
        self.check()
        self.reply(Reply("part", part))

    def reply(self, reply: Reply) -> None:
        with self._writing:
            self._last_reply = time.monotonic()
            self._output.write(pickle.dumps(reply))
            self._output.flush()


class _LogToServer(logging.Handler):
    def __init__(self, caller: Caller) -> None:
        super().__init__()
        self._caller = caller

    def emit(self, record: logging.LogRecord) -> None:
        self._caller.reply(Reply("log", (record.levelno, record.getMessage())))


def main() -> None:
    """The one argument is how far to lower the priority."""
    if sys.platform == "win32":
        import psutil

        psutil.Process().nice(psutil.BELOW_NORMAL_PRIORITY_CLASS)
    else:
        os.nice(int(sys.argv[1]))
    orders, replies = take_pipes()
    caller = Caller(replies)
    log = logging.getLogger("kinoseek")
    log.addHandler(_LogToServer(caller))
    log.setLevel(logging.INFO)
    jobs = queue.SimpleQueue[bytes]()
    threading.Thread(target=_listen, args=(orders, jobs, caller), daemon=True).start()
    while True:
        pickled = jobs.get()
        try:
            job: Callable[[Caller], object] = pickle.loads(pickled)
            reply = Reply("result", job(caller))
        except Exception as error:
            reply = Reply("error", Raised.of(error))
        caller.reply(reply)


def _listen(orders: IO[bytes], jobs: queue.SimpleQueue[bytes], caller: Caller) -> None:
    """An order is a pickled job, or None to cancel the one under way."""
    try:
        while True:
            order = pickle.load(orders)
            if order is None:
                caller.cancelled.set()
            else:
                caller.cancelled.clear()
                jobs.put(order)
    finally:
        os._exit(0)  # the server is gone, and the job may be stuck in a read


if __name__ == "__main__":
    from kinoseek.web import worker  # under its own name, by which the server finds the classes of its replies

    worker.main()
