"""The retriever of any signal whose tracks are timed lines of words."""

import itertools
import math
from collections.abc import Iterator

from kinoseek.core.types import Integers, Span
from kinoseek.library.catalogue import Catalogue
from kinoseek.library.terms import content_terms, terms_of
from kinoseek.library.words import FoundLine
from kinoseek.signals.retrieval import Match, Query, Retriever, Scope, log_odds_of

PHRASE_CONFIDENCE = 0.95  # of words that were asked for as such, and stand there exactly
_MAX_TERMS = 16  # of one query
_MAX_MISREAD_TERMS = 3  # a longer query is found without its misread word
_MIN_SHARE = 0.6
_ARTICLES = frozenset(["a", "an", "the", "some"])

# The log odds that a line answers a plain query are a sum of these.
_BASE = -0.4
_PER_WEIGHT = 0.9  # an ordinary word weighs about 1
_PER_MISSING_SHARE = -5.0
_PER_UNLIKENESS = -2.5
_PER_TERM_IN_ORDER = 0.4  # after the first, where the line has the whole query as it was typed
_MAX_TERMS_IN_ORDER = 6
_MAX_LOG_ODDS = 6.0


class WordRetriever(Retriever):
    """Finds the lines of one kind in the word index. `kind` is also that of its evidence."""

    snaps = False
    misread = False  # whether the lines were read from pictures, and so may have wrong letters
    whole_query_log_odds = 0.0  # the least that a line gains by having the query as it was typed, even one word

    def __init__(self, catalogue: Catalogue, kind: str) -> None:
        self.catalogue = catalogue
        self.kind = kind
        self.index = catalogue.words.of(kind)

    def matches(self, query: Query, scope: Scope, count: int) -> list[Match]:
        if query.example or self.index.is_empty:
            return []
        found = sorted(self._rated_lines(query.wording, self.scripts_in(scope), count), key=lambda pair: -pair[1])
        best: dict[FoundLine, float] = {}
        for line, log_odds in found:
            best.setdefault(line, log_odds)
        return [match for line in itertools.islice(best, count) for match in self._placed(line, best[line])]

    def find(self, words: str, scope: Scope) -> Iterator[Match]:
        for line, likeness in self.index.saying(terms_of(words), self.scripts_in(scope), misread=self.misread):
            yield from self._placed(line, log_odds_of(PHRASE_CONFIDENCE * likeness))

    def has(self, words: str, query: Query, scope: Scope, asset: int, span: Span) -> bool:
        """A misread word is too unsure a reason to leave a hit out."""
        start, end = span
        scripts = self.index.scripts_of(asset)
        occurrences = self.index.saying(terms_of(words), scripts) if len(scripts) else ()
        return any(line.start <= end and start <= line.end for line, _ in occurrences)

    def scripts_in(self, scope: Scope) -> Integers | None:
        def allowed() -> Integers:
            scripts, assets = self.index.scripts()
            return scripts[scope.allows(assets)]

        return None if scope.assets is None else scope.remember((self, "scripts"), allowed)

    def _rated_lines(self, wording: str, scripts: Integers | None, count: int) -> Iterator[tuple[FoundLine, float]]:
        """Lines with their log odds: those that have the query as a phrase, then those with most of its terms."""
        phrase = list(itertools.dropwhile(_ARTICLES.__contains__, terms_of(wording)))
        terms = (content_terms(wording) or phrase[:1])[:_MAX_TERMS]
        misread = self.misread and len(terms) <= _MAX_MISREAD_TERMS
        weighed = self.index.weigh(terms, misread=misread)
        weight = sum(term.weight for term in weighed)
        in_order = max(self.whole_query_log_odds, _PER_TERM_IN_ORDER * (min(len(phrase), _MAX_TERMS_IN_ORDER) - 1))
        occurrences = self.index.saying(phrase, scripts, misread=misread, quick=True)
        for line, likeness in itertools.islice(occurrences, count):
            yield line, _log_odds(weight, 1.0, likeness, in_order)
        if len(phrase) > 1 and content_terms(wording):
            for mention in self.index.mentioning(weighed, scripts, _MIN_SHARE, count):
                yield mention.line, _log_odds(mention.weight, mention.share, mention.likeness)

    def _placed(self, line: FoundLine, log_odds: float) -> list[Match]:
        """None, if the line's file has just left the library."""
        owner = self.index.owner(line.script)
        if owner is None:
            return []
        span = (line.start, line.end)
        location = owner.location
        return [Match(owner.asset, self.kind, log_odds, span, text=line.text, location=location, snaps=self.snaps)]


def _log_odds(weight: float, share: float, likeness: float, in_order: float = 0.0) -> float:
    """Levels off towards `_MAX_LOG_ODDS`, so that the better of two long matches still comes first."""
    total = _BASE + _PER_WEIGHT * weight + _PER_MISSING_SHARE * (1 - share) + _PER_UNLIKENESS * (1 - likeness)
    return _MAX_LOG_ODDS * math.tanh((total + in_order) / _MAX_LOG_ODDS)
