"""Find moments by what their picture shows."""

import itertools
import weakref
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from kinoseek.core.types import Span
from kinoseek.library.catalogue import Catalogue
from kinoseek.models.encoder import Encoder
from kinoseek.signals.picture.confidence import Calibration, calibrate
from kinoseek.signals.picture.index.upkeep import VectorIndex
from kinoseek.signals.picture.index.view import Candidates, TrackView, View
from kinoseek.signals.picture.moments import MomentGrower, Peak, peaks_between
from kinoseek.signals.picture.queries import embed_queries
from kinoseek.signals.picture.ranking import QueryVectors, Ranker
from kinoseek.signals.picture.records import KIND
from kinoseek.signals.retrieval import Match, Query, Retriever, Scope

_MIN_CANDIDATES = 400
_CANDIDATES_A_MATCH = 8
_TRUSTED_SHARE = 0.5  # of the candidates: past it, the index may have missed better ones
_CALIBRATING_RECORDS = 10
_MOMENTS_AN_ASSET = 5  # of one that another signal found as a whole


@dataclass
class _Prepared:
    """What is kept of a query while it is being answered."""

    vectors: QueryVectors
    candidates: dict[int, Candidates] = field(default_factory=dict)  # by their number
    calibration: Calibration | None = None


class PictureRetriever(Retriever):
    def __init__(self, catalogue: Catalogue, encoder: Encoder) -> None:
        self._catalogue = catalogue
        self._encoder = encoder
        self._index = VectorIndex(catalogue, encoder)
        self._prepared = weakref.WeakKeyDictionary[Query, _Prepared]()

    def warm_up(self, scope: Scope) -> None:
        self._view(scope)
        embed_queries([Query("a", "a")], self._encoder)

    def prepare(self, queries: Sequence[Query], scope: Scope) -> None:
        visual = [query for query in queries if query.description or query.example]
        for query, vectors in zip(visual, embed_queries(visual, self._encoder), strict=True):
            self._prepared[query] = _Prepared(vectors)

    def matches(self, query: Query, scope: Scope, count: int) -> list[Match]:
        view = self._view(scope)
        if query not in self._prepared or not len(view):
            return []
        wanted = max(_MIN_CANDIDATES, _CANDIDATES_A_MATCH * count)
        while True:
            candidates = self._candidates(query, view, wanted)
            is_everything = wanted >= len(view)
            trusted = len(candidates.scores) if is_everything else int(len(candidates.scores) * _TRUSTED_SHARE)
            peaks = map(Peak, candidates.numbers[:trusted].tolist(), candidates.scores.tolist())
            moments = self._moments(query, scope, zip(candidates.tracks.tolist(), peaks, strict=False))
            found = list(itertools.islice(moments, count))
            if is_everything or len(found) == count:
                return found
            wanted *= 4  # a few long shots or files took up the candidates

    def rate(self, query: Query, scope: Scope, asset: int, span: Span | None) -> list[Match]:
        view = self._view(scope)
        track = view.of_asset(asset) if query in self._prepared else None
        if track is None:
            return []
        vectors = self._prepared[query].vectors
        if span:
            best = peaks_between(track, vectors, span)[0]
            return [self._match(query, view, asset, span, _time_of(track, best), best.score)]
        ranker = Ranker([track.records(0, track.length).tobytes()], self._encoder)
        scores = next(ranker.record_scores(vectors))[:, 0]
        peaks = ((view.track_of(asset), Peak(at, float(scores[at]))) for at in np.argsort(-scores).tolist())
        return list(itertools.islice(self._moments(query, scope, peaks), _MOMENTS_AN_ASSET))

    def _moments(self, query: Query, scope: Scope, peaks: Iterable[tuple[int, Peak]]) -> Iterator[Match]:
        """`peaks` come with their tracks, the best first."""
        view = self._view(scope)
        growers: dict[int, MomentGrower] = {}
        for track_id, peak in peaks:
            if query.one_per_asset and track_id in growers:
                continue
            asset = view.asset_of(track_id)
            if track_id not in growers:
                growers[track_id] = MomentGrower(
                    _track(view, track_id), self._prepared[query].vectors, scope.cuts(asset)
                )
            grown = growers[track_id].grow(peak.number)
            if grown:
                span, time = grown
                yield self._match(query, view, asset, span, time, peak.score)

    def _match(self, query: Query, view: View, asset: int, span: Span, time: float, score: float) -> Match:
        calibration = self._calibration(query, view)
        log_odds = calibration.log_odds(score)
        return Match(asset, KIND, log_odds, span, time, score=score, score_per_log_odds=calibration.unit)

    def _candidates(self, query: Query, view: View, count: int) -> Candidates:
        prepared = self._prepared[query]
        if count not in prepared.candidates:
            prepared.candidates[count] = view.best(prepared.vectors, count)
        return prepared.candidates[count]

    def _calibration(self, query: Query, view: View) -> Calibration:
        prepared = self._prepared[query]
        if prepared.calibration is None:
            candidates = self._candidates(query, view, min(prepared.candidates, default=_MIN_CANDIDATES))
            best = zip(candidates.tracks[:_CALIBRATING_RECORDS].tolist(), candidates.numbers.tolist(), strict=False)
            records = np.concatenate([_track(view, track).records(number, number + 1) for track, number in best])
            prepared.calibration = calibrate(query, prepared.vectors, records)
        return prepared.calibration

    def is_stale(self, scope: Scope) -> bool:
        return not self._view(scope).is_intact

    def _view(self, scope: Scope) -> View:
        return scope.remember(self, lambda: self._index.view(scope))


def _track(view: View, track_id: int) -> TrackView:
    track = view.of_track(track_id)
    assert track is not None  # it gave a candidate
    return track


def _time_of(track: TrackView, peak: Peak) -> float:
    return float(track.records(peak.number, peak.number + 1)["time"][0])
