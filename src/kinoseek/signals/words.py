"""The retriever of any signal whose tracks are timed lines of words."""

import collections
import itertools
import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from kinoseek.core.types import Integers, Span
from kinoseek.library.catalogue import Catalogue
from kinoseek.library.mentions import WeighedTerm
from kinoseek.library.terms import content_terms, terms_of
from kinoseek.library.words import FoundLine
from kinoseek.signals.retrieval import Match, Query, Retriever, Scope, log_odds_of

PHRASE_CONFIDENCE = 0.95  # of words that were asked for as such, and stand there exactly
_MAX_TERMS = 16  # of one query
_MAX_MISREAD_TERMS = 3  # a longer query is found without its misread word
_MIN_SHARE = 0.6
_MAX_COMPARED = 100  # earlier places in one file that a line may repeat; this keeps a long list linear
_ARTICLES = frozenset(["a", "an", "the", "some"])

# The log odds that a line answers a plain query are a sum of these.
_BASE = -0.4
_PER_WEIGHT = 0.9  # an ordinary word weighs about 1
_PER_MISSING_SHARE = -5.0
_PER_UNLIKENESS = -2.5
_PER_TERM_IN_ORDER = 0.4  # after the first
_MAX_TERMS_IN_ORDER = 6
_MAX_LOG_ODDS = 6.0


class RatedLine(NamedTuple):
    line: FoundLine
    log_odds: float


class WordRetriever(Retriever):
    """Finds the lines of one kind in the word index. `kind` is also that of its evidence."""

    snaps = False
    misread = False  # whether the lines were read from pictures, and so may have wrong letters
    max_pause: float | None = None  # in seconds; if set, matching lines this close together are one place

    def __init__(self, catalogue: Catalogue, kind: str) -> None:
        self.catalogue = catalogue
        self.kind = kind
        self.index = catalogue.words.of(kind)

    def matches(self, query: Query, scope: Scope, count: int) -> list[Match]:
        if query.example or self.index.is_empty:
            return []
        scripts = self.scripts_in(scope)
        wording = query.wording
        terms = (content_terms(wording) or _phrase_of(wording)[:1])[:_MAX_TERMS]
        misread = self.misread and len(terms) <= _MAX_MISREAD_TERMS
        weighed = self.index.weigh(terms, misread=misread)
        sources = [self._with_phrase(wording, weighed, scripts, misread)]
        if len(_phrase_of(wording)) > 1 and content_terms(wording):
            sources.append(self._mentioning(weighed, scripts, count))
        found = [rated for source in sources for rated in itertools.islice(self._places(source), count)]
        found.sort(key=lambda rated: -rated.log_odds)
        best = itertools.islice(self._places(found), count)
        return [match for rated in best for match in self._placed(rated)]

    def find(self, words: str, scope: Scope) -> Iterator[Match]:
        occurrences = self.index.saying(terms_of(words), self.scripts_in(scope), misread=self.misread)
        lines = (RatedLine(line, log_odds_of(PHRASE_CONFIDENCE * likeness)) for line, likeness in occurrences)
        for rated in self._places(lines):
            yield from self._placed(rated)

    def has(self, words: str, query: Query, scope: Scope, asset: int, span: Span) -> bool:
        """A misread word is too unsure a reason to leave a hit out."""
        start, end = span
        scripts = self.index.scripts_of(asset)
        occurrences = self.index.saying(terms_of(words), scripts) if len(scripts) else ()
        return any(line.start <= end and start <= line.end for line, _ in occurrences)

    def whole_query_gain(self, phrase: list[str]) -> float:
        """The log odds that a line gains by having all of a plain query, in order."""
        return _PER_TERM_IN_ORDER * (min(len(phrase), _MAX_TERMS_IN_ORDER) - 1)

    def scripts_in(self, scope: Scope) -> Integers | None:
        def allowed() -> Integers:
            scripts, assets = self.index.scripts()
            return scripts[scope.allows(assets)]

        return None if scope.assets is None else scope.remember((self, "scripts"), allowed)

    def _with_phrase(
        self, wording: str, weighed: list[WeighedTerm], scripts: Integers | None, misread: bool
    ) -> Iterator[RatedLine]:
        """The lines that have a plain query as it was typed."""
        phrase = _phrase_of(wording)
        weight = sum(term.weight for term in weighed)
        gain = self.whole_query_gain(phrase)
        for line, likeness in self.index.saying(phrase, scripts, misread=misread, quick=True):
            yield RatedLine(line, _log_odds(weight, 1.0, likeness, gain * likeness**2))

    def _mentioning(self, weighed: list[WeighedTerm], scripts: Integers | None, count: int) -> Iterator[RatedLine]:
        for mention in self.index.mentioning(weighed, scripts, _MIN_SHARE, count):
            yield RatedLine(mention.line, _log_odds(mention.weight, mention.share, mention.likeness))

    def _places(self, lines: Iterable[RatedLine]) -> Iterator[RatedLine]:
        """One for each place, of lines that come the best first and else in order of time."""
        spans: dict[int, list[Span]] = collections.defaultdict(list)  # by script
        for rated in _runs(lines, self.max_pause):
            script, start, end, _ = rated.line
            if not any(_is_near((start, end), span, self.max_pause) for span in spans[script][-_MAX_COMPARED:]):
                spans[script].append((start, end))
                yield rated

    def _placed(self, rated: RatedLine) -> list[Match]:
        """None, if the line's file has just left the library."""
        script, start, end, text = rated.line
        owner = self.index.owner(script)
        if owner is None:
            return []
        span = (start, end)
        return [
            Match(owner.asset, self.kind, rated.log_odds, span, text=text, location=owner.location, snaps=self.snaps)
        ]


def _phrase_of(wording: str) -> list[str]:
    return list(itertools.dropwhile(_ARTICLES.__contains__, terms_of(wording)))


def _runs(lines: Iterable[RatedLine], max_pause: float | None) -> Iterator[RatedLine]:
    """Equally good lines that follow each other closely, as one with the first's text."""
    run = None
    for rated in lines:
        line = rated.line
        is_alike = run and run.line.script == line.script and run.log_odds == rated.log_odds
        if run and is_alike and _is_near((run.line.start, run.line.end), (line.start, line.end), max_pause):
            longer = run.line._replace(start=min(run.line.start, line.start), end=max(run.line.end, line.end))
            run = RatedLine(longer, run.log_odds)
            continue
        if run:
            yield run
        run = rated
    if run:
        yield run


def _is_near(one: Span, other: Span, max_pause: float | None) -> bool:
    if max_pause is None:
        return one == other
    return max(one[0], other[0]) - min(one[1], other[1]) <= max_pause


def _log_odds(weight: float, share: float, likeness: float, gain: float = 0.0) -> float:
    """Levels off towards `_MAX_LOG_ODDS`, so that the better of two long matches still comes first."""
    total = _BASE + _PER_WEIGHT * weight + _PER_MISSING_SHARE * (1 - share) + _PER_UNLIKENESS * (1 - likeness)
    return _MAX_LOG_ODDS * math.tanh((total + gain) / _MAX_LOG_ODDS)
