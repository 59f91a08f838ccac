"""Tone as a signal: "black and white film", "a dark shot" and "vertical video" are answered by measurement."""

import functools
import itertools
import math
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np

from kinoseek.core.types import Integers, Span
from kinoseek.library.catalogue import Catalogue
from kinoseek.library.locations import Location
from kinoseek.models.encoder import Encoder
from kinoseek.signals.base import IndexRun, Requirement, Signal
from kinoseek.signals.picture.quality import PACES
from kinoseek.signals.retrieval import Match, Query, Retriever, Scope, log_odds_of
from kinoseek.signals.tone.track import KIND, METHOD, Fact, derive_facts, kind_of, spans_of
from kinoseek.signals.tone.wording import Wish, wish_in

if TYPE_CHECKING:
    from kinoseek.pipeline.extractor import Extractor

_EVIDENCE_KIND = "picture"
_SURE = log_odds_of(0.998)  # above what the model gives a zebra for "black and white"
_OTHER_KIND = log_odds_of(0.8)  # a photo, where a video was asked for
_LIFT = 1.5  # for a subject that is also of the tone
_MAX_NOMINATED_ASSETS = 25
_MIN_SHARE = 0.5  # of a span must have a fact


class ToneSignal(Signal):
    name = KIND

    def requirements(self, run: IndexRun) -> list[Requirement]:
        return [Requirement(KIND, METHOD.__eq__, functools.partial(_extractor, run))]

    def derive(self, catalogue: Catalogue, asset: int, locations: Sequence[Location]) -> None:
        derive_facts(catalogue, asset)

    def retriever(self, catalogue: Catalogue, encoder: Encoder) -> Retriever:
        return ToneRetriever(catalogue)


class ToneRetriever(Retriever):
    """Answers a query that asks for a tone alone. Where it has a subject too, it only favours what the others find."""

    def __init__(self, catalogue: Catalogue) -> None:
        self._catalogue = catalogue

    def matches(self, query: Query, scope: Scope, count: int) -> list[Match]:
        wish = _wish_of(query)
        if wish is None:
            return []
        assets = self._assets_for(wish, scope)
        if not wish.has_subject:
            return list(itertools.islice(self._answers(wish, assets, query.one_per_asset), count))
        # A few assets of the tone might all lie below the others' best, so they are put forward to be rated.
        nominated = assets.tolist() if len(assets) <= _MAX_NOMINATED_ASSETS else []
        return [Match(asset, "", -math.inf) for asset in nominated]

    def rate(self, query: Query, scope: Scope, asset: int, span: Span | None) -> list[Match]:
        wish = _wish_of(query)
        if wish is None or span is None or not self._holds(wish.facts, asset, span):
            return []
        if wish.has_subject:
            return [Match(asset, _EVIDENCE_KIND, -math.inf, span, text=", ".join(wish.facts), lift=_LIFT)]
        return [self._answer(wish, asset, span)]

    def has(self, words: str, query: Query, scope: Scope, asset: int, span: Span) -> bool:
        wish = wish_in(words)
        return wish is not None and not wish.has_subject and self._holds(wish.facts, asset, span)

    def gap(self, scope: Scope) -> str | None:
        assets = self._catalogue.assets.ids("video", "photo")
        count = np.count_nonzero(scope.allows(assets) & ~np.isin(assets, self._catalogue.tracks.assets_with(KIND)))
        if not count:
            return None
        return f"Colour and light have not been measured in {count} of the files; `kinoseek index` measures them."

    def _answers(self, wish: Wish, assets: Integers, one_per_asset: bool) -> Iterator[Match]:
        first_fact, *other_facts = sorted(wish.facts, key=lambda fact: fact == "portrait")  # that spans a whole asset
        for asset in map(int, assets):
            spans = spans_of(self._catalogue, asset, first_fact)
            spans = [span for span in spans if self._holds(other_facts, asset, span)]
            spans.sort(key=lambda span: span[0] - span[1])  # the longest first
            for span in spans[:1] if one_per_asset else spans:
                yield self._answer(wish, asset, span)

    def _answer(self, wish: Wish, asset_id: int, span: Span) -> Match:
        asset = self._catalogue.assets.get(asset_id)
        is_of_kind = asset is not None and wish.kind in (None, asset.info.kind)
        log_odds = _SURE if is_of_kind else _OTHER_KIND
        is_measured = wish.facts != ("portrait",)
        return Match(asset_id, _EVIDENCE_KIND, log_odds, span, text=", ".join(wish.facts), snaps=is_measured)

    def _assets_for(self, wish: Wish, scope: Scope) -> Integers:
        """Those in the scope that have every fact somewhere. Those of the kind that was asked for come first."""

        def find() -> Integers:
            with_each = [self._catalogue.tracks.assets_with(kind_of(fact)) for fact in wish.facts]
            assets = functools.reduce(np.intersect1d, with_each)
            assets = assets[scope.allows(assets)]
            if wish.kind is None:
                return assets
            is_of_kind = np.isin(assets, self._catalogue.assets.ids(wish.kind))
            return np.concatenate([assets[is_of_kind], assets[~is_of_kind]])

        return scope.remember((self, wish.facts, wish.kind), find)

    def _holds(self, facts: Sequence[Fact], asset: int, span: Span) -> bool:
        return all(self._covers(spans_of(self._catalogue, asset, fact), asset, span) for fact in facts)

    def _covers(self, spans: list[Span], asset_id: int, span: Span) -> bool:
        asset = self._catalogue.assets.get(asset_id) if spans else None
        if asset is None:
            return False
        start = span[0]
        end = min(span[1], asset.info.duration)
        if end <= start:  # a photo, or an instant
            return any(first <= end <= last for first, last in spans)
        covered = sum(max(0.0, min(end, last) - max(start, first)) for first, last in spans)
        return covered >= _MIN_SHARE * (end - start)


def _wish_of(query: Query) -> Wish | None:
    """An example picture is a subject."""
    wish = wish_in(query.description)
    return Wish(wish.facts, True, wish.kind) if wish and query.example else wish


def _extractor(run: IndexRun) -> "Extractor":
    from kinoseek.signals.tone.extractor import ToneExtractor

    return ToneExtractor(PACES[run.quality].gap)


SIGNAL = ToneSignal()
