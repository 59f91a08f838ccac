"""The history. Rows are never deleted, only marked, so every change is a set of cells that can be put back."""

import datetime
import secrets
from dataclasses import dataclass
from typing import NamedTuple

from kinoseek.core.database import Database, Row
from kinoseek.library.work.errors import ConflictError, NotFoundError

SCHEMA = [
    """CREATE TABLE changes (
        id INTEGER PRIMARY KEY, time TEXT NOT NULL, summary TEXT NOT NULL, project INTEGER, reverts INTEGER,
        undone INTEGER NOT NULL DEFAULT 0, revision INTEGER NOT NULL
    )""",
    "CREATE INDEX changes_by_project ON changes (project)",
    "CREATE TABLE cells (change INTEGER NOT NULL, owner TEXT NOT NULL, row INTEGER NOT NULL, field TEXT, old, new)",
    "CREATE INDEX cells_by_change ON cells (change)",
]
COMMON_COLUMNS = "id INTEGER PRIMARY KEY, version INTEGER NOT NULL DEFAULT 1, removed INTEGER NOT NULL DEFAULT 0"
MAX_ID = 2**63 - 1
_REVISION_BITS = 52  # JavaScript holds these exactly


@dataclass(frozen=True, slots=True)
class Change:
    """One step of the history. `id` is what `undo` takes; it is None if there was nothing to change."""

    id: int | None
    time: str
    summary: str
    undone: bool = False
    ids: tuple[int, ...] = ()  # of the projects, selects or log entries that it made or changed
    problems: tuple[str, ...] = ()  # the hits that were passed over, and why


class _Cell(NamedTuple):
    owner: str  # its table
    row: int
    field: str
    old: object
    new: object


class ChangeTable:
    """The tables' owners write through this. `record` then makes one step of all that they wrote."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._cells: list[_Cell] = []

    @property
    def revision(self) -> int:
        """Drawn at random for each change, so that it is not repeated after a backup was restored."""
        return self._database.value("SELECT revision FROM changes ORDER BY id DESC LIMIT 1") or 0

    def insert(self, table: str, **columns: object) -> int:
        row = self._database.insert(table, **columns)
        self._cells.append(_Cell(table, row, "removed", 1, 0))
        return row

    def update(self, table: str, row: int, **columns: object) -> None:
        """The columns are undone together, or not at all."""
        [old] = self._database.execute(f"SELECT {', '.join(columns)} FROM {table} WHERE id = ?", [row])
        if old == tuple(columns.values()):
            return
        self._database.update(table, row, **columns)
        if list(columns) != ["position"]:  # a move conflicts with no edit
            self._database.execute(f"UPDATE {table} SET version = version + 1 WHERE id = ?", [row])
        self._cells += [_Cell(table, row, name, was, columns[name]) for name, was in zip(columns, old, strict=True)]

    def record(self, summary: str, *, project: int | None = None, reverts: int | None = None) -> Change:
        cells = self._cells
        self._cells = []
        time = datetime.datetime.now().astimezone().isoformat(timespec="seconds")
        if not cells and reverts is None:
            return Change(None, time, "Nothing changed")
        revision = secrets.randbits(_REVISION_BITS)
        change = self._database.insert(
            "changes", time=time, summary=summary, project=project, reverts=reverts, revision=revision
        )
        self._database.execute_many("INSERT INTO cells VALUES (?, ?, ?, ?, ?, ?)", [(change, *cell) for cell in cells])
        return Change(change, time, summary, ids=tuple(dict.fromkeys(cell.row for cell in cells)))

    def latest(self, limit: int) -> list[Change]:
        rows = self._database.execute("SELECT id, time, summary, undone FROM changes ORDER BY id DESC LIMIT ?", [limit])
        return [Change(change, time, summary, bool(undone)) for change, time, summary, undone in rows]

    def last_to_undo(self, project: int | None = None) -> int:
        """Undos are passed over, so that each further one goes a step back."""
        where = "" if project is None else "AND project = :project"
        finding = f"SELECT id FROM changes WHERE NOT undone AND reverts IS NULL {where} ORDER BY id DESC LIMIT 1"
        rows = self._database.execute(finding, {"project": project})
        if not rows:
            raise NotFoundError("There is nothing to undo.")
        return rows[0][0]

    def undo(self, change: int) -> Change:
        """Refuses if a later change has altered the same cells. An undo is a change too, and can be undone."""
        summary, project, reverts, undone = self._change(change)
        if undone:
            raise ConflictError(f"Change {change} is undone already.")
        reading = "SELECT owner, row, field, old, new FROM cells WHERE change = ? ORDER BY rowid"
        old_rows: dict[tuple[str, int], dict[str, object]] = {}
        for cell in map(_Cell._make, self._database.execute(reading, [change])):
            present = self._database.value(f"SELECT {cell.field} FROM {cell.owner} WHERE id = ?", [cell.row])
            if present not in (cell.old, cell.new):
                raise ConflictError(
                    f"Change {change} cannot be undone, as a later change builds on it. Undo that first."
                )
            old_rows.setdefault((cell.owner, cell.row), {}).setdefault(cell.field, cell.old)
        for (table, row), columns in old_rows.items():
            self.update(table, row, **columns)

        is_undone = True
        self._database.update("changes", change, undone=is_undone)
        while reverts is not None:  # down to the change that began it all
            is_undone = not is_undone
            self._database.update("changes", reverts, undone=is_undone)
            summary, _, reverts, _ = self._change(reverts)
        return self.record(f"{'Undid' if is_undone else 'Redid'}: {summary}", project=project, reverts=change)

    def _change(self, change: int) -> Row:
        reading = "SELECT summary, project, reverts, undone FROM changes WHERE id = ?"
        rows = self._database.execute(reading, [change]) if 0 < change <= MAX_ID else []
        if not rows:
            raise NotFoundError(f"There is no change {change}. `kinoseek history` lists them.")
        return rows[0]


def check_version(seen: int | None, present: int, what: str) -> None:
    if seen is not None and seen != present:
        raise ConflictError(f"{what} was changed elsewhere meanwhile. Look at it again, then repeat your change.")
