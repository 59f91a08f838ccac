"""Run the work on each file in Ray workers. This process stays the only writer."""

import contextlib
import logging
import math
import os
import pickle
import secrets
import sys
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from unittest import mock

from kinoseek.core.cores import usable_cores
from kinoseek.core.errors import EngineError, MediaError, MissingExtraError
from kinoseek.core.remote import Remote, forbid_metadata_lookups
from kinoseek.core.types import Clip
from kinoseek.pipeline.engine import LocalEngine, Report
from kinoseek.pipeline.stage import Result, Stage

log = logging.getLogger(__name__)

_MOST_CORES = 8  # of one worker: more threads than this wait for Python's lock
_MOST_CALLS = 256  # at once in one worker
_QUEUED_BYTES = 50_000_000  # small files queue up to fill batches; large ones wait for whichever worker is free
_ATTEMPTS = 3
_PATIENCE_SECONDS = 300
_POLL_SECONDS = 0.25


@contextlib.contextmanager
def private_ray() -> Iterator[Any]:
    """Gives `ray`, set so that a cluster started within listens on loopback and contacts nothing."""
    os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"  # on any system, this means loopback only
    ray = _imported_ray()
    # Ray's API server asks three cloud metadata addresses, even with usage reports and the dashboard off.
    # It has no switch, and we do not need it. If this method is ever renamed, starting fails.
    with mock.patch.object(ray._private.node.Node, "start_api_server"):
        yield ray


def _imported_ray() -> Any:
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    forbid_metadata_lookups()
    try:
        import ray
    except ImportError as error:
        raise MissingExtraError("The Ray engine", "ray") from error
    return ray


class Worker:
    """Lives in a process of the cluster. Each stage, with its model, is built once."""

    def __init__(self, cores: int) -> None:
        os.environ.update(KINOSEEK_CORES=str(cores), OMP_NUM_THREADS=str(cores))
        self._engine, self._stages, self._building = LocalEngine(), dict[bytes, Stage](), threading.Lock()

    def ready(self) -> None:
        pass

    def fingerprint(self, path: Path) -> tuple[str | Exception, int]:
        return _caught(path, lambda: self._engine.fingerprint(path, lambda: None)), 0

    def process(self, pickled_stage: bytes, clip: Clip) -> tuple[Result | Exception, int]:
        """Also says how many files it can use at once, which is known only when its model has loaded."""
        with self._building:
            if pickled_stage not in self._stages:
                self._stages[pickled_stage] = pickle.loads(pickled_stage)
        stage = self._stages[pickled_stage]
        result = _caught(clip.path, lambda: self._engine.process(stage, clip, lambda share: None))
        return result, self._engine.slots(stage)


def _caught(path: Path, work: Callable[[], Any]) -> Any:
    """Returned rather than raised, so that an error arrives as itself and not inside one of Ray's."""
    try:
        return work()
    except Exception as error:
        if isinstance(error, FileNotFoundError) and not isinstance(path, Remote):
            return OSError(error.errno, "not found on a worker; every node must see the sources at the same path")
        return error


@dataclass(eq=False)
class _Hired:
    actor: Any
    cores: int
    gpus: int
    slots: int
    ready: bool = False
    sizes: list[int] = field(default_factory=list)  # of the files that it is at work on

    @property
    def has_room(self) -> bool:
        queue_fits = len(self.sizes) < self.slots and sum(self.sizes) < _QUEUED_BYTES
        return self.ready and (len(self.sizes) <= self.cores or queue_fits)


