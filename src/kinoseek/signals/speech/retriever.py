"""Find what is said, by its words and by its meaning."""

from collections.abc import Sequence

import numpy as np

from kinoseek.core.types import Span
from kinoseek.library.catalogue import Catalogue
from kinoseek.signals.retrieval import Match, Query, Scope
from kinoseek.signals.speech.meaning.embedding import assets_to_embed
from kinoseek.signals.speech.meaning.retriever import MeaningRetriever, intersect
from kinoseek.signals.speech.tracks import NAME, TRANSCRIPT
from kinoseek.signals.words import WordRetriever


class SpeechRetriever(WordRetriever):
    def __init__(self, catalogue: Catalogue) -> None:
        super().__init__(catalogue, NAME)
        self._meaning = MeaningRetriever(catalogue)

    def warm_up(self, scope: Scope) -> None:
        super().warm_up(scope)
        self._meaning.warm_up(scope)

    def prepare(self, queries: Sequence[Query], scope: Scope) -> None:
        super().prepare(queries, scope)
        self._meaning.prepare(queries, scope)

    def is_stale(self, scope: Scope) -> bool:
        return self._meaning.is_stale(scope)

    def matches(self, query: Query, scope: Scope, count: int) -> list[Match]:
        """Where a line has the very words, these mark the span better than a passage does."""
        by_words = super().matches(query, scope, count)
        sure_spans: dict[int, list[Span]] = {}
        for match in by_words:
            if match.span and match.log_odds > 0:
                sure_spans.setdefault(match.asset, []).append(match.span)
        by_meaning = [
            match
            for match in self._meaning.matches(query, scope, count)
            if not any(intersect(match.span, span) for span in sure_spans.get(match.asset, ()))
        ]
        return sorted(by_words + by_meaning, key=lambda match: -match.log_odds)[:count]

    def gap(self, scope: Scope) -> str | None:
        assets = self.catalogue.assets.ids("video", "sound")
        heard = np.concatenate([self.index.scripts()[1], self.catalogue.tracks.assets_with(TRANSCRIPT)])
        unheard = np.count_nonzero(scope.allows(assets) & ~np.isin(assets, heard))
        unembedded = np.count_nonzero(scope.allows(assets_to_embed(self.catalogue)))
        notes = []
        if unheard:
            notes.append(f"{unheard} of the files have no transcript; `kinoseek index --speech` adds it.")
        if unembedded:
            notes.append(f"The lines of {unembedded} files are found only by their words until the next `index`.")
        return " ".join(notes) or None
