"""What is said: the subtitles beside a file, else those inside it, else its recognised speech."""

import functools
import json
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from kinoseek.core.remote import as_path
from kinoseek.core.types import Integers
from kinoseek.library.catalogue import Catalogue
from kinoseek.library.locations import Location
from kinoseek.library.tracks import EVERY_LOCATION, StoredTrack
from kinoseek.library.words import Line
from kinoseek.models.encoder import Encoder
from kinoseek.models.naming import resolve
from kinoseek.signals.base import IndexRun, Requirement, Signal
from kinoseek.signals.retrieval import Retriever, Scope
from kinoseek.signals.words import WordRetriever

if TYPE_CHECKING:
    from kinoseek.media.discover import Companion
    from kinoseek.pipeline.extractor import Extractor, Track

NAME = "speech"
# The kinds of track. Each holds packed cues.
SIDECAR = "speech.sidecar"
SUBTITLES = "speech.subtitles"
TRANSCRIPT = "speech.transcript"
SIDECAR_METHOD = "sidecar/1"
SUBTITLES_METHOD = "subtitles/1"


class SpeechSignal(Signal):
    name = NAME

    def requirements(self, run: IndexRun) -> list[Requirement]:
        def is_wanted(method: str) -> bool:
            return run.speech_model is None or method.endswith(resolve(run.speech_model).revision)

        return [
            Requirement(SUBTITLES, SUBTITLES_METHOD.__eq__, _subtitle_extractor, media=("video", "sound")),
            Requirement(
                TRANSCRIPT,
                is_wanted,
                functools.partial(_speech_extractor, run),
                media=("video", "sound"),
                task="Listening",
                counter="transcribed",
                exempt=functools.partial(_subtitled, run.catalogue),
            ),
        ]

    def sidecar_track(self, companions: "Sequence[Companion]") -> "Track":
        from kinoseek.media.subtitles import pack_cues, read_subtitles
        from kinoseek.pipeline.extractor import Track

        paths = [as_path(companion.path) for companion in companions if companion.role == "subtitles"]
        cues = read_subtitles(paths[0]) if paths else []
        return Track(SIDECAR, SIDECAR_METHOD, pack_cues(cues) if cues else b"")

    def derive(self, catalogue: Catalogue, asset: int, locations: Sequence[Location]) -> None:
        found = catalogue.assets.get(asset)
        if found is None or found.info.kind == "photo":
            return
        tracks = {location.id: catalogue.tracks.get(asset, SIDECAR, location.id) for location in locations}
        own = (catalogue.tracks.get(asset, kind) for kind in (SUBTITLES, TRANSCRIPT) if not all(tracks.values()))
        tracks[EVERY_LOCATION] = next((track for track in own if track and track.data), None)
        index = catalogue.words.of(NAME)
        for location, track in tracks.items():
            if track:
                index.put(asset, str(track.id), functools.partial(_lines, track), location)
            else:
                index.remove(asset, location)

    def retriever(self, catalogue: Catalogue, encoder: Encoder) -> Retriever:
        return SpeechRetriever(catalogue, NAME)


class SpeechRetriever(WordRetriever):
    def gap(self, scope: Scope) -> str | None:
        assets = self.catalogue.assets.ids("video", "sound")
        done = np.concatenate([self.index.scripts()[1], self.catalogue.tracks.assets_with(TRANSCRIPT)])
        count = np.count_nonzero(scope.allows(assets) & ~np.isin(assets, done))
        return f"{count} of the files have no transcript; `kinoseek index --speech` adds it." if count else None


def _subtitled(catalogue: Catalogue) -> Integers:
    """The assets that have lines from anywhere but a transcript."""
    with_lines = catalogue.words.of(NAME).scripts()[1]
    transcribed = np.setdiff1d(catalogue.tracks.assets_with(TRANSCRIPT), catalogue.tracks.assets_with(SIDECAR))
    return np.setdiff1d(with_lines, transcribed)


def _lines(track: StoredTrack) -> list[Line]:
    return [Line(start, end, text) for start, end, text, *_ in json.loads(track.data)]


def _subtitle_extractor() -> "Extractor":
    from kinoseek.signals.speech.extractors import SubtitleExtractor

    return SubtitleExtractor()


def _speech_extractor(run: IndexRun) -> "Extractor":
    from kinoseek.signals.speech.extractors import SpeechExtractor
    from kinoseek.signals.speech.recognition import DEFAULT_SPEECH_MODEL

    return SpeechExtractor(resolve(run.speech_model or DEFAULT_SPEECH_MODEL))


SIGNAL = SpeechSignal()
