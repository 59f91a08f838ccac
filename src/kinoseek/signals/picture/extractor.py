"""Embed a file's picture for search."""

import itertools
import math
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from typing import NamedTuple

import numpy as np

from kinoseek.core.errors import MediaError
from kinoseek.core.types import Clip, Floats, unit
from kinoseek.media.opening import Media
from kinoseek.media.pictures import Picture
from kinoseek.media.sampling import clip_times
from kinoseek.models.encoder import Encoder
from kinoseek.models.probes import general_bank_id
from kinoseek.pipeline.extractor import Extraction, Extractor, Track, extract
from kinoseek.pipeline.feeding import WINDOW_STEP, ModelStage
from kinoseek.pipeline.stage import Part, Tick, follows_seam
from kinoseek.signals.picture.quality import DEFAULT_QUALITY, PACES, method_of
from kinoseek.signals.picture.records import KIND, record_type, set_vectors
from kinoseek.signals.picture.selection import ChosenLook, Look, Selector
from kinoseek.signals.picture.thumbnails import Thumbnailer

_REMEMBERED = 8  # pictures that a later one may repeat, as when an interview cuts back and forth
_COARSE_SECONDS = 60


class _Stretch(NamedTuple):
    """A stretch of picture that one vector stands for, until the next one starts."""

    time: float
    start: float
    vector: Future[Floats] | None  # None where the picture is blank or left out
    thumbnail: bytes | None = None


class PictureExtractor(ModelStage, Extractor):
    kind = KIND

    def __init__(self, encoder: Encoder, quality: str = DEFAULT_QUALITY) -> None:
        super().__init__(encoder)
        self.quality = quality

    @property
    def method(self) -> str:
        return method_of(self.quality, self.encoder)

    @property
    def look_gap(self) -> float | None:
        return None if self._takes_windows else PACES[self.quality].gap

    def start(self, media: Media, clip: Clip, tick: Tick) -> Extraction:
        if not self._takes_windows:
            return _FrameExtraction(self, media, clip, tick)
        if self.encoder.spec.streams or media.info.kind == "video":
            return _WindowExtraction(self, media, clip, tick)
        return _CoarseExtraction(self, media, clip, tick)  # a photo is one frame for any model

    @property
    def joins(self) -> bool:
        return self.look_gap is not None

    def join(self, parts: Sequence[Part], data: Sequence[bytes]) -> bytes:
        return b"".join(data)

    def track(self, stretches: list[_Stretch], end: float) -> Track:
        """Waits for the vectors."""
        merged = [next(same) for _, same in itertools.groupby(stretches, lambda stretch: stretch.vector)]
        ends = [*(stretch.start for stretch in merged[1:]), end]
        shown = [(stretch, until) for stretch, until in zip(merged, ends, strict=True) if stretch.vector]
        records = np.zeros(len(shown), record_type(self.encoder.spec.dim))
        records["time"] = [stretch.time for stretch, _ in shown]
        records["start"] = [stretch.start for stretch, _ in shown]
        records["end"] = [until for _, until in shown]
        vectors = [stretch.vector.result() for stretch in merged if stretch.vector]
        if vectors:  # a part may be all blank
            set_vectors(records, unit(np.array(vectors)), self._bank, general_bank_id())
        thumbnails = [(stretch.start, stretch.thumbnail) for stretch in stretches if stretch.thumbnail]
        return Track(KIND, self.method, records.tobytes(), thumbnails)

    @property
    def _takes_windows(self) -> bool:
        return bool(self.encoder.spec.streams) or self.encoder.spec.frames > 1

    def _prepare(self) -> None:
        self._bank = self.encoder.general_bank


class CoarseExtractor(PictureExtractor):
    """A keyframe a minute, reached by seeking, so that most of a file is never read."""

    @property
    def method(self) -> str:
        return method_of("coarse", self.encoder)

    @property
    def look_gap(self) -> None:
        return None

    def start(self, media: Media, clip: Clip, tick: Tick) -> Extraction:
        return (_WindowExtraction if self._takes_windows else _CoarseExtraction)(self, media, clip, tick)


class PictureStage(PictureExtractor):
    """The same records as a stage's result, for clips that are no part of a library."""

    @property
    def key(self) -> str:
        return self.method

    def __call__(self, media: Media, clip: Clip, tick: Tick) -> Callable[[], bytes]:
        [wait] = extract([self], media, clip, tick)
        return lambda: wait().data


