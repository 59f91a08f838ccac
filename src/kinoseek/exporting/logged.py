"""Take an export's hits from a project, and give any hits what the library's log says of them."""

import contextlib
import dataclasses
import logging
import os
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from kinoseek.core.errors import LibraryError, UsageError
from kinoseek.core.types import PathLike
from kinoseek.exporting.hits import CheckedHit, HitMarker, plain

if TYPE_CHECKING:
    from kinoseek.api.library import Library

log = logging.getLogger(__name__)


def selects_of(project: int | str, library: "Library | PathLike | None") -> Sequence[object]:
    with _opened(library) as opened:
        selects = opened.projects.selects(project)
    if not selects:
        raise UsageError(f"The project {project} has no selects.")
    return selects


def with_log(hits: list[CheckedHit], library: "Library | PathLike | None") -> list[CheckedHit]:
    """What a hit says itself comes first. A library that cannot be read costs only what it would have added."""
    try:
        with _opened(library) as opened:
            each_logged = opened.log.about(hits)
    except LibraryError as error:
        log.warning("Exporting without tags and notes. %s", error)
        return hits
    merged = []
    for hit, logged in zip(hits, each_logged, strict=True):
        notes = dict.fromkeys(filter(None, [hit.note, *map(plain, logged.notes)]))
        markers = [HitMarker(start, end, plain(text)) for start, end, text in logged.markers]
        with_all = dataclasses.replace(
            hit,
            note="; ".join(notes),
            tags=tuple(dict.fromkeys([*hit.tags, *map(plain, logged.tags)])),
            rating=logged.rating if hit.rating is None else hit.rating,
            markers=tuple(dict.fromkeys([*hit.markers, *markers])),
        )
        merged.append(with_all)
    return merged


@contextlib.contextmanager
def _opened(library: "Library | PathLike | None") -> Iterator["Library"]:
    from kinoseek.api.library import Library

    if library is None or isinstance(library, str | os.PathLike):
        with Library(library) as opened:
            yield opened
    else:
        yield library
