"""A worker's end of the pipes to the main process. When that closes its end, or dies, the worker ends."""

import itertools
import os
import pickle
import queue
import threading
import time
import traceback
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, BinaryIO

from kinoseek.pipeline.workers import messages

_MAX_HELD_BYTES = 2_000_000  # about a dozen frames
_MAX_HOLDING_SECONDS = 0.1


class _HeldFuture(Future[Any]):
    """The answer to a request that may not have been sent yet. Waiting for it sends the request."""

    def __init__(self, send: Callable[[], None]) -> None:
        super().__init__()
        self._send = send

    def result(self, timeout: float | None = None) -> Any:
        if not self.done():
            self._send()
        return super().result(timeout)


class Channel:
    """Sends messages in order. Items for a model are held back briefly, so that several go in one message."""

    def __init__(self, incoming: BinaryIO, outgoing: BinaryIO) -> None:
        self._incoming = incoming
        self._outgoing = outgoing
        self._sending = threading.RLock()
        self._request_numbers = itertools.count()
        self._answers: dict[int, Future[Any]] = {}
        self._held: list[messages.SubmitItem] = []
        self._held_since = 0.0
        self._holds_any = threading.Event()
        self.orders: queue.SimpleQueue[messages.LoadStage | messages.ReadFile] = queue.SimpleQueue()
        self.resumed = threading.Semaphore(0)
        self._write([b"\n%b%d\n" % (messages.GREETING, os.getpid())])
        threading.Thread(target=self._listen, daemon=True).start()
        threading.Thread(target=self._send_overdue, daemon=True).start()

    def send(self, message: messages.FromWorker) -> None:
        self._write(messages.packed(message))

    def ask(self, request_numbered: Callable[[int], messages.CallResident]) -> Future[Any]:
        number = next(self._request_numbers)
        answer = self._answers[number] = Future()
        self.send(request_numbered(number))
        return answer

    def submit(self, request_numbered: Callable[[int], messages.SubmitItem]) -> Future[Any]:
        """This blocks while the model is far behind."""
        number = next(self._request_numbers)
        answer = self._answers[number] = _HeldFuture(lambda: self._send_held(number))
        with self._sending:
            if not self._held:
                self._held_since = time.monotonic()
                self._holds_any.set()
            self._held.append(request_numbered(number))
            if sum(held.item.nbytes for held in self._held) > _MAX_HELD_BYTES:
                self._write([])
        return answer

    def _send_held(self, request: int) -> None:
        with self._sending:
            if any(held.request == request for held in self._held):
                self._write([])

    def _send_overdue(self) -> None:
        while self._holds_any.wait():
            time.sleep(max(0.0, self._held_since + _MAX_HOLDING_SECONDS - time.monotonic()))
            if time.monotonic() >= self._held_since + _MAX_HOLDING_SECONDS:
                self._write([])

    def _write(self, pieces: list[bytes]) -> None:
        """The items that are held go first."""
        with self._sending:
            held, self._held = self._held, []
            self._holds_any.clear()
            try:
                self._outgoing.writelines(messages.packed(messages.SubmitItems(held)) + pieces if held else pieces)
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
        elif isinstance(message, messages.Answers):
            for request, value, error in message.answers:
                answer = self._answers.pop(request)
                if error is None:
                    answer.set_result(value)
                else:
                    answer.set_exception(error)
        else:
            self.orders.put(message)
