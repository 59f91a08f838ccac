"""From descriptions and example files to query vectors."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from kinoseek.core.errors import MediaError
from kinoseek.core.types import Clip, Floats, unit
from kinoseek.models.encoder import Encoder
from kinoseek.signals.picture.ranking import QueryVectors
from kinoseek.signals.retrieval import Example, Query

EmbedTexts = Callable[[Sequence[str]], Floats]

EXAMPLE_WEIGHT = 0.3  # pictures resemble each other far more than they do text, and would drown it
_STEERING = 0.4  # how far "a dog" is moved away from "a dog with grass"
_NEGATION = 0.5  # how far from "with" towards "without", which is understood in set phrases: "without a shirt"


class Exclusion(NamedTuple):
    """Something that must not be seen. These models seldom understand "without", so it is embedded apart."""

    alone: Floats
    added: Floats  # what naming it too does to the description's vector


class EmbeddedQuery(NamedTuple):
    vectors: QueryVectors | None  # None if the query says nothing of what is to be seen
    description: Floats | None  # steered away from what is excluded
    exclusions: dict[str, Exclusion]


def embed_queries(queries: Sequence[Query], embed: EmbedTexts) -> list[EmbeddedQuery]:
    texts = list(dict.fromkeys(text for query in queries for text in _texts_of(query)))
    vector_of = dict(zip(texts, embed(texts), strict=True)) if texts else {}
    return [_embedded(query, vector_of) for query in queries]


def texts_by(encoder: Encoder) -> EmbedTexts:
    return lambda texts: encoder.adapted(encoder.embed_text(texts))


def embed_example(path: Path, encoder: Encoder) -> Example:
    from kinoseek.pipeline.engine import isolated
    from kinoseek.signals.picture.views import ClipStage

    if not path.is_file():
        raise MediaError(f"The example {path} is not a file.")
    try:
        with ClipStage(encoder, bulk=False) as stage:
            result = isolated(stage, Clip(path))
    except MediaError as error:
        raise MediaError(f"The example {path} cannot be used: {error}.") from error
    return Example(str(path), np.frombuffer(result.data, np.float32))


def _texts_of(query: Query) -> list[str]:
    if not query.description:
        return list(query.excluded)
    joined = [_joined(query, link, words) for words in query.excluded for link in ("with", "without")]
    return [query.description, *query.excluded, *joined]


def _joined(query: Query, link: str, words: str) -> str:
    return f"{query.description} {link} {words}"


def _embedded(query: Query, vector_of: dict[str, Floats]) -> EmbeddedQuery:
    description = vector_of[query.description] if query.description else None
    exclusions = {}
    steps = []
    for words in query.excluded:
        alone = vector_of[words]
        if description is None:
            exclusions[words] = Exclusion(alone, np.zeros_like(alone))
            continue
        having = vector_of[_joined(query, "with", words)]
        lacking = vector_of[_joined(query, "without", words)]
        exclusions[words] = Exclusion(alone, having - description)
        steps.append(_NEGATION * (lacking - having) - _STEERING * (having - description))
    if steps:
        description = unit(description + np.mean(steps, axis=0))
    vector = description
    if query.example:
        vector = query.example.vector if vector is None else unit(vector + EXAMPLE_WEIGHT * query.example.vector)
    vectors = None if vector is None else QueryVectors(vector[None], from_text=query.example is None)
    return EmbeddedQuery(vectors, description, exclusions)
