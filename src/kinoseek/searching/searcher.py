"""The one line that the command, the page and `eval` all take, from parsed queries to hits."""

import functools
import math
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import wait
from dataclasses import dataclass

from kinoseek.core.errors import NothingIndexedError
from kinoseek.core.patience import in_background
from kinoseek.library.assets import Filter
from kinoseek.library.catalogue import Catalogue
from kinoseek.models.encoder import Encoder
from kinoseek.searching.hits import Hit, Hits
from kinoseek.searching.listing import Listing
from kinoseek.searching.moments import Moment
from kinoseek.searching.retrieving import Retrieval
from kinoseek.searching.scope import Restriction, Selection, select
from kinoseek.signals import all_signals
from kinoseek.signals.retrieval import NO_CUTS, Cuts, Match, Query, Scope

MAX_HITS = 100_000
_SPARE_MOMENTS = 3  # beyond those asked for, among which a hit's transcode may be
_FIRST_OF_ALL = 100
_CONTEXTS_KEPT = 4
_CERTAIN = 30.0  # log odds


@dataclass(frozen=True)
class _Context:
    """A restriction, worked out for the library as it is now."""

    selection: Selection
    scope: Scope


class Searcher:
    """Searches one open library. Threads may share it."""

    def __init__(self, catalogue: Catalogue, encoder: Encoder) -> None:
        self._catalogue = catalogue
        self._encoder = encoder
        retrievers = {signal.name: signal.retriever(catalogue, encoder) for signal in all_signals()}
        self._retrievers = {name: retriever for name, retriever in retrievers.items() if retriever}
        self._contexts: dict[Restriction, _Context] = {}  # the latest last
        self._generation: object = None
        self._lock = threading.Lock()

    def close(self) -> None:
        """Let go of the index's files now, rather than when the garbage collector comes by."""
        self._contexts = {}
        self._retrievers = {}

    def warm_up(self) -> None:
        scope = self._context(Restriction()).scope
        for retriever in self._retrievers.values():
            retriever.warm_up(scope)

    def search(self, queries: Sequence[Query], restriction: Restriction, top: int | None) -> Hits:
        """The best `top` hits of each query in turn; with None, all that are not weak."""
        context = self._context(restriction)
        hits: list[Hit] = []
        for number, query in enumerate(queries):
            retrieval = Retrieval(query, self._retrievers, context.scope)
            if number == 0:
                self._begin(queries, context.scope, functools.partial(retrieval.ask_ahead, count=_first_count(top)))
            hits += self._hits(query, retrieval, context, top)
        return Hits(hits, self._catalogue.folder, self._gaps(queries, hits, context.scope))

    def list_files(self, restriction: Restriction, top: int | None) -> Hits:
        """Each file that a restriction lets through, in the order of their paths."""
        selection = self._context(restriction).selection
        listing = Listing(self._catalogue, selection, Query("", one_per_asset=True), self._encoder.spec.dim)
        for asset in dict.fromkeys(self._catalogue.locations.asset_ids_by_path().tolist()):
            if len(listing) >= (top or math.inf):
                break
            if selection.has_asset(asset):
                listing.add_file(Moment(asset, None, {"": Match(asset, "", _CERTAIN)}))
        return Hits(listing.hits(), self._catalogue.folder)

    def cuts(self, asset: int) -> Cuts:
        found = (retriever.cuts(asset) for retriever in self._retrievers.values())
        return next((cuts for cuts in found if len(cuts)), NO_CUTS)

    def _hits(self, query: Query, retrieval: Retrieval, context: _Context, top: int | None) -> list[Hit]:
        wanted = min(top or MAX_HITS, MAX_HITS)
        count = _first_count(top)
        while True:
            ranking = retrieval.rank(count)
            listing = Listing(self._catalogue, context.selection, query, self._encoder.spec.dim)
            is_done = ranking.is_complete or count > 4 * MAX_HITS
            spare = _SPARE_MOMENTS
            for moment in ranking.moments:
                is_full = len(listing) == wanted or (top is None and moment.log_odds < 0)
                is_done = is_done or is_full
                spare -= is_full
                if spare < 0:
                    break
                if not retrieval.is_excluded(moment) and not listing.join(moment) and not is_full:
                    listing.add(moment)
            if is_done or len(listing) == wanted:
                return list(listing.hits())
            count *= 4  # copies and excluded moments took up the places

    def _begin(self, queries: Sequence[Query], scope: Scope, ask: Callable[[str], object]) -> None:
        """Prepare each retriever and `ask` it, by its name. The others work while the first waits for its model."""
        first, *others = self._retrievers

        def begin_others() -> None:
            for name in others:
                self._retrievers[name].prepare(queries, scope)
                ask(name)

        # To tell whether it is stale, a retriever opens its index. In a large library that takes as long as a model.
        opening = scope.remember(self, lambda: in_background(lambda: self._retrievers[first].is_stale(scope)))
        beginning = in_background(begin_others)
        try:
            self._retrievers[first].prepare(queries, scope)
            wait([opening])  # if it failed, so will the search itself
            ask(first)
        except Exception:
            wait([opening])  # the library may be closed next, so only an interrupt leaves these two behind
            wait([beginning])
            raise
        beginning.result()

    def _gaps(self, queries: Sequence[Query], hits: Sequence[Hit], scope: Scope) -> list[str]:
        """Of the signals that a query names; or of all, if it has quotes or found nothing."""
        asked = {phrase.signal for query in queries for phrase in query.required}
        has_words = any(query.description for query in queries)
        if None in asked or (has_words and not asked and all(hit.weak for hit in hits)):
            asked = set(self._retrievers)
        retrievers = (retriever for name, retriever in self._retrievers.items() if name in asked)
        gaps = (scope.remember((own, "gap"), functools.partial(own.gap, scope)) for own in retrievers)
        return [gap for gap in gaps if gap]

    def _context(self, restriction: Restriction) -> _Context:
        with self._lock:
            generation = self._catalogue.database.generation
            if generation != self._generation:
                # Another process may have begun an empty library with another model.
                self._catalogue.settings.check_model(self._encoder.ref)
                self._contexts = {}
                self._generation = generation
            context = self._contexts.pop(restriction, None)
            if context is None or any(own.is_stale(context.scope) for own in self._retrievers.values()):
                selection = select(self._catalogue, restriction)
                context = _Context(selection, Scope(selection.assets, self.cuts))
            self._contexts = dict(list(self._contexts.items())[1 - _CONTEXTS_KEPT :]) | {restriction: context}
        assets = context.selection.assets
        if restriction.filter == Filter() and assets is not None and not len(assets):
            raise NothingIndexedError(f"Nothing searchable is indexed in {restriction}. See `kinoseek status`.")
        return context


def _first_count(top: int | None) -> int:
    """How many moments to ask for at first."""
    return min(top, MAX_HITS) + _SPARE_MOMENTS if top else _FIRST_OF_ALL
