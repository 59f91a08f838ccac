"""What has become of every item, on disk, so that no run holds its rows in memory."""

import itertools
import json
import logging
import re
import sqlite3
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple

import xxhash

from kinoseek.data.collect.items import FailedForNow, Item, Missed, Skipped

log = logging.getLogger(__name__)

ItemState = Literal["waiting", "done", "skipped", "failed"]

_SAFE_NAME = re.compile(r"(?!(con|prn|aux|nul|com\d|lpt\d)$)[a-z0-9_-]{1,64}", re.IGNORECASE | re.ASCII)
_PAGE_ROWS = 1000
_COMMIT_SECONDS = 1.0
_SCHEMA = """
CREATE TABLE IF NOT EXISTS items (
    key TEXT PRIMARY KEY,
    stem TEXT UNIQUE COLLATE NOCASE,  -- some drives ignore letter case
    item TEXT,
    run INTEGER,                      -- the last that listed it
    state TEXT DEFAULT 'waiting',     -- or done, skipped, failed
    reason TEXT,
    final_under TEXT,                 -- the rules under which a miss need not be tried again
    suffix TEXT,
    bytes INTEGER
);
CREATE TABLE IF NOT EXISTS results (search TEXT, rank INTEGER, item TEXT, PRIMARY KEY (search, rank));
"""


class _LedgerEntry(NamedTuple):
    """What earlier runs recorded of an item."""

    run: int | None = None
    state: ItemState = "waiting"
    final_under: str | None = None
    stem: str | None = None
    suffix: str | None = None
    bytes: int | None = None


def stems_for(item: Item) -> Iterator[str]:
    """Paths under `media`, without an ending: the id itself if it is safe, then others in case that is taken."""
    for number in itertools.count():
        name = item.id
        if number or not _SAFE_NAME.fullmatch(name):
            plain = re.sub(r"[^A-Za-z0-9_-]+", "_", name)[-40:]
            name = f"{plain}~{xxhash.xxh3_64_hexdigest(_pack(item.key).encode(), number)}"
        yield f"{xxhash.xxh3_64_hexdigest(name.encode())[:3]}/{name}"


