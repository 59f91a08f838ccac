"""What the stages that feed an encoder have in common."""

import itertools
import math
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from kinoseek.core.errors import KinoseekError, ModelError
from kinoseek.core.portable import Portable
from kinoseek.core.types import Clip, Floats, Pixels, Stream, unit
from kinoseek.media.opening import Media
from kinoseek.media.sampling import clip_times
from kinoseek.models.encoder import Encoder, Sighted
from kinoseek.pipeline.batching import Batcher
from kinoseek.pipeline.features import Rows, pool, row_range, stored_rows
from kinoseek.pipeline.stage import Tick

WINDOW_STEP = 0.5  # seconds between the frames given to a model that takes several
_BACKBONE_STEP = 1 / 24


class Feeder(Portable):
    """Hands pictures to encoders in batches. A model loads only if some file needs it."""

    def __init__(self, *, bulk: bool = True) -> None:
        self._bulk = bulk
        self._batchers: dict[Sighted, Batcher] = {}
        self._backbones: dict[Stream, Encoder] = {}
        self._starting = threading.RLock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        for batcher in self._batchers.values():
            batcher.close()

    @property
    def in_flight(self) -> int:
        return max((batcher.capacity for batcher in list(self._batchers.values())), default=0)

    def submit(self, encoder: Sighted, item: NDArray[Any]) -> Future[Floats]:
        with self._starting:
            if encoder not in self._batchers:
                try:
                    self._prepare()
                    self._batchers[encoder] = Batcher(encoder.tower("video", bulk=self._bulk))
                except KinoseekError:
                    raise
                except Exception as error:  # must not pass for a fault of the file at hand
                    raise ModelError(f"The model cannot be started: {error}") from error
        return self._batchers[encoder].submit(item)

    def _prepare(self) -> None:
        """Load whatever else the stage will need."""

    def windows(
        self, encoder: Encoder, media: Media, centres: NDArray[Any], step: float, clip: Clip, tick: Tick
    ) -> Iterator[Future[Floats]]:
        """Embed as many frames as the model takes round each centre. Windows may overlap."""
        spec = encoder.spec
        offsets = (np.arange(spec.frames) - (spec.frames - 1) / 2) * step
        windows = np.clip(centres[:, None] + offsets, clip.start, clip.end - 1e-3).round(4)
        times = np.unique(windows).tolist()
        pictures = zip(times, media.at(times), strict=True)
        held: dict[float, Pixels] = {}
        for window in windows.tolist():
            held = {time: frame for time, frame in held.items() if time >= window[0]}
            while window[-1] not in held:
                time, picture = next(pictures)
                held[time] = picture.framed(spec.framing)
            tick(window[0])
            yield self.submit(encoder, np.stack([held[time] for time in window]))

    def feature_rows(self, stream: Stream, media: Media, clip: Clip, tick: Tick) -> Rows:
        """A stream's unit rows, in float16 as the authors store them. Those outside the clip may be zero."""
        if (stored := stored_rows(stream, clip.path)) is not None:
            return stored
        with self._starting:
            if stream not in self._backbones:
                self._backbones[stream] = Encoder.of_backbone(stream)
        clip_times(media, clip)  # reading the packets shows how long the video is
        rows = np.zeros((max(1, math.ceil(media.info.duration * stream.rate - 1e-3)), stream.dim), np.float16)
        needed = np.array(row_range(stream, clip.start, clip.end, len(rows)))
        centres = (needed + 0.5) / stream.rate
        futures = list(self.windows(self._backbones[stream], media, centres, _BACKBONE_STEP, Clip(clip.path), tick))
        rows[needed] = unit(np.array([future.result() for future in futures]))
        return rows


class ModelStage(Feeder):
    def __init__(self, encoder: Encoder, *, bulk: bool = True) -> None:
        super().__init__(bulk=bulk)
        self.encoder = encoder

    def embed_spans(
        self, media: Media, clip: Clip, edges: Sequence[float], step: float, tick: Tick
    ) -> list[Future[Floats]]:
        """A vector for the span between each two edges: from frames `step` apart, or from its features."""
        if streams := self.encoder.spec.streams:
            rows = [self.feature_rows(stream, media, clip, tick) for stream in streams]
            return [self.submit(self.encoder, pool(streams, rows, *span)) for span in itertools.pairwise(edges)]
        centres = np.add(edges[:-1], edges[1:]) / 2
        return list(self.windows(self.encoder, media, centres, step, clip, tick))
