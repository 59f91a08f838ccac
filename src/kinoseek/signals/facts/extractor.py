"""Read a file's facts while it is open anyway."""

from collections.abc import Callable

from kinoseek.core.types import Clip
from kinoseek.media.opening import Media
from kinoseek.media.source import read_facts
from kinoseek.pipeline.extractor import Extraction, Extractor, Track
from kinoseek.pipeline.stage import Tick
from kinoseek.signals.facts.track import KIND, METHOD


class FactsExtractor(Extractor):
    kind = KIND
    method = METHOD

    def start(self, media: Media, clip: Clip, tick: Tick) -> Extraction:
        return _FactsExtraction(media)


class _FactsExtraction(Extraction):
    def __init__(self, media: Media) -> None:
        self._media = media

    def finish(self) -> Callable[[], Track]:
        track = Track(KIND, METHOD, read_facts(self._media).to_json())
        return lambda: track
