"""Ask every signal about one query, and rank the moments that they give."""

import collections
import itertools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from kinoseek.core.errors import UsageError
from kinoseek.core.types import Span
from kinoseek.library.terms import terms_of
from kinoseek.searching.moments import Moment, SignalMatch, fuse, overlap, snapped, with_whole_asset_matches
from kinoseek.signals.retrieval import Match, Phrase, Query, Retriever, Scope

MAX_RANKED_PLACES = 20_000  # of a required phrase, when a description must rank them
_TOGETHER_SECONDS = 5.0  # several required phrases must lie this near each other
_WHOLE_ASSET: Span = (0.0, 1e9)


@dataclass(frozen=True)
class Ranking:
    """Moments, the best first."""

    moments: list[Moment]
    is_complete: bool  # if not, asking for more would give more


class Retrieval:
    """One query, put to the retrievers of one scope."""

    def __init__(self, query: Query, retrievers: Mapping[str, Retriever], scope: Scope) -> None:
        self._query = query
        self._retrievers = retrievers
        self._scope = scope
        self._asked_ahead: dict[tuple[str, int], list[Match]] = {}

    def ask_ahead(self, name: str, count: int) -> None:
        """Get one signal's answer for a later `rank` of this count. Threads may do so for different signals."""
        if not self._query.required:
            self._asked_ahead[name, count] = self._matches(name, count)

    def rank(self, count: int) -> Ranking:
        """At least the best `count` moments, before those that the query excludes are taken out."""
        ranking = self._with_phrases(count) if self._query.required else self._described(count)
        return Ranking(sorted(ranking.moments, key=lambda moment: -moment.log_odds), ranking.is_complete)

    def is_excluded(self, moment: Moment) -> bool:
        """A line that itself says "without debate" is no reason to leave out debates."""
        evidence = " ".join(term for match in moment.matches.values() for term in terms_of(match.text or ""))
        span = moment.span or _WHOLE_ASSET
        return any(
            retriever.has(words, self._query, self._scope, moment.asset, span)
            for words in self._query.excluded
            if not _is_negated(words, evidence)
            for retriever in self._retrievers.values()
        )

    def _matches(self, name: str, count: int) -> list[Match]:
        found = self._asked_ahead.pop((name, count), None)
        return self._retrievers[name].matches(self._query, self._scope, count) if found is None else found

    def _described(self, count: int) -> Ranking:
        found = {name: self._matches(name, count) for name in self._retrievers}
        timed = [(name, match) for name, matches in found.items() for match in matches if match.span]
        wholes = _by_asset((name, match) for name, matches in found.items() for match in matches if not match.span)
        for asset in wholes:
            timed += self._ratings(asset, None)
        moments = fuse(timed)
        for moment in moments:
            self._complete(moment)

        ranked = [moment for moment in moments if moment.asset not in wholes]
        for asset, matches in wholes.items():
            ranked += with_whole_asset_matches([moment for moment in moments if moment.asset == asset], matches)
        # A signal that gave all that it was asked for may hold more, which would belong above some of the others'.
        floors = [min(match.log_odds for match in matches) for matches in found.values() if len(matches) >= count]
        floor = max(floors, default=None)
        certain = [moment for moment in ranked if floor is None or moment.log_odds >= floor - 1e-6]
        return Ranking(certain, is_complete=floor is None)

    def _with_phrases(self, count: int) -> Ranking:
        """Only where every required phrase is. Any description or example ranks those places."""
        is_ranked = bool(self._query.description or self._query.example)
        if not is_ranked and len(self._query.required) == 1:
            places = self._places(self._query.required[0], count)
            is_complete = max(collections.Counter(name for name, _ in places).values(), default=0) < count
            return Ranking(self._at_places([places], is_ranked), is_complete)
        each_phrase = [self._places(phrase, MAX_RANKED_PLACES + 1) for phrase in self._query.required]
        if any(len(places) > MAX_RANKED_PLACES for places in each_phrase):
            raise UsageError(f"Those words are in over {MAX_RANKED_PLACES} places. Give a longer phrase, or a folder.")
        return Ranking(self._at_places(each_phrase, is_ranked), is_complete=True)

    def _at_places(self, each_phrase: list[list[SignalMatch]], is_ranked: bool) -> list[Moment]:
        grouped = [_by_asset(iter(places)) for places in each_phrase]
        moments = []
        for asset in grouped[0]:
            if all(asset in places for places in grouped):
                moments += self._in_asset(asset, [places[asset] for places in grouped], is_ranked)
        return moments

    def _in_asset(self, asset: int, each_phrase: list[list[SignalMatch]], is_ranked: bool) -> list[Moment]:
        wholes = [(name, match) for places in each_phrase for name, match in places if not match.span]
        timed = next((places for places in each_phrase if all(match.span for _, match in places)), None)
        if timed is None:  # the asset as a whole has every phrase
            timed = [(name, match) for places in each_phrase for name, match in places if match.span]
            moments = fuse(timed + self._ratings(asset, None) if is_ranked else timed)
            return with_whole_asset_matches(moments, wholes)
        moments = []
        for moment in fuse(timed):
            nearby = [next((pair for pair in places if _is_near(pair[1], moment)), None) for places in each_phrase]
            if all(nearby):
                for name, match in filter(None, nearby):
                    moment.matches.setdefault(name, match)
                self._complete(moment)
                moments.append(moment)
        return moments

    def _places(self, phrase: Phrase, count: int) -> list[SignalMatch]:
        asked = (name for name in self._retrievers if phrase.signal in (None, name))
        return [
            (name, match)
            for name in asked
            for match in itertools.islice(self._retrievers[name].find(phrase.words, self._scope), count)
        ]

    def _complete(self, moment: Moment) -> None:
        """Put a rough span on the cuts, and ask the signals that have said nothing of it."""
        if moment.span and moment.lead.snaps:
            moment.span = snapped(moment.span, self._scope.cuts(moment.asset))
        for name, retriever in self._retrievers.items():
            if name not in moment.matches:
                for match in retriever.rate(self._query, self._scope, moment.asset, moment.span):
                    moment.take(name, match)

    def _ratings(self, asset: int, span: Span | None) -> list[SignalMatch]:
        return [
            (name, match)
            for name, retriever in self._retrievers.items()
            for match in retriever.rate(self._query, self._scope, asset, span)
            if match.span
        ]


def _by_asset(matches: Iterator[SignalMatch]) -> dict[int, list[SignalMatch]]:
    grouped = collections.defaultdict(list)
    for name, match in matches:
        grouped[match.asset].append((name, match))
    return grouped


def _is_near(match: Match, moment: Moment) -> bool:
    span = moment.span and (moment.span[0] - _TOGETHER_SECONDS, moment.span[1] + _TOGETHER_SECONDS)
    return overlap(match.span, span) or overlap(match.span, moment.span)


def _is_negated(words: str, evidence: str) -> bool:
    before, found, _ = f" {evidence} ".partition(f" {' '.join(terms_of(words))} ")
    return bool(found) and not {"without", "no", "not"}.isdisjoint(before.split()[-2:])
