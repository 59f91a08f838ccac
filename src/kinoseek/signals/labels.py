"""The retriever of any signal that gives a whole file one line of words, such as its name."""

import math
from collections.abc import Iterator

import numpy as np

from kinoseek.core.types import Integers, Span
from kinoseek.library.terms import content_terms, terms_of
from kinoseek.signals.retrieval import Match, Query, Scope, log_odds_of
from kinoseek.signals.words import PHRASE_CONFIDENCE, WordRetriever

EVIDENCE_KIND = "name"
_MAX_TERMS = 16
_PLAIN_WORD_CONFIDENCE = 0.7  # a clear sight of a cat beats a file that is merely named "cat"
_CONFIDENCE = 0.93  # of several terms, or of a code such as "B007"
_MAX_LIFT = 1.5  # log odds, for a label that has half of the query, as "Lisbon" has of "a tram in Lisbon"
_MIN_SHARE = 0.25
_TELLING_SHARE = 0.5  # a term that more of the labels have than this tells none of them apart


class LabelRetriever(WordRetriever):
    """A label that has all of a query's terms is a match. One that has some lifts what other signals find."""

    def matches(self, query: Query, scope: Scope, count: int) -> list[Match]:
        terms = content_terms(query.wording)[:_MAX_TERMS]
        if query.example or not terms:
            return []
        each_term = [self.index.scripts_with([term], self.scripts_in(scope)) for term in terms]
        if not any(len(scripts) for scripts in each_term):
            return []
        scripts, term_counts = np.unique(np.concatenate(each_term), return_counts=True)
        complete = scripts[term_counts == len(terms)]
        in_order = np.isin(complete, self.index.scripts_with(terms_of(query.wording)[:_MAX_TERMS]))
        is_plain_word = len(terms) == 1 and terms[0].isalpha()
        odds = log_odds_of(_PLAIN_WORD_CONFIDENCE if is_plain_word else _CONFIDENCE)
        best = np.argsort(~in_order, kind="stable")[:count]
        found = [match for at in best for match in self._labelled(int(complete[at]), odds + in_order[at] - 1 / 2)]
        for script, share in self._partial(each_term, complete, scope)[: count - len(found)]:
            found += self._labelled(script, -math.inf, _MAX_LIFT * min(1.0, 2 * share))
        return found

    def find(self, words: str, scope: Scope) -> Iterator[Match]:
        for script in self.index.scripts_with(terms_of(words), self.scripts_in(scope)).tolist():
            yield from self._labelled(script, log_odds_of(PHRASE_CONFIDENCE))

    def has(self, words: str, query: Query, scope: Scope, asset: int, span: Span) -> bool:
        return super().has(words, query, scope, asset, (0.0, 0.0))

    def _partial(self, each_term: list[Integers], complete: Integers, scope: Scope) -> list[tuple[int, float]]:
        """The scripts that have some telling terms, with their share of the query, the best first."""
        allowed = self.scripts_in(scope)
        total = scope.remember((self, "count"), self.index.count_scripts) if allowed is None else len(allowed)
        telling = [scripts for scripts in each_term if len(scripts) <= _TELLING_SHARE * total]
        scripts, term_counts = np.unique(np.concatenate([complete[:0], *telling]), return_counts=True)
        shares = term_counts / len(each_term)
        wanted = np.flatnonzero((shares >= _MIN_SHARE) & ~np.isin(scripts, complete))
        wanted = wanted[np.argsort(-shares[wanted], kind="stable")]
        return list(zip(scripts[wanted].tolist(), shares[wanted].tolist(), strict=True))

    def _labelled(self, script: int, log_odds: float, lift: float = 0.0) -> list[Match]:
        owner = self.index.owner(script)
        line = self.index.first_line(script)
        if owner is None or line is None:  # its file has just left the library
            return []
        return [Match(owner.asset, EVIDENCE_KIND, float(log_odds), text=line.text, location=owner.location, lift=lift)]
