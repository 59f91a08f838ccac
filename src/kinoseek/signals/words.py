"""The retriever of any signal whose tracks are timed lines of words."""

from collections.abc import Iterator

from kinoseek.core.types import Integers, Span
from kinoseek.library.catalogue import Catalogue
from kinoseek.library.terms import terms_of
from kinoseek.library.words import FoundLine, Mention
from kinoseek.signals.retrieval import Match, Query, Retriever, Scope, log_odds_of

PHRASE_CONFIDENCE = 0.95
_MIN_SHARE = 0.7
_CONFIDENCE_BY_TERMS = (0.55, 0.8, 0.9, 0.95, 0.98)  # of a line that has all of a query's one, two... terms


class WordRetriever(Retriever):
    """Finds the lines of one kind in the word index. `kind` is also that of its evidence."""

    snaps = False

    def __init__(self, catalogue: Catalogue, kind: str) -> None:
        self.catalogue = catalogue
        self.kind = kind
        self.index = catalogue.words.of(kind)

    def matches(self, query: Query, scope: Scope, count: int) -> list[Match]:
        if query.example or self.index.is_empty:
            return []
        mentions = self.index.mentioning(query.wording, self.scripts_in(scope), _MIN_SHARE, count)
        return [match for mention in mentions for match in self._placed(mention.line, self.confidence(mention))]

    def find(self, words: str, scope: Scope) -> Iterator[Match]:
        for line in self.index.saying(terms_of(words), self.scripts_in(scope)):
            yield from self._placed(line, PHRASE_CONFIDENCE)

    def has(self, words: str, query: Query, scope: Scope, asset: int, span: Span) -> bool:
        start, end = span
        during = [line for line in self.index.lines_of(asset) if line.start <= end and start <= line.end]
        heard = " ".join(terms_of(" ".join(line.text for line in during)))
        return f" {' '.join(terms_of(words))} " in f" {heard} "

    def confidence(self, mention: Mention) -> float:
        return _CONFIDENCE_BY_TERMS[min(mention.terms, len(_CONFIDENCE_BY_TERMS)) - 1] * mention.share**2

    def scripts_in(self, scope: Scope) -> Integers | None:
        def allowed() -> Integers:
            scripts, assets = self.index.scripts()
            return scripts[scope.allows(assets)]

        return None if scope.assets is None else scope.remember((self, "scripts"), allowed)

    def _placed(self, line: FoundLine, confidence: float) -> list[Match]:
        """None, if the line's file has just left the library."""
        owner = self.index.owner(line.script)
        if owner is None:
            return []
        span = (line.start, line.end)
        odds = log_odds_of(confidence)
        return [Match(owner.asset, self.kind, odds, span, text=line.text, location=owner.location, snaps=self.snaps)]
