"""The tracks of the speech signal, and which of them holds an asset's lines."""

import json
from collections.abc import Iterable

from kinoseek.library.catalogue import Catalogue
from kinoseek.library.tracks import EVERY_LOCATION, StoredTrack
from kinoseek.media.readings import are_readings
from kinoseek.models.naming import ModelRef, is_same_model

NAME = "speech"
DEFAULT_SPEECH_MODEL = "openai/whisper-base"

# These three kinds hold packed cues.
SIDECAR = "speech.sidecar"
SUBTITLES = "speech.subtitles"
TRANSCRIPT = "speech.transcript"
PASSAGES = "speech.passages"  # derived from one of them

SIDECAR_METHOD = "sidecar/1"
SUBTITLES_METHOD = "subtitles/1"


def transcript_method(model: ModelRef, version: int = 2) -> str:
    """Version 1 has no word times, but stays valid."""
    return f"speech/{version} {model.revision}"


def is_transcript_by(model: ModelRef, method: str) -> bool:
    return is_same_model(ModelRef(model.name, method.rpartition(" ")[2]), model)


def spoken_tracks(catalogue: Catalogue, asset: int, locations: Iterable[int]) -> dict[int, StoredTrack | None]:
    """Each location's sidecar; and under `EVERY_LOCATION`, the asset's own lines if some location has no sidecar."""

    def spoken(kind: str, location: int) -> StoredTrack | None:
        track = catalogue.tracks.get(asset, kind, location)
        if track is None or not track.data:
            return None
        # Earlier versions stored a camera's readings as subtitles.
        is_readings = kind != TRANSCRIPT and are_readings([text for _, _, text, *_ in json.loads(track.data)])
        return None if is_readings else track

    tracks = {location: spoken(SIDECAR, location) for location in locations}
    needs_own = not all(tracks.values())
    own = (spoken(SUBTITLES, EVERY_LOCATION) or spoken(TRANSCRIPT, EVERY_LOCATION)) if needs_own else None
    return tracks | {EVERY_LOCATION: own}
