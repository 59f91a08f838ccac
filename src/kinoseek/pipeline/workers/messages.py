"""What the main process and a worker say to each other. Each message is one pickle on a pipe."""

import logging
import pickle
import traceback
from types import SimpleNamespace
from typing import Any, NamedTuple

from kinoseek.core.errors import EngineError
from kinoseek.models.runtimes.tower import TowerInput
from kinoseek.pipeline.orders import Answer, Order

GREETING = b"kinoseek worker "  # and its process id, on a line before the first message

Reference = bytes  # names a model or another `Portable`; see `shipping`


class LoadStage(NamedTuple):
    """To a worker: the stage for the files that follow, and the surroundings in which it was made."""

    shipment: int
    pickled: bytes
    environment: dict[str, str]
    import_path: list[str]
    folder: str | None
    log_level: int


class ReadFile(NamedTuple):
    """To a worker: carry out an order. If `paced`, it waits for `Resume` after each `Ticked`."""

    job: int
    order: Order
    paced: bool


class Resume(NamedTuple):
    """To a worker: go on reading."""


class Answered(NamedTuple):
    """What came of a worker's `SubmitItem` or `CallResident`."""

    request: int
    value: Any
    error: BaseException | None


class Answers(NamedTuple):
    """To a worker: those to all the requests of one message."""

    answers: list[Answered]


class Ticked(NamedTuple):
    """From a worker: the stage has come to another time in the file."""

    job: int
    share: float


class FileClosed(NamedTuple):
    """From a worker: it is free for the next file, though this one's result may still wait for a model."""

    job: int


class JobEnded(NamedTuple):
    """From a worker: a file's result, or the error that prevented it."""

    job: int
    result: Answer | BaseException


class SubmitItem(NamedTuple):
    """A worker's call of `Feeder.submit`."""

    request: int
    shipment: int
    feeder: Reference
    model: Reference
    item: TowerInput


class SubmitItems(NamedTuple):
    """From a worker: several at once, as a message costs the main process more than a frame does."""

    items: list[SubmitItem]


class CallResident(NamedTuple):
    """From a worker: a call of a resident method."""

    request: int
    shipment: int
    owner: Reference
    method: str
    args: tuple[Any, ...]
    kwargs: dict[str, Any]


ToWorker = LoadStage | ReadFile | Resume | Answers
FromWorker = Ticked | FileClosed | JobEnded | SubmitItems | CallResident | logging.LogRecord


def packed(message: ToWorker | FromWorker) -> list[bytes]:
    """Its pickle in pieces, among which frames and the blocks of a file stand uncopied."""
    pieces: list[bytes] = []
    pickle.Pickler(SimpleNamespace(write=pieces.append), pickle.HIGHEST_PROTOCOL).dump(message)
    return pieces


def sendable(error: BaseException) -> BaseException:
    """An error that survives pickling, with its traceback and its causes as a note."""
    where = "".join(traceback.format_exception(error)).rstrip()
    try:
        copy = pickle.loads(pickle.dumps(error))
    except Exception:  # its constructor takes other arguments than it keeps
        copy = EngineError(f"{type(error).__name__}: {error}")
    copy.__notes__ = [f"It was raised in another process:\n{where}"]
    return copy
