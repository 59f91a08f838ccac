"""Run the work on each file in Ray actors. This process stays the only writer."""

import contextlib
import logging
import math
import os
import pickle
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from kinoseek.core.errors import EngineError, HarmfulFileError
from kinoseek.core.patience import Check
from kinoseek.core.types import Clip
from kinoseek.pipeline.drives import Drives
from kinoseek.pipeline.engine import LocalEngine
from kinoseek.pipeline.ray_setup import connect
from kinoseek.pipeline.stage import Report, Result, Stage
from kinoseek.pipeline.workers.messages import sendable

if TYPE_CHECKING:
    from ray import ObjectRef
    from ray.actor import ActorHandle

log = logging.getLogger(__name__)

_MAX_CORES = 8  # of one actor
_MAX_CALLS = 256  # at once in one actor
_QUEUED_BYTES = 50_000_000  # small files queue up to fill batches; large ones wait for whichever actor is free
_ATTEMPTS = 3
_PATIENCE_SECONDS = 300
_POLL_SECONDS = 0.25

_StartCall = Callable[["ActorHandle[Any]"], "ObjectRef[Any]"]


class _ActorReply(NamedTuple):
    """An error is returned rather than raised, so that it arrives as itself and not inside one of Ray's."""

    value: str | Result | BaseException
    slots: int = 0  # how many files the actor can use at once, which it knows only when its model has loaded


class Worker:
    """A Ray actor: a local engine on a part of one node. Each stage, with its model, is built once."""

    def __init__(self, cores: int) -> None:
        os.environ.update(KINOSEEK_CORES=str(cores), OMP_NUM_THREADS=str(cores))
        self._engine = LocalEngine()
        self._stages: dict[bytes, Stage] = {}
        self._building = threading.Lock()

    def ready(self) -> None:
        """Answers once the actor has started."""

    def fingerprint(self, path: Path) -> _ActorReply:
        try:
            return _ActorReply(self._engine.fingerprint(path, lambda: None))
        except Exception as error:
            return _ActorReply(sendable(error))

    def process(self, pickled_stage: bytes, clip: Clip, size: int, hashes: bool) -> _ActorReply:
        with self._building:
            if pickled_stage not in self._stages:
                self._stages[pickled_stage] = pickle.loads(pickled_stage)
        stage = self._stages[pickled_stage]
        try:
            result = self._engine.process(stage, clip, lambda share: None, size, hashes=hashes)
        except Exception as error:
            return _ActorReply(sendable(error))
        return _ActorReply(result, self._engine.slots(stage))


@dataclass(eq=False)
class _ActorState:
    """An actor, and what it is at work on."""

    handle: "ActorHandle[Any]"
    cores: int
    gpus: int
    slots: int
    is_ready: bool = False
    file_sizes: list[int] = field(default_factory=list)

    @property
    def has_room(self) -> bool:
        queue_fits = len(self.file_sizes) < self.slots and sum(self.file_sizes) < _QUEUED_BYTES
        return self.is_ready and (len(self.file_sizes) <= self.cores or queue_fits)

    @property
    def load(self) -> float:
        return len(self.file_sizes) / self.slots