class _PictureExtraction(Extraction):
    def __init__(self, extractor: PictureExtractor, media: Media, clip: Clip, tick: Tick) -> None:
        self._extractor = extractor
        self._encoder = extractor.encoder
        self._pace = PACES[extractor.quality]
        self._media = media
        self._clip = clip
        self._tick = tick
        self._thumbnailer = Thumbnailer(clip.start)
        self._stretches: list[_Stretch] = []

    @property
    def _end(self) -> float:
        return min(self._clip.end, self._media.info.duration)

    def finish(self) -> Callable[[], Track]:
        if not self._stretches:
            is_whole = self._clip == Clip(self._clip.path)
            raise MediaError("no frame can be decoded" if is_whole else "no frame can be decoded in this span")
        extractor, stretches, end = self._extractor, self._stretches, self._end  # but not the media, which is closed
        return lambda: extractor.track(stretches, end)


class _FrameExtraction(_PictureExtraction):
    """For an image model: embeds the looks that the selector chooses, but for blank and repeated ones."""

    def __init__(self, extractor: PictureExtractor, media: Media, clip: Clip, tick: Tick) -> None:
        super().__init__(extractor, media, clip, tick)
        self._selector = Selector(self._pace, clip.start, from_first=follows_seam(clip))
        self._recent: deque[tuple[Look, Future[Floats]]] = deque(maxlen=_REMEMBERED)
        self._blank: Look | None = None

    def see(self, picture: Picture) -> None:
        for chosen in self._selector.add(Look(picture, self._encoder.spec.framing)):
            self._take(chosen)

    def finish(self) -> Callable[[], Track]:
        for chosen in self._selector.flush(self._end):
            self._take(chosen)
        blank = self._blank
        # A file with nothing else in it can still be found as "a black screen".
        if blank and not self._recent and not follows_seam(self._clip):
            thumbnail = self._thumbnailer.of(blank.whole, blank.aspect, 0.0)
            self._stretches.append(_Stretch(blank.time, self._clip.start, self._embed(blank), thumbnail))
        return super().finish()

    def _take(self, chosen: ChosenLook) -> None:
        look = chosen.look
        if look.is_blank or self._clip.skips(look.time):
            self._blank = look
            self._stretches.append(_Stretch(look.time, chosen.start, None))
            return
        vector = next((known for seen, known in reversed(self._recent) if look.repeats(seen)), None)
        if vector is None:
            vector = self._embed(look)
            self._recent.append((look, vector))
        goes_on = bool(self._stretches) and vector is self._stretches[-1].vector
        thumbnail = None if goes_on else self._thumbnailer.of(look.whole, look.aspect, look.time)
        self._stretches.append(_Stretch(look.time, chosen.start, vector, thumbnail))

    def _embed(self, look: Look) -> Future[Floats]:
        return self._extractor.submit(self._encoder, look.pixels[None])


class _CoarseExtraction(_FrameExtraction):
    def see(self, picture: Picture) -> None:
        """It takes its own looks."""

    def finish(self) -> Callable[[], Track]:
        media = self._media
        duration = media.checked_duration()
        count = max(1, round(duration / _COARSE_SECONDS))
        last = None
        for picture in media.near((number + 0.5) * duration / count for number in range(count)):
            self._tick(picture.time)
            if last is None or picture.time > last:
                start = 0.0 if last is None else (last + picture.time) / 2
                self._take(ChosenLook(Look(picture, self._encoder.spec.framing), start))
                last = picture.time
        return super().finish()


class _WindowExtraction(_PictureExtraction):
    """For a model of several frames, or of features: embeds windows laid end to end."""

    def finish(self) -> Callable[[], Track]:
        clip = self._clip
        frames = self._encoder.spec.frames
        start = max(clip.start, clip_times(self._media, clip)[0])
        longest = max(self._pace.gap, frames * WINDOW_STEP)
        count = max(1, math.ceil((self._end - start) / longest))
        edges = np.linspace(start, self._end, count + 1)
        centres = (edges[:-1] + edges[1:]) / 2
        step = min(WINDOW_STEP, (edges[1] - start) / frames)
        vectors = self._extractor.embed_spans(self._media, clip, edges.tolist(), step, self._tick)
        pictures = self._media.at(centres) if clip == Clip(clip.path) else itertools.repeat(None)
        for centre, edge, vector, picture in zip(centres, edges, vectors, pictures, strict=False):
            self._tick(centre)
            thumbnail = self._thumbnailer.of_picture(picture) if picture else None
            self._stretches.append(_Stretch(centre, edge, None if clip.skips(centre) else vector, thumbnail))
        return super().finish()
