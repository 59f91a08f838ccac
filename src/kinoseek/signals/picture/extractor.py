"""Embed a file for search."""

import itertools
import math
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from dataclasses import dataclass

import numpy as np

from kinoseek.core.errors import MediaError
from kinoseek.core.types import Clip, Floats, unit
from kinoseek.media.opening import Media
from kinoseek.media.sampling import clip_times
from kinoseek.models.encoder import Encoder
from kinoseek.models.probes import general_bank_id
from kinoseek.pipeline.feeding import WINDOW_STEP, ModelStage
from kinoseek.pipeline.stage import Extras, Tick
from kinoseek.signals.picture.quality import DEFAULT_QUALITY, PACES, Quality, key_of
from kinoseek.signals.picture.records import record_type, set_vectors
from kinoseek.signals.picture.selection import Chosen, Glance, choose
from kinoseek.signals.picture.thumbnails import Thumbnails
from kinoseek.signals.speech.subtitles import packed_subtitles

_REMEMBERED = 8  # pictures that a later one may repeat, as when an interview cuts back and forth
_COARSE_SECONDS = 60


@dataclass(slots=True)
class _Stretch:
    time: float
    start: float
    vector: Future[Floats] | None  # None where the picture is blank or left out
    still: bytes | None = None


class EmbedStage(ModelStage):
    def __init__(self, encoder: Encoder, quality: Quality = DEFAULT_QUALITY) -> None:
        super().__init__(encoder)
        self._quality = quality

    @property
    def key(self) -> str:
        return key_of(self._quality, self.encoder)

    def __call__(self, media: Media, clip: Clip, tick: Tick) -> Callable[[], tuple[bytes, Extras]]:
        spec, whole = self.encoder.spec, clip == Clip(clip.path)
        windowed = spec.streams or (spec.frames > 1 and media.info.kind == "video")
        stretches = list((self._windows if windowed else self._frames)(media, clip, tick))
        if not stretches:
            raise MediaError("no frame can be decoded" + ("" if whole else " in this span"))
        end, extras = min(clip.end, media.info.duration), Extras()
        if whole:
            extras = Extras([(s.start, s.still) for s in stretches if s.still], self._subtitles(media, clip))
        return lambda: (self._records(stretches, end), extras)

    def _prepare(self) -> None:
        self._bank = self.encoder.general_bank, general_bank_id()

    def _subtitles(self, media: Media, clip: Clip) -> bytes | None:
        try:
            return packed_subtitles(media, clip)
        except MediaError:  # a broken text track must not cost the pictures
            return None

    def _chosen(self, media: Media, clip: Clip) -> Iterator[Chosen]:
        return choose(media, clip, self.encoder.spec.framing, PACES[self._quality])

    def _frames(self, media: Media, clip: Clip, tick: Tick) -> Iterator[_Stretch]:
        recent: deque[tuple[Glance, Future[Floats]]] = deque(maxlen=_REMEMBERED)
        blank: Glance | None = None
        thumbnails, last = Thumbnails(), None
        for chosen in self._chosen(media, clip):
            glance, vector, still = chosen.glance, None, None
            tick(glance.time)
            if glance.is_blank or clip.skips(glance.time):
                blank = glance
            elif not (vector := next((known for seen, known in reversed(recent) if glance.repeats(seen)), None)):
                vector = self.submit(self.encoder, glance.pixels[None])
                recent.append((glance, vector))
            if vector and vector is not last:
                still = thumbnails.of(glance.whole, glance.aspect, glance.time)
            yield _Stretch(glance.time, chosen.start, last := vector, still)
        if blank and not recent:  # a file with nothing else in it can still be found as "a black screen"
            still = thumbnails.of(blank.whole, blank.aspect, 0.0)
            yield _Stretch(blank.time, clip.start, self.submit(self.encoder, blank.pixels[None]), still)

    def _windows(self, media: Media, clip: Clip, tick: Tick) -> Iterator[_Stretch]:
        """A model of several frames, or of features, gets windows laid end to end."""
        start = max(clip.start, clip_times(media, clip)[0])
        end = min(clip.end, media.info.duration)
        longest = max(PACES[self._quality].gap, self.encoder.spec.frames * WINDOW_STEP)
        edges = np.linspace(start, end, max(1, math.ceil((end - start) / longest)) + 1)
        centres = (edges[:-1] + edges[1:]) / 2
        step = min(WINDOW_STEP, (edges[1] - start) / self.encoder.spec.frames)
        vectors, thumbnails = self.embed_spans(media, clip, edges.tolist(), step, tick), Thumbnails()
        pictures = media.at(centres) if clip == Clip(clip.path) else itertools.repeat(None)
        for centre, edge, vector, picture in zip(centres, edges, vectors, pictures, strict=False):
            still = thumbnails.of_picture(picture) if picture else None
            yield _Stretch(centre, edge, None if clip.skips(centre) else vector, still)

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


class CoarseStage(EmbedStage):
    """A keyframe a minute, reached by seeking, so that most of a file is never read."""

    @property
    def key(self) -> str:
        return key_of("coarse", self.encoder)

    def _subtitles(self, media: Media, clip: Clip) -> None:
        return None

    def _chosen(self, media: Media, clip: Clip) -> Iterator[Chosen]:
        count, last = max(1, round(media.stated_duration / _COARSE_SECONDS)), None
        for picture in media.near((np.arange(count) + 0.5) * media.stated_duration / count):
            if last is None or picture.time > last:
                yield Chosen(
                    Glance(picture, self.encoder.spec.framing), 0.0 if last is None else (last + picture.time) / 2
                )
                last = picture.time
        media.frame_times(media.stated_duration)  # the last packets give the true length
