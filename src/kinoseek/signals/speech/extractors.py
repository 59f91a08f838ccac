"""The extractors of the subtitles inside a file, and of its speech."""

from collections.abc import Callable

from kinoseek.core.errors import MediaError
from kinoseek.core.types import Clip
from kinoseek.media.opening import Media
from kinoseek.models.naming import ModelRef
from kinoseek.pipeline.extractor import Extraction, Extractor, Track
from kinoseek.pipeline.stage import Stage, Tick
from kinoseek.signals.speech.signal import SUBTITLES, SUBTITLES_METHOD, TRANSCRIPT
from kinoseek.signals.speech.subtitles import EmbeddedStage


class SubtitleExtractor(Extractor):
    kind = SUBTITLES
    method = SUBTITLES_METHOD

    def start(self, media: Media, clip: Clip, tick: Tick) -> Extraction:
        return _StageExtraction(self, EmbeddedStage(), media, clip, tick)


class SpeechExtractor(Extractor):
    kind = TRANSCRIPT

    def __init__(self, model: ModelRef) -> None:
        from kinoseek.signals.speech.recognition import SpeechStage

        super().__init__()
        self._stage = SpeechStage(model)

    @property
    def method(self) -> str:
        return self._stage.key

    def start(self, media: Media, clip: Clip, tick: Tick) -> Extraction:
        return _StageExtraction(self, self._stage, media, clip, tick)


class _StageExtraction(Extraction):
    def __init__(self, extractor: Extractor, stage: Stage, media: Media, clip: Clip, tick: Tick) -> None:
        self._extractor = extractor
        self._read = lambda: stage(media, clip, tick)

    def finish(self) -> Callable[[], Track]:
        try:
            cues = self._read()()
        except MediaError:
            if self._extractor.kind != SUBTITLES:  # a broken text track must not cost the pictures
                raise
            cues = b""
        track = Track(self._extractor.kind, self._extractor.method, b"" if cues == b"[]" else cues)
        return lambda: track
