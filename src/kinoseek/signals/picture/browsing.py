"""One asset's picture, stretch by stretch, for a player's strip and for "more like this"."""

import numpy as np

from kinoseek.core.types import Floats
from kinoseek.library.catalogue import Catalogue
from kinoseek.models.encoder import Encoder
from kinoseek.signals.picture.queries import embed_queries, texts_by
from kinoseek.signals.picture.ranking import Ranker
from kinoseek.signals.picture.records import KIND, Records, record_type
from kinoseek.signals.retrieval import Query


def records_of(catalogue: Catalogue, encoder: Encoder, asset: int) -> Records:
    """Empty for sound."""
    track = catalogue.tracks.get(asset, KIND)
    return np.frombuffer(track.data if track else b"", record_type(encoder.spec.dim))


def scores_of(records: Records, query: Query, encoder: Encoder) -> Floats | None:
    """How well each record matches; None if there is none, or the query asks nothing of the picture."""
    [embedded] = embed_queries([query], texts_by(encoder))
    if embedded.vectors is None or not len(records):
        return None
    return next(Ranker([records.tobytes()], encoder).record_scores(embedded.vectors))[:, 0]
