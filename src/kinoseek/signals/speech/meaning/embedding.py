"""Give every asset's lines a track of embedded passages. It needs only the catalogue, so files may be offline."""

import logging
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from kinoseek.core.database import number_of
from kinoseek.core.errors import ModelError
from kinoseek.core.progress import OnProgress, Progress
from kinoseek.core.types import Integers
from kinoseek.library.catalogue import Catalogue
from kinoseek.library.tracks import StoredTrack
from kinoseek.media.cues import unpack_cues
from kinoseek.models.speech.sentences import SENTENCE_MODEL, SentenceModel
from kinoseek.signals.speech.meaning.passages import DIM, Passage, pack_passages, passages_of
from kinoseek.signals.speech.tracks import NAME, PASSAGES, spoken_tracks

log = logging.getLogger(__name__)

_METHOD = f"passages/1 {SENTENCE_MODEL.revision}"
_PASSAGES_A_STEP = 2000


class _Script(NamedTuple):
    """The lines of one asset or location, as passages."""

    asset: int
    location: int
    source: int  # the id of their track
    passages: list[Passage]


def remove_outdated_passages(catalogue: Catalogue, asset: int, location: int, source: StoredTrack | None) -> None:
    """Remove the passages that were not made from `source`, the track that now holds the lines."""
    stored = catalogue.tracks.get(asset, PASSAGES, location)
    if stored and (source is None or stored.id != _track_id(source.id)):
        catalogue.tracks.remove(asset, PASSAGES, location)


def assets_to_embed(catalogue: Catalogue) -> Integers:
    """Those that have more scripts than tracks of passages."""
    assets, script_counts = np.unique(catalogue.words.of(NAME).scripts()[1], return_counts=True)
    embedded = np.sort(catalogue.tracks.assets_with(PASSAGES, _METHOD.__eq__))
    return assets[embedded.searchsorted(assets, "right") - embedded.searchsorted(assets) < script_counts]


def embed_new_lines(catalogue: Catalogue, on_progress: OnProgress) -> None:
    """The caller holds the writer's lock. What is done is committed as it goes."""
    assets = assets_to_embed(catalogue).tolist()
    if not assets:
        return
    try:
        model = SentenceModel(bulk=True)
    except ModelError as error:
        log.warning("For now, lines are found by their words but not by their meaning. %s", error)
        return
    for done, scripts in _batches(catalogue, assets):
        texts = [passage.text for script in scripts for passage in script.passages]
        vectors = np.empty((len(texts), DIM), np.float32)
        for first in range(0, len(texts), _PASSAGES_A_STEP):
            on_progress(Progress("Embedding lines", done, len(assets), done / len(assets)))
            step = slice(first, first + _PASSAGES_A_STEP)
            vectors[step] = model.embed(texts[step])
        ends = np.cumsum([len(script.passages) for script in scripts])
        with catalogue.transaction():
            for script, own_vectors in zip(scripts, np.split(vectors, ends[:-1]), strict=True):
                data = pack_passages(script.location, script.passages, own_vectors)
                catalogue.tracks.put(
                    script.asset, PASSAGES, _METHOD, data, script.location, id=_track_id(script.source)
                )


def _batches(catalogue: Catalogue, assets: list[int]) -> Iterator[tuple[int, list[_Script]]]:
    """Enough scripts to keep the model busy, and how many assets came before them."""
    scripts: list[_Script] = []
    passage_count = 0
    done = 0
    for number, asset in enumerate(assets, start=1):
        locations = [location.id for location in catalogue.locations.of_asset(asset)]
        for location, source in spoken_tracks(catalogue, asset, locations).items():
            if source and catalogue.tracks.data(_track_id(source.id)) is None:
                scripts.append(_Script(asset, location, source.id, passages_of(unpack_cues(source.data))))
                passage_count += len(scripts[-1].passages)
        if scripts and (passage_count >= _PASSAGES_A_STEP or number == len(assets)):
            yield done, scripts
            scripts = []
            passage_count = 0
            done = number


def _track_id(source: int) -> int:
    return number_of(f"{_METHOD} {source}")
