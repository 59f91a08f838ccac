"""Searches that the log narrows to tagged or rated spans, and the filters that leave a search empty."""

import dataclasses
from collections.abc import Callable, Iterator, Sequence

from kinoseek.core.errors import UsageError
from kinoseek.core.types import Span
from kinoseek.library.assets import Filter, asset_id_of
from kinoseek.library.catalogue import Catalogue
from kinoseek.library.work.file import WorkFile
from kinoseek.library.work.spans import logged_spans, shared, touches
from kinoseek.searching.hits import Evidence, Hit, Hits
from kinoseek.searching.scope import Restriction, select
from kinoseek.searching.searcher import MAX_HITS, Searcher
from kinoseek.signals.facts.track import facts_of
from kinoseek.signals.notes.signal import EVIDENCE_KIND
from kinoseek.signals.retrieval import Query

PLACES = "within"  # stands among the fields of a filter for the folders that were named
_MAX_WEAK_HITS = 600  # that are looked through for some on the logged spans

LoggedSpans = dict[int, list[Span | None]]


class Narrowing:
    """Puts queries to a searcher under all of a restriction, the log's part included."""

    def __init__(self, searcher: Searcher, catalogue: Catalogue, work: WorkFile) -> None:
        self._searcher = searcher
        self._catalogue = catalogue
        self._work = work

    def search(self, queries: Sequence[Query], restriction: Restriction, top: int | None) -> Hits:
        """Without queries, it lists the files, or the logged spans. If nothing is found, the notes say why."""
        hits = self._hits(queries, restriction, top)
        if hits:
            return hits

        def has_any(wider: Restriction) -> bool:
            if not has_any_file(self._catalogue, self._work, wider):
                return False
            try:
                best = self._hits(queries, wider, 1)
            except UsageError:  # a phrase that is in too many places
                return True
            return any(top or not hit.weak for hit in best)

        names = culprits(restriction, lambda wider: has_any_file(self._catalogue, self._work, wider))
        hits.notes[:0] = blame(restriction, names or culprits(restriction, has_any))
        return hits

    def _hits(self, queries: Sequence[Query], restriction: Restriction, top: int | None) -> Hits:
        spans = logged_spans(self._work, restriction.filter)
        if spans is None:
            if queries:
                return self._searcher.search(queries, restriction, top)
            return self._searcher.list_files(restriction, top)
        restriction = dataclasses.replace(restriction, assets=frozenset(spans))
        if not queries:
            files = self._searcher.list_files(restriction, top)
            return Hits(_ranked(list(self._listed(files, spans, restriction.filter))[:top]), self._catalogue.folder)
        found = [self._on_spans(query, restriction, spans, top) for query in queries]
        notes = dict.fromkeys(note for hits in found for note in hits.notes)
        return Hits((hit for hits in found for hit in hits), self._catalogue.folder, notes)

    def _listed(self, files: Hits, spans: LoggedSpans, only: Filter) -> Iterator[Hit]:
        reason = only.tag or f"rated {only.min_rating} or more"
        for file in files:
            for span in spans[asset_id_of(file.asset)]:
                hit = self._cut(file, span)
                yield dataclasses.replace(hit, evidence=(Evidence(EVIDENCE_KIND, hit.start, reason),))

    def _on_spans(self, query: Query, restriction: Restriction, spans: LoggedSpans, top: int | None) -> Hits:
        """The logged files' moments are ranked as ever, and those off the logged spans are then dropped."""
        is_by_file = query.one_per_asset
        if any(None not in own for own in spans.values()):
            query = dataclasses.replace(query, one_per_asset=False)  # a file's best moment may be off its spans
        count = top
        while True:
            ranked = self._searcher.search([query], restriction, count)
            kept = list(self._kept(ranked, spans, is_by_file))
            if count is None or top is None or len(kept) >= top or len(ranked) < count or count >= MAX_HITS:
                break
            if ranked[-1].weak and count >= _MAX_WEAK_HITS:
                break
            count *= 4
        return Hits(_ranked(kept[:top]), notes=ranked.notes)

    def _kept(self, hits: Hits, spans: LoggedSpans, is_by_file: bool) -> Iterator[Hit]:
        seen: set[object] = set()
        for hit in hits:
            own = spans[asset_id_of(hit.asset)]
            for span in [None] if None in own else own:
                if not touches(span, (hit.start, hit.end)):
                    continue
                cut = self._cut(hit, span)
                place = hit.asset if is_by_file else (hit.asset, cut.start, cut.end)
                if place not in seen:
                    seen.add(place)
                    yield cut

    def _cut(self, hit: Hit, span: Span | None) -> Hit:
        """The part of a hit that lies on a span."""
        if span is None:
            return hit
        start, end = shared(span, (hit.start, hit.end)) or span
        asset = self._catalogue.assets.get(asset_id_of(hit.asset))
        timecode = facts_of(self._catalogue, asset).timecode_at(start) if asset else None
        time = hit.time if start <= hit.time <= end else (start + end) / 2
        return dataclasses.replace(hit, start=start, end=end, time=time, timecode=timecode)


def has_any_file(catalogue: Catalogue, work: WorkFile, restriction: Restriction) -> bool:
    spans = logged_spans(work, restriction.filter)
    if spans is not None:
        restriction = dataclasses.replace(restriction, assets=frozenset(spans))
    assets = select(catalogue, restriction).assets
    if assets is None:
        return catalogue.locations.has_any_asset
    return any(catalogue.locations.of_asset(asset) for asset in assets.tolist())


def culprits(restriction: Restriction, has_any: Callable[[Restriction], bool]) -> list[str]:
    """The fewest filters that together leave nothing. None are named if the rest is not empty, or would be anyway."""
    names = list(_given(restriction))
    if not names or has_any(restriction) or not has_any(Restriction()):
        return []
    for name in list(names):
        others = [other for other in names if other != name]
        if others and not has_any(_with_only(restriction, others)):
            names = others
    return names


def blame(restriction: Restriction, names: Sequence[str]) -> list[str]:
    """A sentence that names the culprits, if there are any."""
    given = _given(restriction)
    named = [f"{'folder' if name == PLACES else name.replace('_', '-')} ({given[name]})" for name in names]
    if len(named) > 1:
        return [f"Nothing passes these filters together: {', '.join(named)}."]
    return [f"Nothing passes the filter {name}." for name in named]


def _given(restriction: Restriction) -> dict[str, object]:
    given = {name: value for name, value in vars(restriction.filter).items() if value is not None}
    return given | {PLACES: str(restriction)} if restriction.places else given


def _with_only(restriction: Restriction, names: Sequence[str]) -> Restriction:
    fields = {name: getattr(restriction.filter, name) for name in names if name != PLACES}
    return Restriction(restriction.places if PLACES in names else (), Filter(**fields))


def _ranked(hits: Sequence[Hit]) -> list[Hit]:
    return [dataclasses.replace(hit, rank=rank) for rank, hit in enumerate(hits, 1)]
