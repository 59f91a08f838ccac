"""Embed a file for search."""

import itertools
import math
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from dataclasses import dataclass

import numpy as np

from kinoseek.encoders.probes import general_bank_id
from kinoseek.errors import MediaError
from kinoseek.media.opening import Media
from kinoseek.media.sampling import clip_times
from kinoseek.pipeline.stage import Tick
from kinoseek.stages.model_stage import WINDOW_STEP, ModelStage
from kinoseek.stages.records import record_type, set_vectors
from kinoseek.stages.selection import GAP_SECONDS, Glance, choose
from kinoseek.types import Clip, Floats, unit

_REMEMBERED = 8  # pictures that a later one may repeat, as when an interview cuts back and forth


@dataclass(slots=True)
class _Stretch:
    time: float
    start: float
    vector: Future[Floats] | None  # None where the picture is blank or left out


class EmbedStage(ModelStage):
    @property
    def key(self) -> str:
        return f"embed/1 {self.encoder.key}"

    def __call__(self, media: Media, clip: Clip, tick: Tick) -> Callable[[], bytes]:
        spec = self.encoder.spec
        windowed = spec.streams or (spec.frames > 1 and media.info.kind == "video")
        stretches = list((self._windows if windowed else self._frames)(media, clip, tick))
        if not stretches:
            raise MediaError("no frame can be decoded" + (" in this span" if clip != Clip(clip.path) else ""))
        end = min(clip.end, media.info.duration)
        return lambda: self._records(stretches, end)

    def _prepare(self) -> None:
        self._bank = self.encoder.general_bank, general_bank_id()

    def _frames(self, media: Media, clip: Clip, tick: Tick) -> Iterator[_Stretch]:
        recent: deque[tuple[Glance, Future[Floats]]] = deque(maxlen=_REMEMBERED)
        blank: Glance | None = None
        for chosen in choose(media, clip, self.encoder.spec.framing):
            glance, vector = chosen.glance, None
            tick(glance.time)
            if glance.is_blank or clip.skips(glance.time):
                blank = glance
            elif not (vector := next((known for seen, known in reversed(recent) if glance.repeats(seen)), None)):
                vector = self.submit(self.encoder, glance.pixels[None])
                recent.append((glance, vector))
            yield _Stretch(glance.time, chosen.start, vector)
        if blank and not recent:  # a file with nothing else in it can still be found as "a black screen"
            yield _Stretch(blank.time, clip.start, self.submit(self.encoder, blank.pixels[None]))

    def _windows(self, media: Media, clip: Clip, tick: Tick) -> Iterator[_Stretch]:
        """A model of several frames, or of features, gets windows laid end to end."""
        start = max(clip.start, clip_times(media, clip)[0])
        end = min(clip.end, media.info.duration)
        longest = max(GAP_SECONDS, self.encoder.spec.frames * WINDOW_STEP)
        edges = np.linspace(start, end, max(1, math.ceil((end - start) / longest)) + 1)
        centres = (edges[:-1] + edges[1:]) / 2
        step = min(WINDOW_STEP, (edges[1] - start) / self.encoder.spec.frames)
        vectors = self.embed_spans(media, clip, edges.tolist(), step, tick)
        for centre, edge, vector in zip(centres, edges, vectors, strict=False):
            yield _Stretch(centre, edge, None if clip.skips(centre) else vector)

    def _records(self, stretches: list[_Stretch], end: float) -> bytes:
        stretches = [next(same) for _, same in itertools.groupby(stretches, lambda stretch: stretch.vector)]
        ends = [*(stretch.start for stretch in stretches[1:]), end]
        shown = [
            (s.time, s.start, until, s.vector.result()) for s, until in zip(stretches, ends, strict=True) if s.vector
        ]
        records = np.zeros(len(shown), record_type(self.encoder.spec.dim))
        records["time"], records["start"], records["end"], vectors = zip(*shown, strict=True)
        set_vectors(records, unit(np.array(vectors)), *self._bank)
        return records.tobytes()
