"""Make the track of words on screen: JSON of `[start, end, text]` for each line. A photo's times are 0."""

import json
import math
from collections.abc import Callable
from concurrent.futures import Executor, ThreadPoolExecutor

from kinoseek.core.types import Clip
from kinoseek.media.opening import Media
from kinoseek.media.photo import Photo
from kinoseek.media.pictures import Picture
from kinoseek.models.ocr import OcrModel
from kinoseek.pipeline.extractor import Extraction, Extractor, Track
from kinoseek.pipeline.stage import Tick
from kinoseek.signals.text import KIND, METHOD
from kinoseek.signals.text.looks import LOOK_GAP, LookThinner

_MAX_PIXELS = 2560 * 1440  # a larger picture is shrunk to this


class TextExtractor(Extractor):
    """Reads the words on screen. All files share one copy of the model, which loads when the first needs it."""

    kind = KIND

    def __init__(self, model: OcrModel) -> None:
        super().__init__()
        self._model = model
        self._pool: ThreadPoolExecutor | None = None

    def __exit__(self, *exception: object) -> None:
        if self._pool is not None:
            self._pool.shutdown(cancel_futures=True)
            self._pool = None

    @property
    def method(self) -> str:
        return METHOD

    @property
    def look_gap(self) -> float:
        return LOOK_GAP

    def start(self, media: Media, clip: Clip, tick: Tick) -> Extraction:
        with self._starting:
            if self._pool is None:
                self._pool = ThreadPoolExecutor(self._model.streams, "text")
        return _TextExtraction(self._model, self._pool, media, clip)


class _TextExtraction(Extraction):
    def __init__(self, model: OcrModel, pool: Executor, media: Media, clip: Clip) -> None:
        from kinoseek.signals.text.reading import ScreenReader  # OpenCV is slow to import

        self._reader = ScreenReader(model, pool, is_photo=isinstance(media, Photo))
        self._looks = LookThinner(clip.start)
        self._media = media
        self._clip = clip

    def see(self, picture: Picture) -> None:
        self._read(self._looks.due_before(picture))

    def finish(self) -> Callable[[], Track]:
        self._read(self._looks.held)
        wait = self._reader.finish(min(self._clip.end, self._media.info.duration))

        def track() -> Track:
            lines = [[round(line.start, 3), round(line.end, 3), line.text] for line in wait()]
            return Track(KIND, METHOD, json.dumps(lines, ensure_ascii=False).encode())

        return track

    def _read(self, picture: Picture | None) -> None:
        if picture is not None:
            scale = math.sqrt(_MAX_PIXELS / (picture.width * picture.height))
            self._reader.add(picture.rgb(round(max(picture.width, picture.height) * scale)), picture.time)
