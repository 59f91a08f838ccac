"""The log: tags, notes and ratings, each on a whole file or on a span of one."""

from collections.abc import Collection, Iterable
from typing import Literal, NamedTuple

from kinoseek.core.database import Database
from kinoseek.core.types import Integers, Span
from kinoseek.library.work.changes import COMMON_COLUMNS, MAX_ID, ChangeTable
from kinoseek.library.work.texts import name_key
from kinoseek.library.work.wordings import HAS_WORDING, Worded, Wordings

SCHEMA = [
    f"""CREATE TABLE entries (
        {COMMON_COLUMNS}, footage INTEGER NOT NULL, start REAL, end REAL, kind TEXT NOT NULL, text TEXT NOT NULL,
        tag TEXT, rating INTEGER, wording INTEGER
    )""",
    "CREATE INDEX entries_by_footage ON entries (footage, start)",
    "CREATE INDEX entries_by_tag ON entries (tag) WHERE tag NOT NULL",
    "CREATE INDEX entries_by_wording ON entries (wording) WHERE wording NOT NULL",
]
SLACK_SECONDS = 0.002  # hits give their times in milliseconds
_LIVE_ENTRIES = "FROM entries JOIN footage ON footage.id = entries.footage WHERE NOT removed"
_OF_ASSET = "entries.footage IN (SELECT id FROM footage WHERE asset = ?)"

EntryKind = Literal["tag", "note", "rating"]


class EntryRow(NamedTuple):
    id: int
    version: int
    footage: int
    asset: int
    start: float | None
    end: float | None
    kind: EntryKind
    text: str
    rating: int | None

    @property
    def span(self) -> Span | None:
        """None for the whole file."""
        return None if self.start is None or self.end is None else (self.start, self.end)


class EntryTable:
    """It sees only the entries that are not removed."""

    def __init__(self, database: Database, changes: ChangeTable, wordings: Wordings) -> None:
        self._database = database
        self._changes = changes
        self._wordings = wordings

    def find(self, entry: int) -> EntryRow | None:
        return next(iter(self._select("entries.id = ?", entry)), None) if 0 < entry <= MAX_ID else None

    def all(self) -> list[EntryRow]:
        return self._select("1")

    def of_asset(self, asset: int) -> list[EntryRow]:
        return self._select(_OF_ASSET, asset)

    def at(self, asset: int, kind: EntryKind, span: Span | None) -> list[EntryRow]:
        """Those of a kind on this very span."""
        of_kind = f"{_OF_ASSET} AND entries.kind = ?"
        if span is None:
            return self._select(f"{of_kind} AND start IS NULL", asset, kind)
        start, end = span
        on_span = f"start BETWEEN ? AND ? AND abs(end - ?) <= {SLACK_SECONDS}"
        return self._select(f"{of_kind} AND {on_span}", asset, kind, start - SLACK_SECONDS, start + SLACK_SECONDS, end)

    def near(self, asset: int, span: Span | None) -> list[EntryRow]:
        """Those that may touch a span, the file's own among them."""
        if span is None:
            return self.of_asset(asset)
        start, end = span
        reaching = "(start IS NULL OR (start <= ? AND end >= ?))"
        return self._select(f"{_OF_ASSET} AND {reaching}", asset, end + SLACK_SECONDS, start - SLACK_SECONDS)

    def with_tag(self, tag: str) -> list[EntryRow]:
        return self._select("tag = ?", name_key(tag))

    def with_min_rating(self, rating: int) -> list[EntryRow]:
        return self._select("rating >= ?", rating)

    def worded(self, wordings: Collection[int]) -> list[Worded]:
        """The tags and notes that have any of some wordings."""
        reading = f"SELECT wording, asset, start, end, text {_LIVE_ENTRIES} AND {HAS_WORDING}"
        return self._database.execute(reading, [str(list(wordings))])

    def assets(self) -> Integers:
        return self._database.integers(f"SELECT DISTINCT asset AS n {_LIVE_ENTRIES}")

    def tag_spelling(self, tag: str) -> str:
        """That of the tag as it is in use, if it is."""
        return (
            self._database.value("SELECT text FROM entries WHERE tag = ? AND NOT removed LIMIT 1", [name_key(tag)])
            or tag
        )

    def tagged_assets(self) -> dict[str, list[int]]:
        """Each tag, with the asset of each of its entries."""
        grouping = f"SELECT min(text), group_concat(asset) {_LIVE_ENTRIES} AND tag NOT NULL GROUP BY tag"
        return {tag: list(map(int, assets.split(","))) for tag, assets in self._database.execute(grouping)}

    def add(self, footage: int, span: Span | None, kind: EntryKind, text: str = "", rating: int | None = None) -> None:
        start, end = span or (None, None)
        texts = self._text_columns(kind, text)
        self._changes.insert("entries", footage=footage, start=start, end=end, kind=kind, rating=rating, **texts)

    def set_text(self, entry: EntryRow, text: str) -> None:
        self._changes.update("entries", entry.id, **self._text_columns(entry.kind, text))

    def set_rating(self, entry: int, rating: int) -> None:
        self._changes.update("entries", entry, rating=rating)

    def remove(self, entries: Iterable[int]) -> None:
        for entry in entries:
            self._changes.update("entries", entry, removed=1)

    def _text_columns(self, kind: EntryKind, text: str) -> dict[str, object]:
        return {"text": text, "tag": name_key(text) if kind == "tag" else None, "wording": self._wordings.add(text)}

    def _select(self, condition: str, *parameters: object) -> list[EntryRow]:
        columns = ", ".join(name if name == "asset" else f"entries.{name}" for name in EntryRow._fields)
        reading = f"SELECT {columns} {_LIVE_ENTRIES} AND {condition} ORDER BY entries.id"
        return list(map(EntryRow._make, self._database.execute(reading, parameters)))
