"""Read a file's facts while it is open anyway."""

import dataclasses
from collections.abc import Callable, Sequence

from kinoseek.core.types import Clip
from kinoseek.media.facts import Facts
from kinoseek.media.opening import Media
from kinoseek.media.source import read_facts
from kinoseek.pipeline.extractor import Extraction, Extractor, Track
from kinoseek.pipeline.stage import Part, Tick
from kinoseek.signals.facts.track import KIND, METHOD


class FactsExtractor(Extractor):
    kind = KIND
    method = METHOD
    joins = True

    def start(self, media: Media, clip: Clip, tick: Tick) -> Extraction:
        return _FactsExtraction(media)

    def join(self, parts: Sequence[Part], data: Sequence[bytes]) -> bytes:
        facts = [Facts.from_json(own) for own in data]
        damage = next((own.damage for own in reversed(facts) if own.damage), None)
        return dataclasses.replace(facts[0], end=max(own.end for own in facts), damage=damage).to_json()


class _FactsExtraction(Extraction):
    def __init__(self, media: Media) -> None:
        self._media = media

    def finish(self) -> Callable[[], Track]:
        track = Track(KIND, METHOD, read_facts(self._media).to_json())
        return lambda: track
