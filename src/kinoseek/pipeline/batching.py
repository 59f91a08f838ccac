"""Gather single items from many threads into batches for a model."""

import threading
import time
from collections import deque
from concurrent.futures import CancelledError, Future
from typing import NamedTuple

import numpy as np

from kinoseek.core.errors import ModelError
from kinoseek.core.memory import release_free_memory
from kinoseek.core.types import Floats
from kinoseek.models.runtimes.tower import Tower, TowerInput


class _Queued(NamedTuple):
    item: TowerInput
    vector: Future[Floats]


class Batcher:
    """A queue in front of a tower, with a thread for each batch that the tower can run at once.

    It never waits to fill a batch: batches are full exactly when the model is the slower side.
    """

    def __init__(self, tower: Tower) -> None:
        self._tower = tower
        self.capacity = 2 * tower.streams * tower.batch_size
        self._queue: deque[_Queued] = deque()
        lock = threading.RLock()
        self._has_room = threading.Condition(lock)
        self._has_items = threading.Condition(lock)
        self._closed = False
        self._threads = [threading.Thread(target=self._work, daemon=True) for _ in range(tower.streams)]
        for thread in self._threads:
            thread.start()

    def submit(self, item: TowerInput) -> Future[Floats]:
        """Queue an item. This blocks while the queue is full, which bounds memory however long the video."""
        vector: Future[Floats] = Future()
        with self._has_room:
            self._has_room.wait_for(lambda: len(self._queue) < self.capacity or self._closed)
            if self._closed:
                raise CancelledError
            self._queue.append(_Queued(item, vector))
            self._has_items.notify()
        return vector

    def close(self) -> None:
        """Cancel what is queued. The batches under way still end; `join` waits for them."""
        with self._has_room:
            self._closed = True
            while self._queue:
                self._queue.pop().vector.cancel()
            self._has_room.notify_all()
            self._has_items.notify_all()

    def join(self, deadline: float | None = None) -> None:
        """Wait for the threads to end, at most until `time.monotonic()` reaches the deadline."""
        for thread in self._threads:
            thread.join(None if deadline is None else max(0.0, deadline - time.monotonic()))

    def _work(self) -> None:
        largest_batch = 0
        while batch := self._take():
            try:
                vectors = self._vectors_of(batch)
            except Exception as cause:  # handed to whoever waits, and no fault of their file
                for queued in batch:
                    error = ModelError(f"The model failed: {str(cause) or type(cause).__name__}")
                    error.__cause__ = cause
                    queued.vector.set_exception(error)
            else:
                for queued, vector in zip(batch, vectors, strict=True):
                    queued.vector.set_result(vector)
            if len(batch) > largest_batch:  # the runtime has just replaced its buffers with larger ones
                largest_batch = len(batch)
                release_free_memory()

    def _vectors_of(self, batch: list[_Queued]) -> Floats:
        vectors = self._tower(np.stack([queued.item for queued in batch]))
        if len(vectors) != len(batch):
            raise ValueError(f"it gave {len(vectors)} vectors for {len(batch)} items")
        if not np.isfinite(vectors).all():
            raise ArithmeticError("it gave values that are not finite")
        return vectors

    def _take(self) -> list[_Queued]:
        """The next batch; an empty one after `close`."""
        batch: list[_Queued] = []
        with self._has_items:
            self._has_items.wait_for(lambda: self._queue or self._closed)
            while self._queue and len(batch) < self._tower.batch_size:
                if batch and self._queue[0].item.shape != batch[0].item.shape:  # a photo among clips
                    break
                batch.append(self._queue.popleft())
            self._has_room.notify(len(batch))
        return batch