class RayEngine:
    """The engine that uses the Ray cluster that this process is in, or at `address` or RAY_ADDRESS, or else its own."""

    def __init__(self, address: str | None) -> None:
        self._changed = threading.Condition()
        self._retrying = threading.Lock()
        self._actors: list[_ActorState] = []
        self._pickled_stages: dict[str, bytes] = {}
        self._why_no_actor = "it has no free CPUs"
        self._is_closed = False
        self._connection = connect(address or os.environ.get("RAY_ADDRESS"))
        self._ray = self._connection.ray
        self._actor_class = self._ray.remote(max_concurrency=_MAX_CALLS)(Worker)
        for node in self._ray.nodes():
            if node["Alive"]:
                self._fill_node(int(node["Resources"].get("CPU", 0)), int(node["Resources"].get("GPU", 0)))

    def close(self) -> None:
        self._is_closed = True
        for actor in self._actors.copy():
            self._ray.kill(actor.handle)
        if self._connection.is_ours:
            self._ray.shutdown()

    def slots(self, stage: Stage) -> int:
        return max(1, sum(actor.slots for actor in self._actors.copy()))

    def warm_up(self, stage: Stage) -> None:
        """Each actor loads the models when it gets its first file."""

    def fingerprint(self, path: Path, check: Check, size: int = 0) -> str:
        fingerprint = self._call(lambda handle: handle.fingerprint.remote(path), path, size, check)
        assert isinstance(fingerprint, str)
        return fingerprint

    def process(self, stage: Stage, clip: Clip, report: Report, size: int = 0, *, hashes: bool = False) -> Result:
        if stage.key not in self._pickled_stages:
            self._pickled_stages.setdefault(stage.key, pickle.dumps(stage))
        pickled = self._pickled_stages[stage.key]
        result = self._call(
            lambda handle: handle.process.remote(pickled, clip, size, hashes), clip.path, size, lambda: report(0)
        )
        assert isinstance(result, Result)
        return result

    def _fill_node(self, cores: int, gpus: int) -> None:
        count = min(cores, gpus) or math.ceil(cores / _MAX_CORES)
        for _ in range(count):
            self._start_actor(cores // count, min(gpus, 1))

    def _start_actor(self, cores: int, gpus: int, attempts: int = _ATTEMPTS) -> None:
        handle = self._actor_class.options(num_cpus=cores, num_gpus=gpus).remote(cores)
        actor = _ActorState(handle, cores, gpus, slots=cores + 1)
        self._actors.append(actor)

        def started(answer: Future[None]) -> None:
            error = answer.exception()
            with self._changed:
                if error is not None:
                    self._why_no_actor = _last_line(error)
                    self._actors.remove(actor)
                    if attempts > 1 and not self._is_closed:
                        self._start_actor(cores, gpus, attempts - 1)
                actor.is_ready = True
                self._changed.notify_all()

        handle.ready.remote().future().add_done_callback(started)

    def _call(self, start: _StartCall, path: Path, size: int, check: Check) -> str | Result:
        reply = self._call_until_answered(start, path, size, check)
        if isinstance(reply.value, FileNotFoundError):
            Drives(check).stamp(path)  # raises if it has gone for us too
            raise EngineError(f"A Ray worker cannot find {path}. Every node must see the sources at the same path.")
        if isinstance(reply.value, BaseException):
            raise reply.value
        return reply.value

    def _call_until_answered(self, start: _StartCall, path: Path, size: int, check: Check) -> _ActorReply:
        """A file whose actor dies is tried again. Such files go one at a time, in case one of them is the cause."""
        errors = self._ray.exceptions
        memory_deaths = 0
        for attempt in range(_ATTEMPTS):
            with self._retrying if attempt else contextlib.nullcontext(), self._booked(size, check) as actor:
                try:
                    reply = self._await_reply(start(actor.handle), check)
                except (errors.RayActorError, errors.OutOfMemoryError) as error:
                    memory_deaths += isinstance(error, errors.OutOfMemoryError)
                    self._replace(actor)
                    continue
                except errors.RayError as error:
                    raise EngineError(f"A Ray worker failed: {_last_line(error)}") from error
            actor.slots = min(max(reply.slots, actor.slots), _MAX_CALLS)
            return reply
        # Files are decoded in processes of their own, so a file can end an actor only by filling the node's memory.
        if memory_deaths == _ATTEMPTS:
            raise HarmfulFileError("reading it takes more memory than there is")
        raise EngineError(f"{_ATTEMPTS} Ray workers died in turn, the last at {path}. What was finished is kept.")

    def _await_reply(self, reference: "ObjectRef[Any]", check: Check) -> _ActorReply:
        while True:
            try:
                return self._ray.get(reference, timeout=2 * _POLL_SECONDS)
            except self._ray.exceptions.GetTimeoutError:
                check()

    @contextlib.contextmanager
    def _booked(self, size: int, check: Check) -> Iterator[_ActorState]:
        """The least loaded actor that has room for a file, counted as at work on it."""
        with self._changed:
            actor = min(self._await_room(check), key=lambda candidate: candidate.load)
            actor.file_sizes.append(size)
        try:
            yield actor
        finally:
            with self._changed:
                actor.file_sizes.remove(size)
                self._changed.notify()

    def _await_room(self, check: Check) -> list[_ActorState]:
        last_seen = time.monotonic()
        while True:
            with_room = [actor for actor in self._actors if actor.has_room]
            if with_room:
                return with_room
            if any(actor.is_ready for actor in self._actors):
                last_seen = time.monotonic()
            elif not self._actors or time.monotonic() - last_seen > _PATIENCE_SECONDS:
                raise EngineError(f"The Ray cluster has no worker: {self._why_no_actor}. What was finished is kept.")
            check()
            self._changed.wait(_POLL_SECONDS)

    def _replace(self, actor: _ActorState) -> None:
        with self._changed:
            if actor in self._actors and not self._is_closed:
                log.warning("A Ray worker died; its files go to the others.")
                self._actors.remove(actor)
                self._ray.kill(actor.handle)
                self._start_actor(actor.cores, actor.gpus)


def _last_line(error: BaseException) -> str:
    """Ray's messages hold a whole traceback."""
    return str(error).strip().splitlines()[-1]
