"""Vectors for clips and texts, kept in the library's cache so that each is made once."""

import contextlib
from collections.abc import Iterator, Sequence
from typing import Literal, get_args

import numpy as np
import xxhash

from kinoseek.core.errors import DatasetError, UsageError
from kinoseek.core.progress import OnProgress, Progress
from kinoseek.core.types import Clip, Floats, PathLike
from kinoseek.embedding.clips import Embedded
from kinoseek.evaluation.metrics import Scores
from kinoseek.indexing.caching import LibraryCache
from kinoseek.models.encoder import Encoder
from kinoseek.models.naming import DEFAULT_MODEL, resolve
from kinoseek.models.tokenizer import canonical
from kinoseek.pipeline.cache import Cache
from kinoseek.pipeline.runner import outcomes
from kinoseek.pipeline.stage import Outcome
from kinoseek.searching.query import parse_caption
from kinoseek.signals.picture.extractor import PictureStage
from kinoseek.signals.picture.queries import embed_queries
from kinoseek.signals.picture.ranking import QueryVectors, Ranker
from kinoseek.signals.picture.views import ClipStage, SecondsStage

Protocol = Literal["search", "paper"]
_TEXTS_A_COMMIT = 1024
_MAX_LISTED = 100


class Embedder:
    """One model under one protocol: as `index` and `search` work, or as the model's paper does."""

    def __init__(self, encoder: Encoder, cache: Cache, on_progress: OnProgress) -> None:
        self.encoder = encoder
        self.cache = cache
        self._on_progress = on_progress

    @property
    def frames(self) -> str:
        """How the frames are chosen, in words."""
        return ClipStage(self.encoder).method if self.encoder.exact else "chosen by content, as in search"

    def clips(self, clips: Sequence[Clip]) -> list[Outcome]:
        with (ClipStage if self.encoder.exact else PictureStage)(self.encoder) as stage:
            return outcomes(stage, clips, self.cache, self._on_progress)

    def seconds(self, clips: Sequence[Clip]) -> list[Outcome]:
        """A vector for each second of each clip."""
        with SecondsStage(self.encoder) as stage:
            return outcomes(stage, clips, self.cache, self._on_progress)

    def floats(self, data: bytes) -> Floats:
        return np.frombuffer(data, np.float32).reshape(-1, self.encoder.spec.dim)

    def clip_vectors(self, results: Sequence[bytes]) -> Floats:
        """One vector a clip. Search's stretches count by their length."""
        if self.encoder.exact:
            return self.floats(b"".join(results))
        return np.array([Embedded.of_track(data, self.encoder.spec.dim).mean for data in results])

    def scores(self, texts: Sequence[str], results: Sequence[bytes]) -> Scores:
        if self.encoder.exact:
            return Scores.of_vectors(self.texts(texts), self.clip_vectors(results))
        embedded = embed_queries([parse_caption(text) for text in texts], self.texts)
        vectors = np.concatenate([query.vectors.vectors for query in embedded if query.vectors])
        return search_scores(Ranker(results, self.encoder), vectors)

    def texts(self, texts: Sequence[str]) -> Floats:
        return self.encoder.adapted(self.unadapted_texts(texts))

    def unadapted_texts(self, texts: Sequence[str]) -> Floats:
        vectors = np.empty((len(texts), self.encoder.spec.dim), np.float32)
        for at in range(0, len(texts), _TEXTS_A_COMMIT):
            self._on_progress(Progress("Reading texts", at, len(texts), at / len(texts)))
            vectors[at : at + _TEXTS_A_COMMIT] = self._some_texts(texts[at : at + _TEXTS_A_COMMIT])
        return vectors

    def _some_texts(self, texts: Sequence[str]) -> Floats:
        keys = [xxhash.xxh3_128_digest(f"{self.encoder.key} {canonical(text)}".encode()) for text in texts]
        known = self.cache.text_vectors(keys)
        new = {key: text for key, text in zip(keys, texts, strict=True) if key not in known}
        if new:
            vectors = self.encoder.embed_text(list(new.values()), bulk=True)
            embedded = {key: vector.tobytes() for key, vector in zip(new, vectors, strict=True)}
            self.cache.put_text_vectors(embedded)
            known |= embedded
        return self.floats(b"".join(known[key] for key in keys))


def search_scores(ranker: Ranker, texts: Floats) -> Scores:
    def scorer(rows: slice) -> Floats:
        blocks = ranker.record_scores(QueryVectors(texts[rows], from_text=True))
        return np.concatenate([ranker.track_scores(block).T for block in blocks])

    return Scores(scorer, len(texts), len(ranker.bounds) - 1)


@contextlib.contextmanager
def open_embedder(
    model: PathLike | None, protocol: Protocol, library: PathLike | None, on_progress: OnProgress
) -> Iterator[Embedder]:
    if protocol not in get_args(Protocol):
        raise UsageError(f"The protocol must be `search` or `paper`, not {protocol!r}.")
    encoder = Encoder(resolve(model or DEFAULT_MODEL), "exact" if protocol == "paper" else "fast")
    with contextlib.closing(LibraryCache(library)) as cache:
        yield Embedder(encoder, cache, on_progress)


def unusable(problems: Sequence[tuple[Clip, str]], total: int) -> DatasetError:
    """The error that lists the clips that cannot be tested."""
    lines = [f"  {clip}: {reason}" for clip, reason in problems[:_MAX_LISTED]]
    if len(problems) > _MAX_LISTED:
        lines.append(f"  ...and {len(problems) - _MAX_LISTED} more")
    return DatasetError(
        f"{len(problems)} of {total} clips cannot be used. Name their folder with --media, or pass "
        "--skip-missing for a smaller test that is marked as such.\n" + "\n".join(lines)
    )