class RayEngine:
    """Joins the cluster at `address` or RAY_ADDRESS, or the one that this process is in; else starts its own."""

    def __init__(self, address: str | None) -> None:
        self._changed, self._suspect = threading.Condition(), threading.Lock()
        self._workers: list[_Hired] = []
        self._pickled: dict[str, bytes] = {}
        self._cause, self._closed = "it has no free CPUs", False
        self._connect(address or os.environ.get("RAY_ADDRESS"))
        self._remote: Any = self._ray.remote(max_concurrency=_MOST_CALLS)(Worker)
        for resources in (node["Resources"] for node in self._ray.nodes() if node["Alive"]):
            cores, gpus = int(resources.get("CPU", 0)), int(resources.get("GPU", 0))
            count = min(cores, gpus) or math.ceil(cores / _MOST_CORES)
            for _ in range(count):
                self._hire(cores // count, min(gpus, 1))

    def close(self) -> None:
        self._closed = True
        for worker in self._workers.copy():
            self._ray.kill(worker.actor)
        if self._ours:
            self._ray.shutdown()

    def slots(self, stage: Stage) -> int:
        return max(1, sum(worker.slots for worker in self._workers.copy()))

    def fingerprint(self, path: Path, check: Callable[[], None], size: int = 0) -> str:
        return self._call(lambda actor: actor.fingerprint.remote(path), size, check)

    def process(self, stage: Stage, clip: Clip, report: Report, size: int = 0) -> Result:
        if stage.key not in self._pickled:
            self._pickled.setdefault(stage.key, pickle.dumps(stage))
        return self._call(lambda actor: actor.process.remote(self._pickled[stage.key], clip), size, lambda: report(0))

    def _connect(self, address: str | None) -> None:
        quiet = {"logging_level": logging.ERROR, "log_to_driver": False}
        self._ours = not ((imported := sys.modules.get("ray")) and imported.is_initialized())
        try:
            if address or not self._ours:
                self._ray = _imported_ray()
                if self._ours:
                    self._ray.init(address, **quiet)
                return
            # Other users of this machine must not be able to run code through it.
            os.environ.update(
                RAY_AUTH_MODE="token", RAY_AUTH_TOKEN=os.environ.get("RAY_AUTH_TOKEN") or secrets.token_hex()
            )
            with private_ray() as self._ray:
                self._ray.init(
                    "local", num_cpus=usable_cores(), include_dashboard=False, _node_ip_address="127.0.0.1", **quiet
                )
        except (OSError, RuntimeError, ValueError) as error:
            raise EngineError(f"Ray cannot be {f'reached at {address}' if address else 'started'}: {error}") from error

    def _hire(self, cores: int, gpus: int, attempts: int = _ATTEMPTS) -> None:
        actor = self._remote.options(num_cpus=cores, num_gpus=gpus).remote(cores)
        self._workers.append(worker := _Hired(actor, cores, gpus, slots=cores + 1))

        def started(answer: Any) -> None:
            with self._changed:
                if error := answer.exception():
                    self._cause = str(error).strip().splitlines()[-1]
                    self._workers.remove(worker)
                    if attempts > 1 and not self._closed:
                        self._hire(cores, gpus, attempts - 1)
                worker.ready = True
                self._changed.notify_all()

        actor.ready.remote().future().add_done_callback(started)

    def _call(self, start: Callable[[Any], Any], size: int, check: Callable[[], None]) -> Any:
        """A file whose worker dies is tried again; such files go one at a time, in case one of them is the killer."""
        for attempt in range(_ATTEMPTS):
            with self._suspect if attempt else contextlib.nullcontext(), self._booked(size, check) as worker:
                try:
                    value, slots = self._answer(start(worker.actor), check)
                except (self._ray.exceptions.RayActorError, self._ray.exceptions.OutOfMemoryError):
                    self._replace(worker)
                    continue
                except self._ray.exceptions.RayError as error:
                    raise EngineError(f"A Ray worker failed: {str(error).strip().splitlines()[-1]}") from error
            worker.slots = min(max(slots, worker.slots), _MOST_CALLS)
            if isinstance(value, Exception):
                raise value
            return value
        raise MediaError(f"{_ATTEMPTS} workers died while reading it")

    def _answer(self, reference: Any, check: Callable[[], None]) -> Any:
        while True:
            try:
                return self._ray.get(reference, timeout=4 * _POLL_SECONDS)
            except self._ray.exceptions.GetTimeoutError:
                check()

    @contextlib.contextmanager
    def _booked(self, size: int, check: Callable[[], None]) -> Iterator[_Hired]:
        last_seen = time.monotonic()
        with self._changed:
            while not (free := [worker for worker in self._workers if worker.has_room]):
                if any(worker.ready for worker in self._workers):
                    last_seen = time.monotonic()
                elif not self._workers or time.monotonic() - last_seen > _PATIENCE_SECONDS:
                    raise EngineError(f"The Ray cluster has no worker: {self._cause}. What was finished is kept.")
                check()
                self._changed.wait(_POLL_SECONDS)
            (worker := min(free, key=lambda worker: len(worker.sizes) / worker.slots)).sizes.append(size)
        try:
            yield worker
        finally:
            with self._changed:
                worker.sizes.remove(size)
                self._changed.notify()

    def _replace(self, worker: _Hired) -> None:
        with self._changed:
            if worker in self._workers and not self._closed:
                log.warning("A Ray worker died; its files go to the others.")
                self._workers.remove(worker)
                self._ray.kill(worker.actor)
                self._hire(worker.cores, worker.gpus)
