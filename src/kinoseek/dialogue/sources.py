"""Choose the moments in which a question's answer may lie."""

import dataclasses
import math
from collections.abc import Sequence

import numpy as np

from kinoseek.api.library import Library
from kinoseek.api.narrowing import Narrowing
from kinoseek.core.types import Span
from kinoseek.dialogue.questions import Question, When
from kinoseek.library.assets import asset_id_of
from kinoseek.library.work.spans import logged_spans, touches
from kinoseek.searching.hits import Hit, Hits
from kinoseek.searching.query import parse
from kinoseek.searching.scope import Restriction, select
from kinoseek.signals.facts.track import facts_of
from kinoseek.signals.retrieval import log_odds_of

CLIP_SECONDS = 15.0  # footage that is no longer than this is one source
_STEP_SECONDS = 8.0  # how much "the start", "the end" and "next" stand for
_MIN_CONFIDENCE = 0.02  # of a weak hit that is still worth a look
_MAX_CONFIDENCE = 0.999
_MAX_LOG_ODDS_BEHIND = 1.5  # a hit that is this much less likely than the best would only mislead the model


class SourceFinder:
    """Finds up to `count` sources for each question, in the part of a library that a restriction lets through."""

    def __init__(self, library: Library, restriction: Restriction, count: int) -> None:
        self._library = library
        self._restriction = restriction
        self._count = count
        self._narrowing = Narrowing(library.searcher, library.catalogue, library.work)

    def find(self, question: Question, last: Sequence[Hit] | None) -> Hits:
        """`last` are the sources of the answer before, if there was one. Weak hits come only if all are weak."""
        files = self._files()
        last = None if last is None else self._still_there(last)
        is_relative = question.when in ("before", "after")
        if last == [] and (question.refers_back or is_relative):
            return Hits()  # it refers to something that was not found
        anchor = last[0] if last else files[0] if len(files) == 1 else None
        if question.when is not None and anchor and anchor.duration:
            span = _span_at(question.when, anchor)
            if span and (last or not is_relative):
                return self._ranked([self._part_for(question, anchor, span)] if span[0] < span[1] else [])
        if last and (question.refers_back or not question.subject) and not question.is_about_all:
            more = self._sure_hits(question.subject, last) if question.subject else []
            return self._ranked([last[0], *more, *last[1:]])
        if len(files) == 1 and (question.refers_back or not question.subject):  # "she" is whoever is in it
            more = self._sure_hits(question.subject, files) if question.subject else []
            return self._ranked(_best(more) or self._parts_of(files[0]))
        if not question.subject:
            return self._ranked(files, files.notes)
        nearby = self._sure_hits(question.subject, last) if last else []
        found = self._search(question.subject, self._restriction)
        return self._ranked(_best(nearby) or _best(found), found.notes)

    def only_clip(self) -> Hits:
        """All the footage as one source, if it is one short file."""
        files = self._files()
        return files if len(files) == 1 and files[0].duration <= CLIP_SECONDS else Hits()

    def _files(self) -> Hits:
        """Files from all over the footage; two at least, if there are two."""
        catalogue = self._library.catalogue
        count = max(2, self._count)
        if logged_spans(self._library.work, self._restriction.filter) is not None:
            return self._narrowing.search([], self._restriction, count)
        assets = select(catalogue, self._restriction).assets
        assets = np.unique(catalogue.locations.asset_ids_by_path() if assets is None else assets)
        if len(assets) <= count:
            return self._narrowing.search([], self._restriction, count)
        chosen = assets[:: len(assets) // count][:count]
        return self._library.searcher.list_files(self._among(chosen.tolist()), count)

    def _still_there(self, hits: Sequence[Hit]) -> list[Hit]:
        """Those that have been neither forgotten nor filtered out since they were found."""
        among = self._among([asset_id_of(hit.asset) for hit in hits])
        selection = select(self._library.catalogue, among)
        assets = self._library.catalogue.assets
        return [hit for hit in hits if selection.has_asset(asset := asset_id_of(hit.asset)) and assets.get(asset)]

    def _sure_hits(self, subject: str, last: Sequence[Hit]) -> list[Hit]:
        """In the files that the conversation is about."""
        hits = self._search(subject, self._among([asset_id_of(hit.asset) for hit in last]))
        return [hit for hit in hits if not hit.weak and hit.asset in {own.asset for own in last}]

    def _search(self, subject: str, restriction: Restriction) -> Hits:
        return self._narrowing.search([parse(subject)], restriction, self._count)

    def _among(self, assets: Sequence[int]) -> Restriction:
        allowed = self._restriction.assets
        kept = frozenset(asset for asset in assets if allowed is None or asset in allowed)
        return dataclasses.replace(self._restriction, assets=kept)

    def _parts_of(self, file: Hit) -> list[Hit]:
        count = max(1, min(self._count, math.ceil((file.end - file.start) / CLIP_SECONDS)))
        edges = np.linspace(file.start, file.end, count + 1).tolist()
        return [self._part(file, (edges[number], edges[number + 1])) for number in range(count)]

    def _part_for(self, question: Question, file: Hit, span: Span) -> Hit:
        """The part that a question names. It is weak if the question's subject is found nowhere in the file."""
        part = self._part(file, span)
        if not question.subject or question.refers_back or self._sure_hits(question.subject, [file]):
            return part
        return dataclasses.replace(part, query=question.subject, weak=True, confidence=0.0)

    def _part(self, file: Hit, span: Span) -> Hit:
        catalogue = self._library.catalogue
        start, end = round(span[0], 3), round(span[1], 3)
        asset = catalogue.assets.get(asset_id_of(file.asset))
        timecode = facts_of(catalogue, asset).timecode_at(start) if asset else None
        time = round((start + end) / 2, 3)
        return dataclasses.replace(file, start=start, end=end, time=time, timecode=timecode, evidence=(), said=None)

    def _ranked(self, hits: Sequence[Hit], notes: Sequence[str] = ()) -> Hits:
        kept: list[Hit] = []
        for hit in hits:
            is_repeat = any(own.asset == hit.asset and touches(_span(own), _span(hit)) for own in kept)
            if len(kept) < self._count and not is_repeat:
                kept.append(dataclasses.replace(hit, rank=len(kept) + 1))
        return Hits(kept, self._library.folder, notes)


def _best(hits: Sequence[Hit]) -> list[Hit]:
    """The first hit, and those that are nearly as likely."""
    if not hits or hits[0].confidence < _MIN_CONFIDENCE:
        return []
    least = _log_odds(hits[0]) - _MAX_LOG_ODDS_BEHIND
    return [hit for hit in hits if hit.weak == hits[0].weak and _log_odds(hit) >= least]


def _log_odds(hit: Hit) -> float:
    return log_odds_of(min(hit.confidence, _MAX_CONFIDENCE))


def _span(hit: Hit) -> Span:
    return hit.start, hit.end


def _span_at(when: When, anchor: Hit) -> Span | None:
    """A part of the anchor's file. It is empty if it would lie outside that, and None if there is no telling."""
    if when in ("before", "after") and anchor.end - anchor.start >= anchor.duration:
        return None
    step = min(_STEP_SECONDS, anchor.duration / 3)
    match when:
        case "start":
            start = 0.0
        case "end":
            start = anchor.duration - step
        case "before":
            start = anchor.start - step
        case "after":
            start = anchor.end
        case _:
            start = when - step / 2
    return max(0.0, start), min(anchor.duration, start + step)
