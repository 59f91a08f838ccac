"""Send a stage to workers, and find the originals of the models that their copies ask for."""

import io
import itertools
import logging
import os
import pickle
import threading
from typing import Any

from kinoseek.core.children import import_path
from kinoseek.core.errors import EngineError
from kinoseek.core.portable import Portable
from kinoseek.pipeline.stage import Stage
from kinoseek.pipeline.workers.messages import LoadStage, Reference

_numbers = itertools.count()


class Shipment:
    """A stage as the main process sends it, with the original of each model and `Portable` in it."""

    def __init__(self, stage: Stage) -> None:
        self.stage = stage
        self.number = next(_numbers)
        buffer = io.BytesIO()
        pickler = _ListingPickler(buffer)
        try:
            pickler.dump(stage)
        except (pickle.PicklingError, AttributeError, TypeError) as error:
            raise EngineError(f"{type(stage).__name__} cannot be sent to a worker: {error}") from error
        self.originals = list(pickler.listed.values())
        pickler.dump(self.originals)  # the pickler remembers them, so they arrive as the copies within the stage
        level = logging.getLogger("kinoseek").getEffectiveLevel()
        self.message = LoadStage(self.number, buffer.getvalue(), dict(os.environ), import_path(), _folder(), level)
        self._found: dict[Reference, Any] = {}
        self._finding = threading.Lock()

    def original(self, reference: Reference) -> Any:
        """The object that a worker means. One that a worker made for itself is made here too, once for all workers."""
        with self._finding:
            if reference not in self._found:
                self._found[reference] = _ReferenceUnpickler(reference, self.originals).load()
            return self._found[reference]


class Delivery:
    """A stage as a worker received it."""

    def __init__(self, message: LoadStage) -> None:
        self.number = message.shipment
        self._pickled = message.pickled
        self._copies: list[object] = []
        self._references: dict[int, tuple[object, Reference]] = {}  # holding an object keeps its id from being reused

    def unpack(self) -> Stage:
        unpickler = pickle.Unpickler(io.BytesIO(self._pickled))
        stage = unpickler.load()
        self._copies = unpickler.load()
        return stage

    def reference(self, copy: object) -> Reference:
        """What `Shipment.original` finds the object by."""
        if id(copy) not in self._references:
            buffer = io.BytesIO()
            _ReferencePickler(buffer, self._copies).dump(copy)
            self._references[id(copy)] = (copy, buffer.getvalue())
        return self._references[id(copy)][1]


class _ListingPickler(pickle.Pickler):
    """Pickles as usual, and lists the models and the `Portable`s that it meets."""

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file, pickle.HIGHEST_PROTOCOL)
        self.listed: dict[int, object] = {}

    def persistent_id(self, obj: object) -> None:
        if isinstance(obj, Portable) or hasattr(type(obj), "tower"):
            self.listed[id(obj)] = obj


class _ReferencePickler(pickle.Pickler):
    """Writes each of the listed copies as its place in the list."""

    def __init__(self, file: io.BytesIO, copies: list[object]) -> None:
        super().__init__(file, pickle.HIGHEST_PROTOCOL)
        self._places = {id(copy): place for place, copy in enumerate(copies)}

    def persistent_id(self, obj: object) -> int | None:
        return self._places.get(id(obj))


class _ReferenceUnpickler(pickle.Unpickler):
    """Reads each place in the list as the original at that place."""

    def __init__(self, reference: Reference, originals: list[object]) -> None:
        super().__init__(io.BytesIO(reference))
        self._originals = originals

    def persistent_load(self, pid: int) -> object:
        return self._originals[pid]


def _folder() -> str | None:
    try:
        return os.getcwd()
    except OSError:  # it was deleted, or its drive has gone
        return None
