"""What the log says of a span, in the form that an export takes."""

import math
from collections.abc import Sequence
from typing import NamedTuple, Protocol

from kinoseek.core.types import Span
from kinoseek.library.work.entries import EntryRow
from kinoseek.library.work.spans import covers, touches


class Spanning(Protocol):
    """A hit that has a span."""

    @property
    def start(self) -> float: ...

    @property
    def end(self) -> float: ...


class Logged(NamedTuple):
    """`notes` are those about all of the span. `markers` are what is about a part of it: a start, an end and a text."""

    tags: tuple[str, ...]
    rating: int | None
    notes: tuple[str, ...]
    markers: tuple[tuple[float, float, str], ...]


def logged_on(entries: Sequence[EntryRow], span: Span) -> Logged:
    """`entries` are those of one asset. The rating is that of the shortest span round this one, else the best in it."""
    touching = [entry for entry in entries if touches(entry.span, span)]
    covering = [entry for entry in touching if covers(entry.span, span)]
    closest_first = sorted(covering, key=lambda entry: (_length(entry.span), -entry.id))
    best = max((entry.rating for entry in touching if entry.rating), default=None)
    parts: dict[Span, list[str]] = {}
    for entry in touching:
        if entry.span and not covers(entry.span, span):
            parts.setdefault(entry.span, []).append(entry.text or f"Rating {entry.rating}")
    return Logged(
        tags=tuple(dict.fromkeys(entry.text for entry in touching if entry.kind == "tag")),
        rating=next((entry.rating for entry in closest_first if entry.rating), best),
        notes=tuple(dict.fromkeys(entry.text for entry in covering if entry.kind == "note")),
        markers=tuple((*part, "; ".join(parts[part])) for part in sorted(parts)),
    )


def _length(span: Span | None) -> float:
    return span[1] - span[0] if span else math.inf
