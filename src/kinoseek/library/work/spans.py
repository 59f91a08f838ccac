"""Spans of an asset, where None stands for all of it, and those that a filter on the log lets through."""

import collections
from collections.abc import Iterable

from kinoseek.core.types import Span
from kinoseek.library.assets import Filter
from kinoseek.library.work.entries import SLACK_SECONDS, EntryRow
from kinoseek.library.work.file import WorkFile


def covers(outer: Span | None, inner: Span | None) -> bool:
    if outer is None or inner is None:
        return outer is None
    return outer[0] <= inner[0] + SLACK_SECONDS and inner[1] <= outer[1] + SLACK_SECONDS


def touches(one: Span | None, other: Span | None) -> bool:
    """Spans that merely meet do not."""
    if one is None or other is None or covers(one, other) or covers(other, one):
        return True
    return min(one[1], other[1]) - max(one[0], other[0]) > SLACK_SECONDS


def shared(one: Span | None, other: Span | None) -> Span | None:
    """Of two that touch."""
    if one is None or other is None:
        return one or other
    start = max(one[0], other[0])
    return start, max(start, min(one[1], other[1]))


def logged_spans(work: WorkFile, only: Filter) -> dict[int, list[Span | None]] | None:
    """By asset and in order: what has the tag and the rating that a filter asks for. None if it asks for neither."""
    if only.tag is None and only.min_rating is None:
        return None
    with work.reading() as tables:
        tagged = None if only.tag is None else _by_asset(tables.entries.with_tag(only.tag))
        rated = None if only.min_rating is None else _by_asset(tables.entries.with_min_rating(only.min_rating))
    if tagged is None or rated is None:
        found = tagged or rated or {}
    else:
        found = {
            asset: [shared(one, other) for one in tagged[asset] for other in rated[asset] if touches(one, other)]
            for asset in tagged.keys() & rated.keys()
        }
    return {asset: sorted(set(spans), key=lambda span: span or ()) for asset, spans in found.items() if spans}


def _by_asset(entries: Iterable[EntryRow]) -> dict[int, list[Span | None]]:
    spans = collections.defaultdict(list)
    for entry in entries:
        spans[entry.asset].append(entry.span)
    return spans
