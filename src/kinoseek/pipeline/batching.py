"""Gather single items from many threads into batches for a model."""

import threading
from collections import deque
from concurrent.futures import CancelledError, Future
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kinoseek.core.errors import ModelError
from kinoseek.core.types import Floats
from kinoseek.models.encoder import Tower


class Batcher:
    """Never waits to fill a batch: batches are full exactly when the model is the slower side."""

    def __init__(self, tower: Tower) -> None:
        self._tower = tower
        self.capacity = 2 * tower.streams * tower.batch_size
        self._queue: deque[tuple[NDArray[Any], Future[Floats]]] = deque()
        self._changed = threading.Condition()
        self._closed = False
        self._threads = [threading.Thread(target=self._work, daemon=True) for _ in range(tower.streams)]
        for thread in self._threads:
            thread.start()

    def submit(self, item: NDArray[Any]) -> Future[Floats]:
        """Blocks while the queue is full, which bounds memory however long the video."""
        future: Future[Floats] = Future()
        with self._changed:
            self._changed.wait_for(lambda: len(self._queue) < self.capacity or self._closed)
            if self._closed:
                raise CancelledError
            self._queue.append((item, future))
            self._changed.notify_all()
        return future

    def close(self) -> None:
        with self._changed:
            self._closed = True
            while self._queue:
                self._queue.pop()[1].cancel()
            self._changed.notify_all()
        for thread in self._threads:
            thread.join()

    def _work(self) -> None:
        while batch := self._take():
            try:
                vectors = self._tower(np.stack([item for item, _ in batch]))
                if not np.isfinite(vectors).all():
                    raise ArithmeticError("it gave values that are not finite")
            except Exception as error:  # handed to whoever waits, and no fault of their file
                for _, future in batch:
                    future.set_exception(ModelError(f"The model failed: {error}"))
            else:
                for (_, future), vector in zip(batch, vectors, strict=True):
                    future.set_result(vector)

    def _take(self) -> list[tuple[NDArray[Any], Future[Floats]]]:
        with self._changed:
            self._changed.wait_for(lambda: self._queue or self._closed)
            batch: list[tuple[NDArray[Any], Future[Floats]]] = []
            while self._queue and len(batch) < self._tower.batch_size:
                if batch and self._queue[0][0].shape != batch[0][0].shape:  # a photo among clips
                    break
                batch.append(self._queue.popleft())
            self._changed.notify_all()
            return batch
