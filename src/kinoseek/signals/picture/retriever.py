"""Find moments by what their picture shows."""

import functools
import itertools
import logging
import weakref
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from kinoseek.core.types import Span
from kinoseek.library.catalogue import Catalogue
from kinoseek.models.encoder import Encoder
from kinoseek.signals.picture.confidence import Calibration, Yardstick
from kinoseek.signals.picture.index.upkeep import VectorIndex
from kinoseek.signals.picture.index.view import Candidates, TrackView, View
from kinoseek.signals.picture.moments import MomentGrower, Peak, best_between, records_during
from kinoseek.signals.picture.queries import EmbeddedQuery, embed_queries, texts_by
from kinoseek.signals.picture.ranking import QueryVectors, Ranker
from kinoseek.signals.picture.records import KIND
from kinoseek.signals.retrieval import Match, Query, Retriever, Scope

log = logging.getLogger(__name__)

_MIN_CANDIDATES = 400
_CANDIDATES_A_MATCH = 8
_TRUSTED_SHARE = 0.5  # of the candidates: past it, the index may have missed better ones
_MOMENTS_AN_ASSET = 3  # of one that another signal found as a whole


class PictureRetriever(Retriever):
    def __init__(self, catalogue: Catalogue, encoder: Encoder) -> None:
        self._encoder = encoder
        self._index = VectorIndex(catalogue, encoder)
        self._embedded = weakref.WeakKeyDictionary[Query, EmbeddedQuery]()
        self._searches = weakref.WeakKeyDictionary[Query, "_PictureSearch | None"]()

    def warm_up(self, scope: Scope) -> None:
        self._view(scope)
        self._encoder.embed_text(["a"])

    def prepare(self, queries: Sequence[Query], scope: Scope) -> None:
        too_long = sum(self._encoder.tokenizer.is_too_long(query.description) for query in queries if query.description)
        if too_long:
            log.info("%d of the queries run past the model's length; their parts are averaged.", too_long)
        self._embedded.update(zip(queries, embed_queries(queries, texts_by(self._encoder)), strict=True))

    def matches(self, query: Query, scope: Scope, count: int) -> list[Match]:
        search = self._search(query, scope)
        return search.best(count) if search else []

    def rate(self, query: Query, scope: Scope, asset: int, span: Span | None) -> list[Match]:
        search = self._search(query, scope)
        if search is None:
            return []
        return search.during(asset, span) if span else search.within(asset)

    def has(self, words: str, query: Query, scope: Scope, asset: int, span: Span) -> bool:
        track = self._view(scope).of_asset(asset)
        exclusion = self._embedded[query].exclusions[words]
        return track is not None and self._yardstick(scope).shows(exclusion, records_during(track, span))

    def is_stale(self, scope: Scope) -> bool:
        return not self._view(scope).is_intact

    def _search(self, query: Query, scope: Scope) -> "_PictureSearch | None":
        """None if the query asks nothing of the picture, or there is no picture in view."""
        if query not in self._searches:
            embedded = self._embedded[query]
            self._searches[query] = None
            if embedded.vectors and len(self._view(scope)):
                view = self._view(scope)
                calibration = self._yardstick(scope).calibrate(query, embedded, len(view))
                self._searches[query] = _PictureSearch(view, scope, embedded.vectors, calibration, query.one_per_asset)
        return self._searches[query]

    def _view(self, scope: Scope) -> View:
        return scope.remember((self, "view"), lambda: self._index.view(scope))

    def _yardstick(self, scope: Scope) -> Yardstick:
        return scope.remember((self, "yardstick"), lambda: Yardstick(self._encoder, self._view(scope).sample()))


class _PictureSearch:
    """One query in one view."""

    def __init__(
        self, view: View, scope: Scope, vectors: QueryVectors, calibration: Calibration, one_per_asset: bool
    ) -> None:
        self._view = view
        self._scope = scope
        self._vectors = vectors
        self._calibration = calibration
        self._one_per_asset = one_per_asset
        self._candidates: dict[int, Candidates] = {}  # by their number

    def best(self, count: int) -> list[Match]:
        wanted = max(_MIN_CANDIDATES, _CANDIDATES_A_MATCH * count)
        while True:
            if wanted not in self._candidates:
                self._candidates = {wanted: self._view.best(self._vectors, wanted)}
            tracks, numbers, scores = self._candidates[wanted]
            is_everything = wanted >= len(self._view)
            trusted = len(scores) if is_everything else int(len(scores) * _TRUSTED_SHARE)
            peaks = map(Peak, numbers[:trusted].tolist(), scores.tolist())
            found = list(itertools.islice(self._moments(zip(tracks.tolist(), peaks, strict=False)), count))
            if is_everything or len(found) == count:
                return found
            wanted *= 4  # a few long shots or files took up the candidates

    def during(self, asset: int, span: Span) -> list[Match]:
        track = self._view.of_asset(asset)
        if track is None:
            return []
        best = best_between(track, self._vectors, span)
        return [self._match(asset, span, _record_span(track, best.number)[1], best.score)]

    def within(self, asset: int) -> list[Match]:
        track = self._view.of_asset(asset)
        if track is None:
            return []
        ranker = Ranker([track.records(0, track.length).tobytes()], self._view.encoder)
        scores = next(ranker.record_scores(self._vectors))[:, 0]
        track_id = self._view.track_of(asset)
        peaks = ((track_id, Peak(number, float(scores[number]))) for number in np.argsort(-scores).tolist())
        return list(itertools.islice(self._moments(peaks), _MOMENTS_AN_ASSET))

    def _moments(self, peaks: Iterable[tuple[int, Peak]]) -> Iterator[Match]:
        """`peaks` come with their tracks, the best first."""
        growers: dict[int, MomentGrower] = {}
        for track_id, peak in peaks:
            asset = self._view.asset_of(track_id)
            is_first = track_id not in growers
            if is_first:
                track = self._view.of_track(track_id)
                assert track is not None  # it gave a candidate
                growers[track_id] = MomentGrower(track, self._vectors, functools.partial(self._scope.cuts, asset))
            if not self._one_per_asset:
                grown = growers[track_id].grow(peak.number)
                if grown:
                    yield self._match(asset, *grown, peak.score)
            elif is_first:  # the hit will be the whole file, so no span need be chosen
                yield self._match(asset, *_record_span(growers[track_id].track, peak.number), peak.score)

    def _match(self, asset: int, span: Span, time: float, score: float) -> Match:
        log_odds = self._calibration.log_odds(score)
        return Match(asset, KIND, log_odds, span, time, score=score, score_per_log_odds=self._calibration.unit)


def _record_span(track: TrackView, number: int) -> tuple[Span, float]:
    """What one record stands for, and its frame's time."""
    [record] = track.records(number, number + 1)
    return (float(record["start"]), float(record["end"])), float(record["time"])
