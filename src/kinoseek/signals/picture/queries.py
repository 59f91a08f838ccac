"""From descriptions and example files to query vectors."""

import logging
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from kinoseek.core.errors import MediaError
from kinoseek.core.types import Clip, unit
from kinoseek.models.encoder import Encoder
from kinoseek.signals.picture.ranking import QueryVectors
from kinoseek.signals.retrieval import Example, Query

log = logging.getLogger(__name__)

EXAMPLE_WEIGHT = 0.3  # pictures resemble each other far more than they do text, and would drown it


def embed_queries(queries: Sequence[Query], encoder: Encoder) -> list[QueryVectors]:
    """One for each query, which must have a description or an example."""
    texts = [query.description for query in queries if query.description]
    too_long = sum(encoder.tokenizer.is_too_long(text) for text in texts)
    if too_long:
        log.info("%d of the queries run past the model's length; their parts are averaged.", too_long)
    text_vectors = iter(encoder.adapted(encoder.embed_text(texts)) if texts else np.empty(0, np.float32))
    embedded = []
    for query in queries:
        if query.example is None:
            vector = next(text_vectors)
        elif query.description:
            vector = unit(next(text_vectors) + EXAMPLE_WEIGHT * query.example.vector)
        else:
            vector = query.example.vector
        embedded.append(QueryVectors(vector[None], from_text=query.example is None))
    return embedded


def embed_example(path: Path, encoder: Encoder) -> Example:
    from kinoseek.pipeline.engine import process
    from kinoseek.signals.picture.views import ClipStage

    if not path.is_file():
        raise MediaError(f"The example {path} is not a file.")
    try:
        with ClipStage(encoder, bulk=False) as stage:
            result = process(stage, Clip(path))()
    except MediaError as error:
        raise MediaError(f"The example {path} cannot be used: {error}.") from error
    return Example(str(path), np.frombuffer(result.data, np.float32))
