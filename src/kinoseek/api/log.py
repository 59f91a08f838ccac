"""A library's log: tags, notes and ratings on files and spans."""

import dataclasses
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from kinoseek.api.logged import Logged, Spanning, logged_on
from kinoseek.api.targets import GivenHits, assets_of, span_of, targets_of
from kinoseek.core.errors import UsageError
from kinoseek.core.types import Span
from kinoseek.library.assets import asset_name, check_rating
from kinoseek.library.work.changes import Change, check_version
from kinoseek.library.work.entries import EntryKind, EntryRow
from kinoseek.library.work.errors import NotFoundError
from kinoseek.library.work.file import WorkTables
from kinoseek.library.work.following import Follower, FootageState
from kinoseek.library.work.spans import touches
from kinoseek.library.work.texts import checked_name, checked_note, counted, name_key

if TYPE_CHECKING:
    from kinoseek.api.library import Library


@dataclass(frozen=True, slots=True)
class LogEntry:
    """One tag, note or rating. It serves as a hit."""

    id: int
    version: int
    asset: str
    path: Path
    start: float
    end: float
    whole: bool  # it is about the file, not about a span
    kind: EntryKind
    text: str
    rating: int | None
    state: FootageState


class Log:
    """A hit that spans its whole file, or is a path, stands for the file. Each change can be undone."""

    def __init__(self, library: "Library") -> None:
        self._library = library
        self._work = library.work

    def tag(self, hits: GivenHits, tags: str | Iterable[str]) -> Change:
        """Tags are compared without regard to case, and keep the spelling that they had first."""
        names = _checked_tags(tags)

        def put(tables: WorkTables, footage: int, span: Span | None, held: list[EntryRow]) -> None:
            keys = {name_key(entry.text) for entry in held}
            for key in [key for key in names if key not in keys]:
                tables.entries.add(footage, span, "tag", tables.entries.tag_spelling(names[key]))

        return self._put(hits, "tag", put, f"Tagged {{}} with {', '.join(names.values())}")

    def note(self, hits: GivenHits, text: str) -> Change:
        """Beside any notes that are there."""
        text = _checked_text(text)

        def put(tables: WorkTables, footage: int, span: Span | None, held: list[EntryRow]) -> None:
            if all(entry.text != text for entry in held):
                tables.entries.add(footage, span, "note", text)

        return self._put(hits, "note", put, "Put a note on {}")

    def rate(self, hits: GivenHits, rating: int | None) -> Change:
        """From 1 to 5, in place of the same span's rating. None or 0 takes ratings off."""
        if rating is None or rating == 0:
            return self._take_off(hits, "rating", lambda entry: True)
        check_rating(rating)

        def put(tables: WorkTables, footage: int, span: Span | None, held: list[EntryRow]) -> None:
            for entry in held:
                tables.entries.set_rating(entry.id, rating)
            if not held:
                tables.entries.add(footage, span, "rating", rating=rating)

        return self._put(hits, "rating", put, f"Rated {{}} {rating}")

    def untag(self, hits: GivenHits, tags: str | Iterable[str]) -> Change:
        """Off the spans that the hits touch. A file's own tag comes off only with the file."""
        names = _checked_tags(tags)
        return self._take_off(hits, "tag", lambda entry: name_key(entry.text) in names)

    def remove_notes(self, hits: GivenHits, text: str | None = None) -> Change:
        """As `untag` does: every note, or those with this text."""
        return self._take_off(hits, "note", lambda entry: text in (None, entry.text))

    def edit(self, entry: int, text: str, version: int | None = None) -> Change:
        """Reword a note or a tag. With the `version` that was seen, it refuses to overwrite a later edit."""
        with self._work.writing() as tables:
            old = tables.entries.find(entry)
            if old is None or old.kind == "rating":
                raise NotFoundError(f"There is no note or tag {entry}; it may have been removed.")
            check_version(version, old.version, f"This {old.kind}")
            tables.entries.set_text(old, checked_name(text, "A tag") if old.kind == "tag" else _checked_text(text))
            return tables.changes.record(f"Changed a {old.kind}")

    def remove(self, entries: int | Iterable[int]) -> Change:
        """By their ids. Those that are gone already are passed over."""
        ids = {entries} if isinstance(entries, int) else set(entries)
        with self._work.writing() as tables:
            rows = list(filter(None, map(tables.entries.find, sorted(ids))))
            tables.entries.remove(row.id for row in rows)
            return tables.changes.record(f"Removed {len(rows)} from the log")

    def entries(self, hits: GivenHits | None = None) -> list[LogEntry]:
        """All, or those that some hits touch; by path and time."""
        if not self._work.exists:
            return []
        catalogue = self._library.catalogue
        selects = None if hits is None else targets_of(catalogue, self._work, hits).selects
        with self._work.reading() as tables:
            rows = tables.entries.all() if selects is None else []
            for select in selects or ():
                own = tables.entries.near(select.reference.asset, span_of(select))
                rows += [row for row in own if touches(row.span, span_of(select))]
            references = {footage: tables.references.get(footage) for footage in {row.footage for row in rows}}
        whereabouts = Follower(catalogue).whereabouts(references)
        entries = []
        for row in dict.fromkeys(rows):
            place = whereabouts[row.footage]
            start, end = row.span or (0.0, references[row.footage].duration)
            entry = LogEntry(
                id=row.id,
                version=row.version,
                asset=asset_name(place.asset_id),
                path=place.path,
                start=start,
                end=end,
                whole=row.span is None,
                kind=row.kind,
                text=row.text,
                rating=row.rating,
                state=place.state,
            )
            entries.append(entry)
        return sorted(entries, key=lambda entry: (str(entry.path), entry.start, entry.id))

    def about(self, hits: Sequence[Spanning]) -> list[Logged]:
        """For each hit, the tags, rating, notes and markers that an export gives it."""
        has_log = self._work.exists and self._library.exists
        assets = assets_of(self._library.catalogue, self._work, hits) if has_log else [None] * len(hits)
        spans = [(hit.start, hit.end) for hit in hits]
        with self._work.reading() as tables:
            return [
                logged_on(tables.entries.near(asset, span) if asset else [], span)
                for asset, span in zip(assets, spans, strict=True)
            ]

    def tags(self) -> dict[str, int]:
        """Each tag, with the number of files and spans that have it."""
        with self._work.reading() as tables:
            return {tag: len(assets) for tag, assets in tables.entries.tagged_assets().items()}

    def _put(
        self,
        hits: GivenHits,
        kind: EntryKind,
        put: Callable[[WorkTables, int, Span | None, list[EntryRow]], None],
        summary: str,
    ) -> Change:
        """`put` is given each hit's footage and span, and the entries of this kind that the span has."""
        selects, problems = targets_of(self._library.existing_catalogue(), self._work, hits)
        with self._work.writing() as tables:
            for select in selects:
                span = span_of(select)
                held = tables.entries.at(select.reference.asset, kind, span)
                put(tables, tables.references.row_for(select.reference), span, held)
            change = tables.changes.record(summary.replace("{}", counted(len(selects), "hit"), 1))
        return dataclasses.replace(change, problems=problems)

    def _take_off(self, hits: GivenHits, kind: EntryKind, is_meant: Callable[[EntryRow], bool]) -> Change:
        selects, problems = targets_of(self._library.existing_catalogue(), self._work, hits)
        with self._work.writing() as tables:
            ids = set()
            for select in selects:
                span = span_of(select)
                for entry in tables.entries.near(select.reference.asset, span):
                    is_reached = span is None or (entry.span is not None and touches(entry.span, span))
                    if entry.kind == kind and is_reached and is_meant(entry):
                        ids.add(entry.id)
            tables.entries.remove(sorted(ids))
            change = tables.changes.record(f"Removed {counted(len(ids), kind)}")
        return dataclasses.replace(change, problems=problems)


def _checked_tags(tags: str | Iterable[str]) -> dict[str, str]:
    """By their keys."""
    names = [checked_name(tag, "A tag") for tag in ([tags] if isinstance(tags, str) else tags)]
    if not names:
        raise UsageError("Give a tag.")
    return {name_key(name): name for name in names}


def _checked_text(text: str) -> str:
    note = checked_note(text)
    if not note.strip():
        raise UsageError("The note is empty.")
    return note
