"""Tags and notes as a way to find footage. They are read from the work file at each search, so they are never stale."""

import collections
import functools
import heapq
import logging
import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from kinoseek.core.errors import LibraryError
from kinoseek.core.types import Span
from kinoseek.library.catalogue import Catalogue
from kinoseek.library.terms import content_terms, terms_of
from kinoseek.library.word_forms import forms_of
from kinoseek.library.work.errors import RestoredError
from kinoseek.library.work.file import WorkFile
from kinoseek.library.work.relinking import relink
from kinoseek.library.work.spans import touches
from kinoseek.models.encoder import Encoder
from kinoseek.signals.base import Signal
from kinoseek.signals.retrieval import Match, Query, Retriever, Scope, log_odds_of
from kinoseek.signals.words import PHRASE_CONFIDENCE

log = logging.getLogger(__name__)

EVIDENCE_KIND = "note"
_MAX_TERMS = 16
_CONFIDENCE = 0.95  # of a text with every term of the query: a person wrote it about this very footage
_EXACT_LOG_ODDS = 1.5  # more, for a text that is the query and nothing else
_PARTIAL_CONFIDENCE = 0.6
_MIN_MATCHING_SHARE = 0.75
_MIN_LIFTING_SHARE = 0.25
_MAX_LIFT = 1.5  # log odds, for a text that has half of the query
_HINT_LOG_ODDS = -5.0  # a span is a moment of its own where no other signal speaks of it, as in a sound file
_EXCLUSIONS_KEPT = 64


class _Jotting(NamedTuple):
    """A text on a span, or on a whole asset."""

    asset: int
    span: Span | None
    text: str
    terms: int  # a bit for each of the terms asked for that it has


class NoteSignal(Signal):
    name = EVIDENCE_KIND

    def kept_assets(self, catalogue: Catalogue) -> Iterable[int]:
        work = WorkFile(catalogue.folder)
        try:
            return relink(work, catalogue).tolist()
        except LibraryError as error:
            log.warning("%s", error)
            return catalogue.assets.ids().tolist()  # any of them may be needed
        finally:
            work.close()

    def retriever(self, catalogue: Catalogue, encoder: Encoder) -> Retriever:
        return NoteRetriever(WorkFile(catalogue.folder, check_first=False))


class NoteRetriever(Retriever):
    """A text that has all or most of a query's terms is a match. One that has some lifts what other signals find."""

    def __init__(self, work: WorkFile) -> None:
        self._work = work
        self._excluded_spans = functools.lru_cache(_EXCLUSIONS_KEPT)(self._spans_with)

    def matches(self, query: Query, scope: Scope, count: int) -> list[Match]:
        phrase = terms_of(query.wording)
        terms = (content_terms(query.wording) or phrase)[:_MAX_TERMS]
        if query.example or not terms:
            return []
        longest_exact = 2 * len(query.wording)  # spares splitting long notes into terms
        is_exact = functools.cache(lambda text: len(text) <= longest_exact and terms_of(text) == phrase)
        jottings = _joined(self._jottings(terms, scope))
        best = heapq.nlargest(count, jottings, key=lambda own: (own.terms.bit_count(), is_exact(own.text)))
        shares = [(jotting, jotting.terms.bit_count() / len(terms)) for jotting in best]
        return [_judged(own, share, is_exact(own.text)) for own, share in shares if share >= _MIN_LIFTING_SHARE]

    def find(self, words: str, scope: Scope) -> Iterator[Match]:
        for jotting in self._saying(words, scope):
            yield _match(jotting, log_odds_of(PHRASE_CONFIDENCE))

    def has(self, words: str, query: Query, scope: Scope, asset: int, span: Span) -> bool:
        return any(touches(own, span) for own in self._excluded_spans(query, words, scope).get(asset, ()))

    def _spans_with(self, query: Query, words: str, scope: Scope) -> dict[int, list[Span | None]]:
        """`query` keys the cache, which thus lasts for one search."""
        spans: dict[int, list[Span | None]] = {}
        for jotting in self._saying(words, scope):
            spans.setdefault(jotting.asset, []).append(jotting.span)
        return spans

    def _saying(self, words: str, scope: Scope) -> list[_Jotting]:
        """Those that have the words in a row, in any inflection."""
        phrase = terms_of(words)
        wanted = list(dict.fromkeys(phrase))[:_MAX_TERMS]
        jottings = [own for own in self._jottings(wanted, scope) if own.terms.bit_count() == len(wanted)]
        forms = [forms_of(term) for term in phrase] if jottings else []

        @functools.cache
        def has_phrase(text: str) -> bool:
            terms = terms_of(text)
            firsts = range(len(terms) - len(forms) + 1)
            return any(all(terms[first + at] in own for at, own in enumerate(forms)) for first in firsts)

        return [jotting for jotting in jottings if has_phrase(jotting.text)]

    def _jottings(self, terms: list[str], scope: Scope) -> list[_Jotting]:
        if not terms or not self._work.exists:
            return []
        try:
            try:
                found = self._read(terms)
            except RestoredError:
                found = self._read(terms)
        except LibraryError as error:
            log.warning("Notes and tags were not searched. %s", error)
            return []
        allowed = scope.allows(np.array([jotting.asset for jotting in found], np.int64))
        return [jotting for jotting, is_allowed in zip(found, allowed, strict=True) if is_allowed]

    def _read(self, terms: list[str]) -> list[_Jotting]:
        terms_in: dict[int, int] = collections.defaultdict(int)  # by wording
        with self._work.reading() as tables:
            for bit, term in enumerate(terms):
                for wording in tables.wordings.with_any(forms_of(term)):
                    terms_in[wording] |= 1 << bit
            worded = tables.entries.worded(terms_in) + tables.selects.worded(terms_in) if terms_in else []
        return [
            _Jotting(asset, None if start is None or end is None else (start, end), text, terms_in[wording])
            for wording, asset, start, end, text in worded
        ]


def _joined(jottings: list[_Jotting]) -> Iterable[_Jotting]:
    """A span's tags and notes count together, so "sunset beach" finds what has both tags."""
    places: dict[tuple[int, Span | None], _Jotting] = {}
    for jotting in jottings:
        place = (jotting.asset, jotting.span)
        held = places.setdefault(place, jotting)
        if jotting.terms & ~held.terms:
            places[place] = held._replace(text=f"{held.text}; {jotting.text}", terms=held.terms | jotting.terms)
    return places.values()


def _judged(jotting: _Jotting, share: float, is_exact: bool) -> Match:
    if is_exact:
        return _match(jotting, log_odds_of(_CONFIDENCE) + _EXACT_LOG_ODDS)
    if share >= _MIN_MATCHING_SHARE:
        return _match(jotting, log_odds_of(_CONFIDENCE if share == 1 else _PARTIAL_CONFIDENCE))
    return _match(jotting, _HINT_LOG_ODDS if jotting.span else -math.inf, _MAX_LIFT * min(1.0, 2 * share))


def _match(jotting: _Jotting, log_odds: float, lift: float = 0.0) -> Match:
    return Match(jotting.asset, EVIDENCE_KIND, log_odds, jotting.span, text=jotting.text, lift=lift)


SIGNAL = NoteSignal()
