"""Clips to vectors, through the pipeline that `index` uses."""

import collections
import contextlib
from collections.abc import Callable, Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from kinoseek.core.progress import OnProgress
from kinoseek.core.types import Clip, Floats, PathLike, unit
from kinoseek.indexing.caching import LibraryCache
from kinoseek.models.encoder import Encoder
from kinoseek.pipeline.engine import Engine
from kinoseek.pipeline.runner import run
from kinoseek.pipeline.stage import Outcome
from kinoseek.searching.hits import Per
from kinoseek.signals.picture.extractor import PictureStage
from kinoseek.signals.picture.quality import DEFAULT_QUALITY
from kinoseek.signals.picture.records import record_type, vectors_of
from kinoseek.signals.picture.views import ClipStage

_MIN_WEIGHT_SECONDS = 1e-3  # a photo has no length


class Embedded(NamedTuple):
    """Some spans of one file, each with its unit vector."""

    starts: NDArray[np.float64]
    ends: NDArray[np.float64]
    vectors: Floats

    @classmethod
    def of_track(cls, data: bytes, dim: int) -> Self:
        """The moments of a picture track."""
        records = np.frombuffer(data, record_type(dim))
        return cls(records["start"], records["end"], vectors_of(records))

    @property
    def mean(self) -> Floats:
        """A unit vector in which each span counts by its length."""
        weights = np.maximum(self.ends - self.starts, _MIN_WEIGHT_SECONDS)
        return unit(np.einsum("s,sd->d", weights, self.vectors))

    def pooled(self, start: float, end: float) -> Self:
        """One span in place of all."""
        return type(self)(np.array([start]), np.array([end]), self.mean[None])


def embed_clips(
    encoder: Encoder,
    clips: Sequence[Clip],
    on_clip: Callable[[int, Embedded | str], None],
    *,
    per: Per = "file",
    quality: str = DEFAULT_QUALITY,
    library: PathLike | None,
    engine: Engine | None = None,
    on_progress: OnProgress,
) -> None:
    """Call `on_clip` with each clip's number, in order, and its vectors or the reason that it cannot be read.

    A clip that is listed twice is read once. Vectors are held only until their last turn.
    """
    turns_left = collections.Counter(clips)
    finished: dict[Clip, Embedded | str] = {}
    number = 0

    def on_outcome(outcome: Outcome, stamp: object) -> None:
        nonlocal number
        finished[outcome.clip] = _embedded(outcome, encoder, per)
        while number < len(clips) and clips[number] in finished:
            clip = clips[number]
            on_clip(number, finished[clip])
            number += 1
            turns_left[clip] -= 1
            if not turns_left[clip]:
                del finished[clip]

    stage = ClipStage(encoder) if encoder.exact else PictureStage(encoder, quality)
    with contextlib.closing(LibraryCache(library)) as cache, stage:
        run(stage, list(turns_left), cache, on_outcome, on_progress, engine)


def _embedded(outcome: Outcome, encoder: Encoder, per: Per) -> Embedded | str:
    result = outcome.result
    if result is None:
        return outcome.reason
    start = outcome.clip.start
    end = min(outcome.clip.end, result.info.duration)
    if encoder.exact:
        return Embedded(np.array([start]), np.array([end]), np.frombuffer(result.data, np.float32)[None])
    moments = Embedded.of_track(result.data, encoder.spec.dim)
    return moments if per == "moment" else moments.pooled(start, end)
