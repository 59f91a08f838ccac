"""What the stages that feed an encoder have in common."""

import threading
from collections.abc import Iterator
from concurrent.futures import Future
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from kinoseek.encoders.encoder import Encoder
from kinoseek.errors import KinoseekError, ModelError
from kinoseek.media.opening import Media
from kinoseek.pipeline.batching import Batcher
from kinoseek.pipeline.stage import Tick
from kinoseek.types import Floats, Pixels

WINDOW_STEP = 0.5  # seconds between the frames given to a model that takes several


class ModelStage:
    """Its model loads only if some file needs it."""

    def __init__(self, encoder: Encoder) -> None:
        self.encoder = encoder
        self._batcher: Batcher | None = None
        self._starting = threading.Lock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        if self._batcher:
            self._batcher.close()

    @property
    def in_flight(self) -> int:
        return self.batcher.capacity

    @property
    def batcher(self) -> Batcher:
        with self._starting:
            try:
                self._batcher = self._batcher or self._start()
            except KinoseekError:
                raise
            except Exception as error:  # must not pass for a fault of the file at hand
                raise ModelError(f"The model cannot be started: {error}") from error
            return self._batcher

    def _start(self) -> Batcher:
        return Batcher(self.encoder.tower("video", bulk=True))

    def embed_windows(
        self, media: Media, centres: NDArray[Any], start: float, end: float, tick: Tick, step: float = WINDOW_STEP
    ) -> Iterator[Future[Floats]]:
        """Embed as many frames as the model takes round each centre. Windows may overlap."""
        spec = self.encoder.spec
        offsets = (np.arange(spec.frames) - (spec.frames - 1) / 2) * step
        windows = np.clip(centres[:, None] + offsets, start, end - 1e-3).round(4)
        times = np.unique(windows).tolist()
        pictures = zip(times, media.at(times), strict=True)
        held: dict[float, Pixels] = {}
        for window in windows.tolist():
            held = {time: frame for time, frame in held.items() if time >= window[0]}
            while window[-1] not in held:
                time, picture = next(pictures)
                held[time] = picture.framed(spec.framing)
            tick(window[0])
            yield self.batcher.submit(np.stack([held[time] for time in window]))
