"""Saved searches."""

import dataclasses
import datetime
import json
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from kinoseek.core.database import Database
from kinoseek.core.remote import as_path
from kinoseek.library.assets import Filter
from kinoseek.library.work.changes import COMMON_COLUMNS, ChangeTable
from kinoseek.library.work.errors import ConflictError, NotFoundError
from kinoseek.library.work.texts import name_key

SCHEMA = [f"CREATE TABLE searches ({COMMON_COLUMNS}, name TEXT NOT NULL, key TEXT NOT NULL, options TEXT NOT NULL)"]


@dataclass(frozen=True, slots=True)
class SavedSearch:
    """A name, and the arguments of `Library.search`."""

    name: str
    query: str | None = None
    said: str | None = None
    text: str | None = None
    like: Path | None = None
    within: tuple[Path, ...] = ()
    only: Filter = field(default_factory=Filter)
    per: Literal["moment", "file"] = "moment"


class SearchTable:
    def __init__(self, database: Database, changes: ChangeTable) -> None:
        self._database = database
        self._changes = changes

    def all(self) -> list[SavedSearch]:
        return [
            _parsed(own)
            for (own,) in self._database.execute("SELECT options FROM searches WHERE NOT removed ORDER BY key")
        ]

    def get(self, name: str) -> SavedSearch:
        return _parsed(self._database.value("SELECT options FROM searches WHERE id = ?", [self._id_of(name)]))

    def put(self, search: SavedSearch) -> None:
        """Replaces the one of that name."""
        options = json.dumps(dataclasses.asdict(search), default=_as_json)
        row = self._find(search.name)
        if row is None:
            self._changes.insert("searches", name=search.name, key=name_key(search.name), options=options)
        else:
            self._changes.update("searches", row, name=search.name, options=options)

    def remove(self, name: str) -> None:
        self._changes.update("searches", self._id_of(name), removed=1)

    def check_names(self) -> None:
        twice = self._database.value("SELECT name FROM searches WHERE NOT removed GROUP BY key HAVING count(*) > 1")
        if twice is not None:
            raise ConflictError(f"There is a saved search named {twice!r} already.")

    def _find(self, name: str) -> int | None:
        return self._database.value("SELECT id FROM searches WHERE key = ? AND NOT removed", [name_key(name)])

    def _id_of(self, name: str) -> int:
        row = self._find(name)
        if row is None:
            raise NotFoundError(f"There is no saved search {name!r}. `kinoseek searches` lists them.")
        return row


def _as_json(value: Path | datetime.date) -> str:
    return value.isoformat()[:10] if isinstance(value, datetime.date) else os.fspath(value)


def _parsed(options: str) -> SavedSearch:
    fields = json.loads(options)
    only = fields["only"]
    for end in ("since", "until"):
        only[end] = only[end] and datetime.date.fromisoformat(only[end])
    fields["only"] = Filter(**only)
    fields["like"] = fields["like"] and as_path(fields["like"])
    fields["within"] = tuple(map(as_path, fields["within"]))
    return SavedSearch(**fields)
