"""Run heavy jobs in a few worker processes of low priority, so that no search waits for them or dies with them."""

import asyncio
import contextlib
import logging
import pickle
import subprocess
import threading
from collections.abc import Callable
from typing import Any, TypeVar

from kinoseek.core.children import start_child
from kinoseek.core.errors import KinoseekError
from kinoseek.core.patience import no_answer
from kinoseek.web.worker import Caller, Raised, Reply

log = logging.getLogger(__name__)

Result = TypeVar("Result")
OnPart = Callable[[Any], None]

_GRACE_SECONDS = 2.0  # for a cancelled job to stop by itself, which spares starting another process


def ignore_part(part: object) -> None:
    pass


class WorkerCrashError(KinoseekError):
    """A worker died in the middle of a job."""


class ServerStoppingError(KinoseekError):
    def __init__(self) -> None:
        super().__init__("The server is stopping.")


class JobPool:
    """At most `size` jobs run at once; the rest wait in turn. Cancelling a task withdraws or stops its job.

    A job that says nothing for `silence_seconds` is taken to be stuck in a read, and raises `TimeoutError`.
    A worker that has had no job for `idle_seconds` ends, which gives its memory back.
    """

    def __init__(
        self, size: int, *, niceness: int, silence_seconds: float | None = None, idle_seconds: float | None = None
    ) -> None:
        self._turns = asyncio.Semaphore(size)
        self._niceness = niceness
        self._silence_seconds = silence_seconds
        self._idle_seconds = idle_seconds
        self._idle: list[_WorkerProcess] = []
        self._busy: set[_WorkerProcess] = set()
        self._stopping: set[asyncio.Task[None]] = set()
        self._closed = False

    async def run(
        self,
        job: Callable[[Caller], Result],
        *,
        on_part: OnPart = ignore_part,
        before: Callable[[], None] = lambda: None,
    ) -> Result:
        """`job` must be picklable. `before` is called when its turn has come, and may raise to withdraw it."""
        await self._turns.acquire()
        try:
            before()
            worker = self._hire()
        except BaseException:
            self._turns.release()
            raise
        try:
            worker.order(pickle.dumps(job))
            reply = await self._outcome(worker, on_part)
        except asyncio.CancelledError:
            stopping = asyncio.create_task(self._stop(worker))
            self._stopping.add(stopping)
            stopping.add_done_callback(self._stopping.discard)
            raise
        except BaseException:
            self._release(worker, reusable=False)
            raise
        self._release(worker, reusable=True)
        if isinstance(reply.value, Raised):
            raise reply.value.rebuilt()
        return reply.value  # type: ignore[return-value]

    async def close(self) -> None:
        """Stop every job, and wait until the workers have let go of their files."""
        self._closed = True
        workers = [*self._idle, *self._busy]
        for worker in self._busy:
            worker.order(None)
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_GRACE_SECONDS):
                while self._busy:
                    await asyncio.sleep(0.02)
        for worker in workers:
            worker.kill()
        for worker in workers:
            worker.wait(_GRACE_SECONDS)

    def _hire(self) -> "_WorkerProcess":
        if self._closed:
            raise ServerStoppingError
        self._idle = [worker for worker in self._idle if worker.is_alive]
        worker = self._idle.pop() if self._idle else _WorkerProcess(self._niceness)
        self._busy.add(worker)
        return worker

    def _release(self, worker: "_WorkerProcess", *, reusable: bool) -> None:
        self._busy.remove(worker)
        self._turns.release()
        if reusable:
            self._idle.append(worker)
            if self._idle_seconds is not None:
                worker.retire_in(self._idle_seconds)
        else:
            worker.kill()

    async def _outcome(self, worker: "_WorkerProcess", on_part: OnPart) -> Reply:
        while True:
            try:
                async with asyncio.timeout(self._silence_seconds):
                    reply = await worker.replies.get()
            except TimeoutError:
                raise no_answer() from None
            if reply.kind == "part":
                on_part(reply.value)
            elif reply.kind == "log":
                assert isinstance(reply.value, tuple)
                log.log(*reply.value)
            elif reply.kind == "pulse":
                continue
            elif self._closed:
                raise ServerStoppingError
            elif reply.kind == "exit":
                raise WorkerCrashError("The process that was reading it crashed, or ran out of memory.")
            else:
                return reply

    async def _stop(self, worker: "_WorkerProcess") -> None:
        worker.order(None)
        stopped = False
        try:
            with contextlib.suppress(TimeoutError, KinoseekError):
                await asyncio.wait_for(self._outcome(worker, ignore_part), _GRACE_SECONDS)
                stopped = True
        finally:
            self._release(worker, reusable=stopped)


class _WorkerProcess:
    """The server's end of one worker. It is started afresh, not forked, as it must be on Windows."""

    def __init__(self, niceness: int) -> None:
        self.replies = asyncio.Queue[Reply]()
        self._loop = asyncio.get_running_loop()
        self._retiring: asyncio.TimerHandle | None = None
        self._killed = False
        self._process = start_child("kinoseek.web.worker", niceness)
        threading.Thread(target=self._listen, daemon=True).start()

    @property
    def is_alive(self) -> bool:
        return not self._killed and self._process.poll() is None

    def order(self, pickled_job: bytes | None) -> None:
        """None cancels the job under way."""
        assert self._process.stdin
        if self._retiring:
            self._retiring.cancel()
        with contextlib.suppress(OSError, ValueError):  # a dead worker is reported by its `exit`
            self._process.stdin.write(pickle.dumps(pickled_job))
            self._process.stdin.flush()

    def retire_in(self, seconds: float) -> None:
        self._retiring = self._loop.call_later(seconds, self.kill)

    def kill(self) -> None:
        assert self._process.stdin
        self._killed = True
        self._process.kill()
        with contextlib.suppress(OSError):
            self._process.stdin.close()

    def wait(self, seconds: float) -> None:
        with contextlib.suppress(subprocess.TimeoutExpired):  # a read of a hung share can outlast a kill
            self._process.wait(seconds)

    def _listen(self) -> None:
        assert self._process.stdout
        with contextlib.suppress(RuntimeError), self._process.stdout:  # the loop may have closed
            with contextlib.suppress(EOFError, pickle.UnpicklingError):
                while True:
                    self._loop.call_soon_threadsafe(self.replies.put_nowait, pickle.load(self._process.stdout))
            self._loop.call_soon_threadsafe(self.replies.put_nowait, Reply("exit"))
        self._process.wait()
