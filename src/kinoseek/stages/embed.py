"""Embed a file for search."""

import threading
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from dataclasses import dataclass

import numpy as np

from kinoseek.encoders.encoder import Encoder
from kinoseek.errors import KinoseekError, MediaError, ModelError
from kinoseek.media.opening import Media
from kinoseek.pipeline.batching import Batcher
from kinoseek.pipeline.stage import Tick
from kinoseek.stages.records import record_type, set_vectors
from kinoseek.stages.selection import Glance, choose
from kinoseek.types import Clip, Floats, unit

_VERSION = 1
_REMEMBERED = 8  # pictures that a later one may repeat, as when an interview cuts back and forth


class ModelStage:
    """A stage that feeds an encoder. Its model loads only if some file needs it."""

    def __init__(self, encoder: Encoder) -> None:
        self.encoder = encoder
        self._batcher: Batcher | None = None
        self._starting = threading.Lock()

    @property
    def in_flight(self) -> int:
        return self.batcher.capacity

    @property
    def batcher(self) -> Batcher:
        with self._starting:
            try:
                self._batcher = self._batcher or Batcher(self.encoder.tower("video", bulk=True))
            except KinoseekError:
                raise
            except Exception as error:  # must not pass for a fault of the file at hand
                raise ModelError(f"The model cannot be started: {error}") from error
            return self._batcher

    def close(self) -> None:
        if self._batcher:
            self._batcher.close()


@dataclass(slots=True)
class _Stretch:
    time: float
    start: float
    vector: Future[Floats] | None  # None where the picture is blank


class EmbedStage(ModelStage):
    @property
    def key(self) -> str:
        return f"embed/{_VERSION} {self.encoder.ref.revision}"

    def __call__(self, media: Media, clip: Clip, tick: Tick) -> Callable[[], bytes]:
        stretches = list(self._stretches(media, clip, tick))
        if not stretches:
            raise MediaError("no frame can be decoded" + (" in this span" if clip != Clip(clip.path) else ""))
        end = min(clip.end, media.info.duration) if media.info.kind == "video" else 0.0
        return lambda: self._records(stretches, end)

    def _stretches(self, media: Media, clip: Clip, tick: Tick) -> Iterator[_Stretch]:
        recent: deque[tuple[Glance, Future[Floats]]] = deque(maxlen=_REMEMBERED)
        blank: Glance | None = None
        for chosen in choose(media, clip, self.encoder.spec.framing):
            glance, vector = chosen.glance, None
            tick(glance.time)
            if glance.is_blank:
                blank = glance
            elif not (
                vector := next((known for seen, known in reversed(recent) if glance.repeats(seen)), None)
            ):
                vector = self.batcher.submit(glance.pixels[None])
                recent.append((glance, vector))
            yield _Stretch(glance.time, chosen.start, vector)
        if blank and not recent:  # a file with nothing else in it can still be found as "a black screen"
            yield _Stretch(blank.time, clip.start, self.batcher.submit(blank.pixels[None]))

    def _records(self, stretches: list[_Stretch], end: float) -> bytes:
        stretches = [
            s
            for s, last in zip(stretches, [None, *stretches], strict=False)
            if not last or s.vector is not last.vector
        ]
        ends = [*(stretch.start for stretch in stretches[1:]), end]
        shown = [
            (s.time, s.start, until, s.vector.result())
            for s, until in zip(stretches, ends, strict=True)
            if s.vector
        ]
        records = np.zeros(len(shown), record_type(self.encoder.spec.dim))
        records["time"], records["start"], records["end"], vectors = zip(*shown, strict=True)
        with self._starting:
            bank = self.encoder.bank
        set_vectors(records, unit(np.array(vectors)), bank, self.encoder.bank_id)
        return records.tobytes()
