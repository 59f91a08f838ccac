"""What is said: the subtitles beside a file, else those inside it, else its recognised speech."""

import functools
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from kinoseek.core.remote import as_path
from kinoseek.core.types import Integers, PathLike
from kinoseek.library.catalogue import Catalogue
from kinoseek.library.locations import Location
from kinoseek.library.tracks import StoredTrack
from kinoseek.library.words import Line
from kinoseek.media.cues import pack_cues, unpack_cues
from kinoseek.models.encoder import Encoder
from kinoseek.models.naming import resolve
from kinoseek.signals.base import IndexRun, Requirement, Signal
from kinoseek.signals.speech import tracks
from kinoseek.signals.speech.meaning.embedding import embed_new_lines, remove_outdated_passages
from kinoseek.signals.speech.meaning.index import update_index
from kinoseek.signals.speech.retriever import SpeechRetriever

if TYPE_CHECKING:
    from kinoseek.media.discover import Companion
    from kinoseek.pipeline.extractor import Extractor, Track


class SpeechSignal(Signal):
    name = tracks.NAME

    def requirements(self, run: IndexRun) -> list[Requirement]:
        @functools.cache
        def is_wanted(method: str) -> bool:
            """Any transcript will do, unless the user names a model."""
            return run.speech_model is None or tracks.is_transcript_by(resolve(run.speech_model), method)

        subtitles = Requirement(
            tracks.SUBTITLES, tracks.SUBTITLES_METHOD.__eq__, _subtitle_extractor, media=("video", "sound")
        )
        transcript = Requirement(
            tracks.TRANSCRIPT,
            is_wanted,
            functools.partial(_speech_extractor, run.speech_model or tracks.DEFAULT_SPEECH_MODEL),
            media=("video", "sound"),
            task="Listening",
            counter="transcribed",
            exempt=functools.partial(_subtitled, run.catalogue),
        )
        return [subtitles, transcript]

    def sidecar_track(self, companions: "Sequence[Companion]") -> "Track":
        from kinoseek.media.subtitles import read_subtitles
        from kinoseek.pipeline.extractor import Track

        files = (read_subtitles(as_path(companion.path)) for companion in companions if companion.role == "subtitles")
        return Track(tracks.SIDECAR, tracks.SIDECAR_METHOD, pack_cues(next(filter(None, files), [])))

    def derive(self, catalogue: Catalogue, asset: int, locations: Sequence[Location]) -> None:
        found = catalogue.assets.get(asset)
        if found is None or found.info.kind == "photo":
            return
        index = catalogue.words.of(self.name)
        for location, track in tracks.spoken_tracks(catalogue, asset, [place.id for place in locations]).items():
            remove_outdated_passages(catalogue, asset, location, track)
            if track:
                index.put(asset, str(track.id), functools.partial(_lines, track), location)
            else:
                index.remove(asset, location)

    def after_indexing(self, run: IndexRun) -> None:
        embed_new_lines(run.catalogue, run.on_progress)
        update_index(run.catalogue)

    def after_forgetting(self, catalogue: Catalogue) -> None:
        update_index(catalogue, erases=True)

    def retriever(self, catalogue: Catalogue, encoder: Encoder) -> SpeechRetriever:
        return SpeechRetriever(catalogue)


def _subtitled(catalogue: Catalogue) -> Integers:
    """The assets that have lines from anywhere but a transcript."""
    _, with_lines = catalogue.words.of(tracks.NAME).scripts()
    transcribed = catalogue.tracks.assets_with(tracks.TRANSCRIPT)
    only_transcribed = np.setdiff1d(transcribed, catalogue.tracks.assets_with(tracks.SIDECAR))
    return np.setdiff1d(with_lines, only_transcribed)


def _lines(track: StoredTrack) -> list[Line]:
    return [Line(cue.start, cue.end, cue.text) for cue in unpack_cues(track.data)]


def _subtitle_extractor() -> "Extractor":
    from kinoseek.signals.speech.subtitles import SubtitleExtractor

    return SubtitleExtractor()


def _speech_extractor(model: PathLike) -> "Extractor":
    from kinoseek.signals.speech.recognition import SpeechExtractor

    return SpeechExtractor(resolve(model))


SIGNAL = SpeechSignal()
