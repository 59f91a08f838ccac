"""Find the passages whose meaning is nearest to a query's."""

import logging
import math
import threading
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kinoseek.core.errors import ModelError
from kinoseek.core.types import Floats, Integers, Span
from kinoseek.library.catalogue import Catalogue
from kinoseek.models.speech.sentences import SentenceModel
from kinoseek.signals.retrieval import Match, Query, Retriever, Scope, log_odds_of
from kinoseek.signals.speech.meaning.block import PassageBlock
from kinoseek.signals.speech.meaning.confidence import Circumstances
from kinoseek.signals.speech.meaning.index import PassageSegment, blocks_of, open_segments
from kinoseek.signals.speech.meaning.passages import DIM
from kinoseek.signals.speech.tracks import NAME, PASSAGES

log = logging.getLogger(__name__)

_MIN_CONFIDENCE = 0.1
_SIGN_MARGIN = 22  # 2.5 deviations of the number of differing signs, at a given similarity
_MIN_CANDIDATES = 400
_CANDIDATES_A_MATCH = 8
_MIN_KEPT_VECTORS = 256


class _ScopedBlock(NamedTuple):
    """A block, as one scope sees it."""

    block: PassageBlock
    assets: Integers  # of each track
    allowed: NDArray[np.bool_] | None  # of each row; None stands for all


class _ScopedPassages(NamedTuple):
    """The passages of one scope."""

    parts: list[_ScopedBlock]
    size: int
    segments: list[PassageSegment]


class _Candidate(NamedTuple):
    similarity: float
    part: _ScopedBlock
    row: int


class MeaningRetriever(Retriever):
    """Its model is loaded only when a search may see some passage."""

    def __init__(self, catalogue: Catalogue) -> None:
        self._catalogue = catalogue
        self._model: SentenceModel | None = None
        self._has_failed = False
        self._vectors: dict[str, Floats] = {}  # of the latest queries
        self._lock = threading.Lock()

    def warm_up(self, scope: Scope) -> None:
        if self._library(scope).size:
            self._embedded(["word " * count for count in (1, 9, 17)])  # each length of text has a set-up of its own

    def prepare(self, queries: Sequence[Query], scope: Scope) -> None:
        texts = [query.wording for query in queries if _is_plain(query)]
        if texts and self._library(scope).size:
            self._embedded(texts)

    def is_stale(self, scope: Scope) -> bool:
        return not all(segment.is_intact for segment in self._library(scope).segments)

    def matches(self, query: Query, scope: Scope, count: int) -> list[Match]:
        if not _is_plain(query):
            return []
        library = self._library(scope)
        vector = self._embedded([query.wording]).get(query.wording) if library.size else None
        if vector is None or self._model is None:
            return []
        circumstances = Circumstances.of(library.size, query.wording, self._model.caption_likeness(vector))
        max_candidates = max(_MIN_CANDIDATES, _CANDIDATES_A_MATCH * count)
        candidates = _nearest(library.parts, vector, circumstances.similarity_for(_MIN_CONFIDENCE), max_candidates)
        confidences = circumstances.confidences(np.array([found.similarity for found in candidates], np.float32))

        matches: list[Match] = []
        taken: dict[int, list[Span]] = {}  # by asset, as passages overlap
        for (_, part, row), confidence in zip(candidates, confidences.tolist(), strict=True):
            track = part.block.track_of(row)
            asset = int(part.assets[track])
            start, end, text = part.block.passage(row)
            spans = taken.setdefault(asset, [])
            if not any(span != (start, end) and intersect(span, (start, end)) for span in spans):
                spans.append((start, end))
                location = int(part.block.locations[track])
                matches.append(Match(asset, NAME, log_odds_of(confidence), (start, end), text=text, location=location))
            if len(matches) == count:
                break
        return matches

    def _embedded(self, texts: list[str]) -> dict[str, Floats]:
        """Vectors by text, among them these. There are none if the model cannot be had."""
        with self._lock:
            if self._model is None and not self._has_failed:
                try:
                    self._model = SentenceModel(bulk=False)
                except ModelError as error:
                    self._has_failed = True
                    log.warning("Lines are found by their words, but not by their meaning. %s", error)
            if self._model and not self._vectors.keys() >= set(texts):
                kept = dict(list(self._vectors.items())[-_MIN_KEPT_VECTORS:])
                self._vectors = kept | dict(zip(texts, self._model.embed(texts), strict=True))
            return self._vectors

    def _library(self, scope: Scope) -> _ScopedPassages:
        return scope.remember(self, lambda: _open(self._catalogue, scope))


def intersect(one: Span | None, other: Span) -> bool:
    return one is not None and one[0] < other[1] and other[0] < one[1]


def _is_plain(query: Query) -> bool:
    return bool(query.wording) and not query.example and not query.required


def _open(catalogue: Catalogue, scope: Scope) -> _ScopedPassages:
    tracks, assets = catalogue.tracks.ids(PASSAGES)
    is_allowed = scope.allows(assets)
    pending = dict(zip(tracks[is_allowed].tolist(), assets[is_allowed].tolist(), strict=True))
    parts = []

    def take(block: PassageBlock) -> None:
        owners = np.array([pending.pop(track, 0) for track in block.tracks.tolist()], np.int64)
        if owners.any():
            parts.append(
                _ScopedBlock(block, owners, None if owners.all() else np.repeat(owners != 0, np.diff(block.bounds)))
            )

    segments = open_segments(catalogue) if pending else []
    for segment in segments:
        take(segment.block)
    for block in blocks_of(catalogue, np.array(list(pending), np.int64)):
        take(block)
    count = sum(len(part.block.records) if part.allowed is None else int(part.allowed.sum()) for part in parts)
    return _ScopedPassages(parts, count, segments)


def _nearest(parts: list[_ScopedBlock], vector: Floats, min_similarity: float, max_count: int) -> list[_Candidate]:
    """The most similar first. Signs choose the candidates: the share that differ tells the angle."""
    max_differing = min(255, round(DIM * math.acos(np.clip(min_similarity, -1, 1)) / math.pi) + _SIGN_MARGIN)
    near_rows = []
    near_counts = []
    for part in parts:
        counts = part.block.differing_signs(vector)
        is_near = counts <= max_differing
        near_rows.append(np.flatnonzero(is_near if part.allowed is None else is_near & part.allowed))
        near_counts.append(counts[near_rows[-1]])
    totals = np.bincount(np.concatenate(near_counts), minlength=256).cumsum()
    cutoff = min(255, int(totals.searchsorted(max_count)))

    candidates = []
    for part, rows, counts in zip(parts, near_rows, near_counts, strict=True):
        rows = rows[counts <= cutoff][: 4 * max_count]  # one line said thousands of times must not cost that many
        similarities = part.block.similarities(rows, vector)
        pairs = zip(similarities.tolist(), rows.tolist(), strict=True)
        candidates += [_Candidate(similarity, part, row) for similarity, row in pairs if similarity >= min_similarity]
    return sorted(candidates, key=lambda candidate: -candidate.similarity)
