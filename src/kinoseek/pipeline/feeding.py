"""What the stages that feed an encoder have in common."""

import itertools
import math
import threading
import time
import weakref
from collections.abc import Iterator, Sequence
from concurrent.futures import CancelledError, Future
from typing import TYPE_CHECKING, Self

import numpy as np
from numpy.typing import NDArray

from kinoseek.core.errors import KinoseekError, ModelError
from kinoseek.core.portable import Portable, resident
from kinoseek.core.types import Clip, Floats, Pixels, Stream, unit
from kinoseek.models.encoder import Encoder, PictureModel
from kinoseek.models.runtimes.tower import TowerInput
from kinoseek.pipeline.batching import Batcher
from kinoseek.pipeline.features import Rows, pool, row_range, stored_rows
from kinoseek.pipeline.stage import Tick

if TYPE_CHECKING:  # the main process holds a feeder too, and need not load the decoder
    from kinoseek.media.opening import Media

WINDOW_STEP = 0.5  # seconds between the frames given to a model that takes several
_BACKBONE_STEP = 1 / 24
_INTERRUPTED_WAIT_SECONDS = 1.0


class Feeder(Portable):
    """A stage, or a part of one, that hands pictures to models in batches.

    A model is loaded only when there is work for it, and only in the main process: a copy of the feeder in a worker
    sends its pictures there.
    """

    def __init__(self, *, bulk: bool = True) -> None:
        self._bulk = bulk
        self._batchers: dict[PictureModel, Batcher] = {}
        self._backbones: dict[Stream, Encoder] = {}
        self._starting = threading.RLock()
        self._is_prepared = False
        self._is_closed = False

    def __enter__(self) -> Self:
        self._is_closed = False
        return self

    def __exit__(self, kind: type[BaseException] | None, *exception: object) -> None:
        """Wait for a model that is loading or at work, but after Ctrl-C only briefly."""
        self._is_closed = True
        is_interrupted = kind is not None and not issubclass(kind, Exception)
        deadline = time.monotonic() + _INTERRUPTED_WAIT_SECONDS if is_interrupted else None
        if self._starting.acquire(timeout=_INTERRUPTED_WAIT_SECONDS if is_interrupted else -1):
            self._starting.release()
        while self._batchers:
            _, batcher = self._batchers.popitem()
            batcher.close()
            batcher.join(deadline)

    @property
    def in_flight(self) -> int:
        """How many files must be under way to keep the models busy."""
        return max((batcher.capacity for batcher in list(self._batchers.values())), default=0)

    def submit(self, encoder: PictureModel, item: TowerInput) -> Future[Floats]:
        """The item's vector, to come. This blocks while the model is far behind."""
        if self.relay is None:
            return self.batcher(encoder).submit(item)
        if not self._is_prepared:
            self._prepare_original()
            self._prepare_once()
        return self.relay.submit(self, encoder, item)

    def batcher(self, encoder: PictureModel) -> Batcher:
        """The queue in front of a model, which the first call loads."""
        with self._starting:
            if self._is_closed:
                raise CancelledError
            if encoder not in self._batchers:
                try:
                    self._prepare_once()
                    batcher = Batcher(encoder.tower("video", bulk=self._bulk))
                except KinoseekError:
                    raise
                except Exception as error:  # must not pass for a fault of the file at hand
                    raise ModelError(f"The model cannot be started: {error}") from error
                weakref.finalize(self, batcher.close)
                self._batchers[encoder] = batcher
            return self._batchers[encoder]

    def _prepare(self) -> None:
        """Load whatever else the stage will need. This runs in the main process first, and then in each worker."""

    def _prepare_once(self) -> None:
        with self._starting:
            if not self._is_prepared:
                self._prepare()
                self._is_prepared = True

    @resident
    def _prepare_original(self) -> None:
        self._prepare_once()

    def windows(
        self, encoder: Encoder, media: "Media", centres: NDArray[np.floating], step: float, clip: Clip, tick: Tick
    ) -> Iterator[Future[Floats]]:
        """Embed as many frames as the model takes round each centre. Windows may overlap."""
        spec = encoder.spec
        offsets = (np.arange(spec.frames) - (spec.frames - 1) / 2) * step
        windows = np.clip(centres[:, None] + offsets, clip.start, clip.end - 1e-3).round(4)
        times = np.unique(windows).tolist()
        pictures = zip(times, media.at(times), strict=True)
        held: dict[float, Pixels] = {}
        for window in windows.tolist():
            held = {seconds: frame for seconds, frame in held.items() if seconds >= window[0]}
            while window[-1] not in held:
                seconds, picture = next(pictures)
                held[seconds] = picture.framed(spec.framing)
            tick(window[0])
            yield self.submit(encoder, np.stack([held[seconds] for seconds in window]))

    def feature_rows(self, stream: Stream, media: "Media", clip: Clip, tick: Tick) -> Rows:
        """A stream's unit rows, in float16 as the authors store them. Those outside the clip may be zero."""
        from kinoseek.media.sampling import clip_times

        stored = stored_rows(stream, clip.path)
        if stored is not None:
            return stored
        backbone = self._backbone(stream)
        clip_times(media, clip)  # reading the packets shows how long the video is
        row_count = max(1, math.ceil(media.info.duration * stream.rate - 1e-3))
        rows = np.zeros((row_count, stream.dim), np.float16)
        needed = np.array(row_range(stream, clip.start, clip.end, row_count))
        centres = (needed + 0.5) / stream.rate
        vectors = list(self.windows(backbone, media, centres, _BACKBONE_STEP, Clip(clip.path), tick))
        rows[needed] = unit(np.array([vector.result() for vector in vectors]))
        return rows

    @resident  # as it may have to convert the model
    def _backbone(self, stream: Stream) -> Encoder:
        with self._starting:
            if stream not in self._backbones:
                self._backbones[stream] = Encoder.of_backbone(stream)
            return self._backbones[stream]


class ModelStage(Feeder):
    """A feeder of one encoder."""

    def __init__(self, encoder: Encoder, *, bulk: bool = True) -> None:
        super().__init__(bulk=bulk)
        self.encoder = encoder

    def embed_spans(
        self, media: "Media", clip: Clip, edges: Sequence[float], step: float, tick: Tick
    ) -> list[Future[Floats]]:
        """A vector for the span between each two edges: from frames `step` apart, or from its features."""
        streams = self.encoder.spec.streams
        if streams:
            rows = [self.feature_rows(stream, media, clip, tick) for stream in streams]
            spans = itertools.pairwise(edges)
            return [self.submit(self.encoder, pool(streams, rows, start, end)) for start, end in spans]
        centres = np.add(edges[:-1], edges[1:]) / 2
        return list(self.windows(self.encoder, media, centres, step, clip, tick))