class Ledger:
    """The record of a collection, used by one thread. `rules` stands for all that decides whether an item is missed."""

    def __init__(self, path: Path, media: Path, rules: str, retry_failed: bool) -> None:
        self._db = sqlite3.connect(path)
        self._media = media
        self._rules = rules
        self._retry_failed = retry_failed
        self._db.executescript(_SCHEMA)
        self._run: int = self._one("SELECT ifnull(max(run), 0) + 1 FROM items")[0]
        self.bytes: int = self._one("SELECT ifnull(sum(bytes), 0) FROM items")[0]
        self._committed = time.monotonic()
        self.repeats = 0

    def close(self) -> None:
        self._db.commit()
        self._db.close()

    def admit(self, item: Item, miss: Missed | None = None) -> None:
        """List an item in this run. `miss` is a verdict that was reached without any request."""
        key = _pack(item.key)
        row = self._one("SELECT run, state, final_under, stem, suffix, bytes FROM items WHERE key = ?", key)
        entry = _LedgerEntry(*row) if row else _LedgerEntry()
        if entry.run == self._run:
            self.repeats += 1
            return
        if row is None:
            self._db.execute("INSERT INTO items (key, stem) VALUES (?, ?)", (key, self._free_stem(item)))
        self._db.execute("UPDATE items SET run = ?, item = ? WHERE key = ?", (self._run, _pack_item(item), key))
        if self._is_still_done(entry):
            return
        self.bytes -= entry.bytes or 0
        if miss is not None:
            self._set(item, _state(miss), reason=_pack(str(miss)))
        elif entry.final_under != self._rules or (entry.state == "failed" and self._retry_failed):
            self._set(item, "waiting")

    def waiting(self) -> Iterator[Item]:
        """The items still to do. Commits first, so that no file exists under a name that is not on record."""
        self._db.commit()
        query = "SELECT rowid, item, stem FROM items WHERE rowid > ? AND run = ? AND state = 'waiting' ORDER BY rowid"
        last = 0
        while True:
            page = self._db.execute(f"{query} LIMIT {_PAGE_ROWS}", (last, self._run)).fetchall()
            if not page:
                return
            yield from (_unpack_item(item, stem or "") for _, item, stem in page)
            last = page[-1][0]

    def record_file(self, item: Item, suffix: str, size: int) -> None:
        self.bytes += size
        self._set(item, "done", suffix=suffix, size=size)
        self._commit_if_due()

    def record_miss(self, item: Item, miss: Missed) -> None:
        final_under = None if isinstance(miss, FailedForNow) else self._rules
        self._set(item, _state(miss), reason=_pack(str(miss)), final_under=final_under)
        self._commit_if_due()

    def record_results(self, search: Item, results: Sequence[Item]) -> None:
        rows = [(_pack(search.key), rank, _pack_item(item)) for rank, item in enumerate(results)]
        self._db.executemany("INSERT OR REPLACE INTO results VALUES (?, ?, ?)", rows)
        self._set(search, "done")
        self._db.commit()

    def results(self, searches: Sequence[Item]) -> Iterator[tuple[Item, Item]]:
        """Every search's first result, then every second: a video keeps its best rank, and any prefix is broad."""
        for rank in itertools.count():
            unfinished = []
            for search in searches:
                row = self._one("SELECT item FROM results WHERE search = ? AND rank = ?", _pack(search.key), rank)
                if row:
                    unfinished.append(search)
                    yield search, _unpack_item(row[0])
            if not unfinished:
                return
            searches = unfinished

    def count(self, state: ItemState) -> int:
        """The number of this run's items in a state. A search that succeeded is not itself something collected."""
        query = "SELECT count(*) FROM items WHERE run = ? AND state = ? AND (state != 'done' OR stem IS NOT NULL)"
        return self._one(query, self._run, state)[0]

    def missed(self, state: ItemState) -> Iterator[tuple[Item, str]]:
        query = "SELECT item, reason FROM items WHERE run = ? AND state = ? ORDER BY rowid"
        for item, reason in self._db.execute(query, (self._run, state)):
            yield _unpack_item(item), json.loads(reason)

    def _is_still_done(self, entry: _LedgerEntry) -> bool:
        """A search has no file that could have been deleted."""
        if entry.state != "done":
            return False
        return entry.stem is None or (self._media / f"{entry.stem}{entry.suffix}").is_file()

    def _free_stem(self, item: Item) -> str | None:
        if item.kind in ("search", "row"):
            return None
        stems = stems_for(item)
        stem = preferred = next(stems)
        while self._one("SELECT 1 FROM items WHERE stem = ?", stem):
            stem = next(stems)
        if stem != preferred:
            log.warning("%s: the name %s belongs to another item, so this one is %s.", item.place, item.id, stem)
        return stem

    def _set(
        self,
        item: Item,
        state: ItemState,
        *,
        reason: str | None = None,
        final_under: str | None = None,
        suffix: str | None = None,
        size: int | None = None,
    ) -> None:
        self._db.execute(
            "UPDATE items SET state = ?, reason = ?, final_under = ?, suffix = ?, bytes = ? WHERE key = ?",
            (state, reason, final_under, suffix, size, _pack(item.key)),
        )

    def _commit_if_due(self) -> None:
        """A kill loses a second's records at most, and finished files are found again without them."""
        if time.monotonic() - self._committed > _COMMIT_SECONDS:
            self._db.commit()
            self._committed = time.monotonic()

    def _one(self, query: str, *values: object) -> Any:
        """The first row, or None."""
        return self._db.execute(query, values).fetchone()


def _state(miss: Missed) -> ItemState:
    return "skipped" if isinstance(miss, Skipped) else "failed"


def _pack(value: object) -> str:
    """JSON in ASCII, since SQLite refuses the lone surrogates that JSON input can hold."""
    return json.dumps(value, default=str)


def _pack_item(item: Item) -> str:
    return _pack([item.kind, item.id, item.url, item.place, item.facts])


def _unpack_item(text: str, stem: str = "") -> Item:
    kind, name, url, place, facts = json.loads(text)
    return Item(kind, name, url, place, facts, stem)
