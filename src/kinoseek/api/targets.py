"""Turn hits, or paths, into spans of the library's assets."""

import numbers
import os
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from kinoseek.core.errors import UsageError
from kinoseek.core.fields import field_of, file_name_of
from kinoseek.core.remote import as_path
from kinoseek.core.types import Span
from kinoseek.library.assets import asset_id_of
from kinoseek.library.catalogue import Catalogue
from kinoseek.library.locations import Location
from kinoseek.library.mounts import Mounts
from kinoseek.library.work.exchange import PortableSelect
from kinoseek.library.work.file import WorkFile
from kinoseek.library.work.following import Follower
from kinoseek.library.work.references import Reference
from kinoseek.library.work.spans import covers
from kinoseek.library.work.texts import checked_note

_MAX_SECONDS = 1e9
_MAX_CAUSES_SHOWN = 5

# One hit or many. A hit is a path, or an object or mapping with `asset` or `path`, and perhaps `start` and `end`.
GivenHits = Iterable[object] | object


class Targets(NamedTuple):
    """What some hits stand for, and a line for each that stands for nothing."""

    selects: list[PortableSelect]
    problems: tuple[str, ...]


def targets_of(catalogue: Catalogue, work: WorkFile, hits: GivenHits) -> Targets:
    """A folder stands for each file under it. If no hit is any good, that is an error."""
    finder = _TargetFinder(catalogue, work)
    selects = []
    problems = []
    for number, hit in enumerate(_as_list(hits), 1):
        try:
            selects += finder.selects_of(hit)
        except UsageError as error:
            problems.append(f"Hit {number}: {error}")
    if problems and not selects:
        raise UsageError("\n".join(problems[:_MAX_CAUSES_SHOWN]))
    return Targets(selects, tuple(problems))


def assets_of(catalogue: Catalogue, work: WorkFile, hits: Iterable[object]) -> list[int | None]:
    """The asset that each hit names, or that lies at its path; None if there is none."""
    finder = _TargetFinder(catalogue, work)
    assets: list[int | None] = []
    for hit in hits:
        try:
            assets.append(finder.references_of(hit)[0].asset)
        except UsageError:
            assets.append(None)
    return assets


def _as_list(hits: GivenHits) -> list[object]:
    if isinstance(hits, Iterable) and not isinstance(hits, str | bytes | Mapping):
        return list(hits)
    return [hits]


def span_of(select: PortableSelect) -> Span | None:
    """None if it is all of its file."""
    span = (select.start, select.end)
    return None if covers(span, (0.0, select.reference.duration)) else span


def checked_span(start: object, end: object, reference: Reference) -> Span:
    """An end past the file's is cut to it."""
    first = _seconds(start, "start")
    last = _seconds(end, "end")
    if last < first:
        raise UsageError(f"The end, {last:g} s, is before the start, {first:g} s.")
    if reference.kind == "photo":
        return 0.0, 0.0
    if first > reference.duration:
        raise UsageError(f"The start, {first:g} s, is past the end of {reference.path}, {reference.duration:g} s.")
    return first, last if covers((0.0, reference.duration), (first, last)) else reference.duration


class _TargetFinder:
    def __init__(self, catalogue: Catalogue, work: WorkFile) -> None:
        self._work = work
        self._catalogue = catalogue
        self._mounts = Mounts(catalogue)
        self._follower = Follower(catalogue)
        self._references: dict[tuple[str, str | None], list[Reference]] = {}

    def selects_of(self, hit: object) -> list[PortableSelect]:
        if isinstance(hit, str | os.PathLike):
            hit = {"path": hit}
        return [_select_of(hit, reference) for reference in self.references_of(hit)]

    def references_of(self, hit: object) -> list[Reference]:
        key = (str(field_of(hit, "asset") or ""), _checked_path(field_of(hit, "path")))
        if key not in self._references:
            self._references[key] = self._find(*key)
        return self._references[key]

    def _find(self, asset_name: str, path: str | None) -> list[Reference]:
        if not asset_name and not path:
            raise UsageError("It needs a path or an asset, as `kinoseek search --json` gives.")
        locations = self._catalogue.locations.of_asset(asset_id_of(asset_name)) if asset_name else []
        if len(locations) > 1 and path:
            named = self._follower.locations_at(path)
            locations.sort(key=lambda location: location not in named)
        if asset_name and not locations:  # as in a select whose footage is missing
            with self._work.reading() as tables:
                row = tables.references.find(asset_id_of(asset_name))
                remembered = tables.references.get(row) if row else None
            if remembered:
                return [self._follower.updated(remembered)]
            if path and self._under(path):
                raise UsageError(f"{path} has changed since the hit was found. Search again, or leave out its asset.")
        if path and not asset_name:
            locations = self._under(path)
        references: dict[int, Reference] = {}
        for location in locations:
            asset = self._catalogue.assets.get(location.asset) if location.asset else None
            if asset and asset.id not in references:
                references[asset.id] = self._follower.reference_to(asset, location)
        if not references:
            raise UsageError(f"The library has no footage at {path or asset_name}. Add it with `kinoseek index`.")
        return list(references.values())

    def _under(self, path: str) -> list[Location]:
        """Of cards that have been mounted at one place, a file's path means the one that is there."""
        locations = self._mounts.locations_under(as_path(path))
        if len(locations) > 1 and self._follower.locations_at(os.path.abspath(as_path(path))):
            return [min(self._mounts.places(locations), key=lambda place: not place.is_present).location]
        return locations


def _select_of(hit: object, reference: Reference) -> PortableSelect:
    start = field_of(hit, "start")
    end = field_of(hit, "end")
    start, end = checked_span(0.0 if start is None else start, _MAX_SECONDS if end is None else end, reference)
    time = field_of(hit, "time")
    time = (start + end) / 2 if time is None else _seconds(time, "time")
    query = checked_note(field_of(hit, "query") or "")
    return PortableSelect(reference, start, end, time, query, checked_note(field_of(hit, "note") or ""))


def _seconds(value: object, name: str) -> float:
    if isinstance(value, numbers.Real) and not isinstance(value, bool) and 0 <= value <= _MAX_SECONDS:  # type: ignore[operator]
        return float(value)
    raise UsageError(f"The {name} must be a number of seconds, 0 or more, not {value!r}.")


def _checked_path(path: object) -> str | None:
    name = file_name_of(path)
    if name is None and path is not None:
        raise UsageError(f"{path!r} is not a path.")
    return name
