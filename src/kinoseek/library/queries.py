"""From words and example files to query vectors."""

import logging
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from kinoseek.core.errors import MediaError, UsageError
from kinoseek.core.types import Clip, Floats, unit
from kinoseek.library.terms import terms_of
from kinoseek.models.encoder import Encoder
from kinoseek.signals.picture.ranking import Queries

log = logging.getLogger(__name__)

MAX_QUERY_CHARACTERS = 10_000
_EXAMPLE_WEIGHT = 0.3  # pictures resemble each other far more than they do text, and would drown it


@dataclass(frozen=True, eq=False)
class Example:
    """A picture that is embedded already."""

    name: str
    vector: Floats

    def __str__(self) -> str:
        return self.name


def phrase_of(said: str) -> list[str]:
    check_query([said], None)
    if not (terms := terms_of(said)):
        raise UsageError(f"There are no words in {said!r}.")
    return terms


def check_query(texts: list[str], like: Path | Example | None) -> None:
    if not texts and like is None:
        raise UsageError("Say what to look for: a description, an example with --like, or words with --said.")
    if not all(text.strip() for text in texts):
        raise UsageError("The query is empty.")
    if any(len(text) > MAX_QUERY_CHARACTERS for text in texts):
        raise UsageError(f"A query may have at most {MAX_QUERY_CHARACTERS} characters.")
    if isinstance(like, Path) and not like.is_file():
        raise MediaError(f"The example {like} is not a file.")


def embed_queries(texts: list[str], like: Path | Example | None, encoder: Encoder) -> Queries:
    like = embed_example(like, encoder) if isinstance(like, Path) else like
    if not texts:
        assert like is not None
        return Queries(like.vector[None], from_text=False)
    if long := sum(map(encoder.tokenizer.is_too_long, texts)):
        log.info("%d of the queries run past the model's length; their parts are averaged.", long)
    vectors = encoder.adapted(encoder.embed_text(texts))
    if like is not None:
        vectors = unit(vectors + _EXAMPLE_WEIGHT * like.vector)
    return Queries(vectors, from_text=like is None)


def embed_example(path: Path, encoder: Encoder) -> Example:
    from kinoseek.pipeline.engine import process
    from kinoseek.signals.picture.views import ClipStage

    try:
        with ClipStage(encoder, bulk=False) as stage:
            return Example(str(path), np.frombuffer(process(stage, Clip(path))().data, np.float32))
    except MediaError as error:
        raise MediaError(f"The example {path} cannot be used: {error}.") from error
