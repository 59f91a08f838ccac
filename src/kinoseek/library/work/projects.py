"""Projects, and the selects in them."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from kinoseek.core.database import Database
from kinoseek.core.types import Integers
from kinoseek.library.work.changes import COMMON_COLUMNS, MAX_ID, ChangeTable
from kinoseek.library.work.errors import ConflictError, NotFoundError
from kinoseek.library.work.ordering import keys_between
from kinoseek.library.work.texts import name_key
from kinoseek.library.work.wordings import HAS_WORDING, Worded, Wordings

SCHEMA = [
    f"CREATE TABLE projects ({COMMON_COLUMNS}, name TEXT NOT NULL, key TEXT NOT NULL, note TEXT NOT NULL)",
    "CREATE INDEX projects_by_key ON projects (key)",
    f"""CREATE TABLE selects (
        {COMMON_COLUMNS}, project INTEGER NOT NULL, position BLOB NOT NULL, footage INTEGER NOT NULL,
        start REAL NOT NULL, end REAL NOT NULL, time REAL NOT NULL, query TEXT NOT NULL, note TEXT NOT NULL,
        wording INTEGER
    )""",
    "CREATE INDEX selects_in_order ON selects (project, removed, position)",
    "CREATE INDEX selects_by_footage ON selects (footage)",
    "CREATE INDEX selects_by_wording ON selects (wording)",
]
_LIVE_SELECTS = """FROM selects JOIN projects ON projects.id = project JOIN footage ON footage.id = selects.footage
    WHERE selects.removed = 0 AND projects.removed = 0"""


@dataclass(frozen=True, slots=True)
class Project:
    """A named list of `count` selects."""

    id: int
    name: str
    note: str
    version: int
    count: int


class NewSelect(NamedTuple):
    footage: int  # its row among the references
    start: float
    end: float
    time: float
    query: str
    note: str


class SelectRow(NamedTuple):
    id: int
    version: int
    project: int
    position: bytes
    footage: int
    asset: int
    start: float
    end: float
    time: float
    query: str
    note: str


class ProjectTable:
    def __init__(self, database: Database, changes: ChangeTable) -> None:
        self._database = database
        self._changes = changes

    def all(self) -> list[Project]:
        return self._select("ORDER BY key")

    def get(self, project: int | str) -> Project:
        return self._select("AND id = ?", self.id_of(project))[0]

    def name_of(self, project: int) -> str:
        return self._database.value("SELECT name FROM projects WHERE id = ?", [project])

    def find(self, name: str) -> int | None:
        return self._database.value("SELECT id FROM projects WHERE key = ? AND NOT removed", [name_key(name)])

    def id_of(self, project: int | str, *, or_deleted: bool = False) -> int:
        """Of a project that is given by its id or its name."""
        column, value = ("key", name_key(project)) if isinstance(project, str) else ("id", min(project, MAX_ID))
        finding = f"SELECT id FROM projects WHERE {column} = ? AND removed <= ? ORDER BY removed, id DESC"
        found = self._database.value(finding, [value, or_deleted])
        if found is None:
            raise NotFoundError(f"There is no project {project!r}. `kinoseek project list` lists them.")
        return found

    def add(self, name: str, note: str = "") -> int:
        project = self._changes.insert("projects", name=name, key=name_key(name), note=note)
        self.check_names()
        return project

    def rename(self, project: int, name: str) -> None:
        self._changes.update("projects", project, name=name, key=name_key(name))
        self.check_names()

    def set_note(self, project: int, note: str) -> None:
        self._changes.update("projects", project, note=note)

    def remove(self, project: int) -> None:
        self._changes.update("projects", project, removed=1)

    def check_names(self) -> None:
        twice = self._database.value("SELECT name FROM projects WHERE NOT removed GROUP BY key HAVING count(*) > 1")
        if twice is not None:
            raise ConflictError(f"There is a project named {twice!r} already. Rename it, or choose another name.")

    def _select(self, condition: str, *parameters: object) -> list[Project]:
        count = "SELECT count(*) FROM selects WHERE project = projects.id AND selects.removed = 0"
        reading = f"SELECT id, name, note, version, ({count}) FROM projects WHERE NOT removed {condition}"
        return [Project(*row) for row in self._database.execute(reading, parameters)]


class SelectTable:
    """It sees only the selects that are there: not removed, and in a project that is not deleted."""

    def __init__(self, database: Database, changes: ChangeTable, wordings: Wordings) -> None:
        self._database = database
        self._changes = changes
        self._wordings = wordings

    def find(self, select: int) -> SelectRow | None:
        return next(iter(self._select("selects.id = ?", select)), None) if 0 < select <= MAX_ID else None

    def get(self, select: int) -> SelectRow:
        row = self.find(select)
        if row is None:
            raise NotFoundError(f"There is no select {select}; it may have been removed.")
        return row

    def of_project(self, project: int, offset: int = 0, limit: int | None = None) -> list[SelectRow]:
        return self._select(
            "project = ? ORDER BY position LIMIT ? OFFSET ?", project, -1 if limit is None else limit, offset
        )

    def of_asset(self, asset: int) -> list[SelectRow]:
        return self._select("selects.footage IN (SELECT id FROM footage WHERE asset = ?)", asset)

    def worded(self, wordings: Collection[int]) -> list[Worded]:
        """The selects' notes that have any of some wordings."""
        reading = f"SELECT wording, asset, start, end, selects.note {_LIVE_SELECTS} AND {HAS_WORDING}"
        return self._database.execute(reading, [str(list(wordings))])

    def assets(self) -> Integers:
        return self._database.integers(f"SELECT DISTINCT asset AS n {_LIVE_SELECTS}")

    def add(self, project: int, selects: Sequence[NewSelect], before: int | None = None) -> None:
        for select, position in zip(selects, self._positions(project, before, len(selects)), strict=True):
            wording = self._wordings.add(select.note)
            self._changes.insert("selects", project=project, position=position, wording=wording, **select._asdict())

    def move(self, project: int, selects: Sequence[int], before: int | None) -> None:
        for select, position in zip(selects, self._positions(project, before, len(selects)), strict=True):
            self._changes.update("selects", select, position=position)

    def trim(self, select: int, start: float, end: float) -> None:
        self._changes.update("selects", select, start=start, end=end)

    def set_note(self, select: int, note: str) -> None:
        self._changes.update("selects", select, note=note, wording=self._wordings.add(note))

    def remove(self, selects: Iterable[int]) -> None:
        for select in selects:
            self._changes.update("selects", select, removed=1)

    def _positions(self, project: int, before: int | None, count: int) -> list[bytes]:
        highest = "SELECT max(position) FROM selects WHERE project = ? AND removed = ?"
        if before is None:  # after the removed ones too, so that those come back where they were
            ends = [self._database.value(highest, [project, removed]) for removed in (0, 1)]
            return keys_between(max(filter(None, ends), default=None), None, count)
        following = self.get(before)
        if following.project != project:
            raise NotFoundError(f"Select {before} is in another project.")
        preceding = self._database.value(f"{highest} AND position < ?", [project, 0, following.position])
        return keys_between(preceding, following.position, count)

    def _select(self, condition: str, *parameters: object) -> list[SelectRow]:
        columns = ", ".join(name if name == "asset" else f"selects.{name}" for name in SelectRow._fields)
        rows = self._database.execute(f"SELECT {columns} {_LIVE_SELECTS} AND {condition}", parameters)
        return list(map(SelectRow._make, rows))
