"""A library's projects: named, ordered lists of selects."""

import dataclasses
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from kinoseek.api.history import undo_in
from kinoseek.api.targets import GivenHits, checked_span, targets_of
from kinoseek.core import atomic
from kinoseek.core.errors import UsageError
from kinoseek.core.types import Kind, PathLike
from kinoseek.library.assets import asset_name
from kinoseek.library.work import exchange
from kinoseek.library.work.changes import MAX_ID, Change, check_version
from kinoseek.library.work.exchange import PortableProject, PortableSelect
from kinoseek.library.work.file import WorkTables
from kinoseek.library.work.following import Follower, FootageState
from kinoseek.library.work.projects import NewSelect, Project, SelectRow
from kinoseek.library.work.references import Reference
from kinoseek.library.work.texts import checked_name, checked_note, counted
from kinoseek.signals.facts.track import facts_of

if TYPE_CHECKING:
    from kinoseek.api.library import Library

_HEAD_BYTES = 200


@dataclass(frozen=True, slots=True)
class ProjectSelect:
    """A span in a project, at the place where its footage is now. It serves as a hit."""

    id: int
    version: int
    project: int
    asset: str
    path: Path
    start: float
    end: float
    time: float
    note: str
    query: str
    kind: Kind
    duration: float  # of the whole file
    timecode: str | None  # the source's own, at `start`
    state: FootageState
    offline: bool  # in any state but `present`
    volume: str


class Projects:
    """A project is given by its name or its id. Each change is one step of the history, and can be undone."""

    def __init__(self, library: "Library") -> None:
        self._library = library
        self._work = library.work

    def all(self) -> list[Project]:
        with self._work.reading() as tables:
            return tables.projects.all()

    def get(self, project: int | str) -> Project:
        with self._work.reading() as tables:
            return tables.projects.get(project)

    def create(self, name: str) -> Change:
        name = checked_name(name, "A project")
        with self._work.writing() as tables:
            return tables.changes.record(f"Made the project {name}", project=tables.projects.add(name))

    def rename(self, project: int | str, name: str) -> Change:
        name = checked_name(name, "A project")
        with self._work.writing() as tables:
            old = tables.projects.get(project)
            tables.projects.rename(old.id, name)
            return tables.changes.record(f"Renamed the project {old.name} to {name}", project=old.id)

    def set_note(self, project: int | str, note: str, version: int | None = None) -> Change:
        with self._work.writing() as tables:
            old = tables.projects.get(project)
            check_version(version, old.version, f"The project {old.name}")
            tables.projects.set_note(old.id, checked_note(note))
            return tables.changes.record(f"Changed the note of {old.name}", project=old.id)

    def delete(self, project: int | str) -> Change:
        with self._work.writing() as tables:
            old = tables.projects.get(project)
            tables.projects.remove(old.id)
            return tables.changes.record(f"Deleted the project {old.name}", project=old.id)

    def undo(self, project: int | str | None = None) -> Change:
        """The last change to a project, which may be its deletion; or the last change of all."""
        with self._work.writing() as tables:
            project_id = None if project is None else tables.projects.id_of(project, or_deleted=True)
            return undo_in(tables, tables.changes.last_to_undo(project_id))

    def selects(self, project: int | str, offset: int = 0, limit: int | None = None) -> list[ProjectSelect]:
        """In their order."""
        if not (0 <= offset <= MAX_ID and 0 <= (limit or 0) <= MAX_ID):
            raise UsageError(f"The offset and the limit must be 0 or more, not {offset} and {limit}.")
        with self._work.reading() as tables:
            rows = tables.selects.of_project(tables.projects.id_of(project), offset, limit)
            references = _references_of(tables, rows)
        return self._described(rows, references)

    def select(self, select: int) -> ProjectSelect:
        with self._work.reading() as tables:
            rows = [tables.selects.get(select)]
            references = _references_of(tables, rows)
        return self._described(rows, references)[0]

    def append(self, project: int | str, hits: GivenHits, before: int | None = None) -> Change:
        """At the end, or before a select. A name that is new makes the project. `ids` are those of the new selects."""
        if isinstance(project, str):
            project = checked_name(project, "A project")
        selects, problems = targets_of(self._library.existing_catalogue(), self._work, hits)
        with self._work.writing() as tables:
            if isinstance(project, str) and tables.projects.find(project) is None:
                tables.changes.record(f"Made the project {project}", project=tables.projects.add(project))
            project_id = tables.projects.id_of(project)
            _add(tables, project_id, selects, before)
            summary = f"Added {counted(len(selects), 'select')} to {tables.projects.name_of(project_id)}"
            return dataclasses.replace(tables.changes.record(summary, project=project_id), problems=problems)

    def edit(
        self,
        select: int,
        *,
        start: float | None = None,
        end: float | None = None,
        note: str | None = None,
        version: int | None = None,
    ) -> Change:
        """Trim a select, or change its note. With the `version` that was seen, it refuses to overwrite a later edit."""
        is_trim = start is not None or end is not None
        with self._work.writing() as tables:
            old = tables.selects.get(select)
            check_version(version, old.version, "This select")
            if is_trim:
                span = (old.start if start is None else start, old.end if end is None else end)
                tables.selects.trim(select, *checked_span(*span, tables.references.get(old.footage)))
            if note is not None:
                tables.selects.set_note(select, checked_note(note))
            deed = "Trimmed" if is_trim else "Changed the note of"
            summary = f"{deed} a select in {tables.projects.name_of(old.project)}"
            return tables.changes.record(summary, project=old.project)

    def move(self, selects: int | Iterable[int], before: int | None = None) -> Change:
        """Put selects of one project, in the order given, before another select or at the end."""
        with self._work.writing() as tables:
            rows = [tables.selects.get(select) for select in _distinct(selects)]
            projects = {row.project for row in rows}
            if len(projects) != 1:
                raise UsageError("Give the selects of one project.")
            [project] = projects
            tables.selects.move(project, [row.id for row in rows if row.id != before], before)
            summary = f"Moved {counted(len(rows), 'select')} in {tables.projects.name_of(project)}"
            return tables.changes.record(summary, project=project)

    def remove(self, selects: int | Iterable[int]) -> Change:
        """Selects that are gone already are passed over."""
        with self._work.writing() as tables:
            rows = list(filter(None, map(tables.selects.find, _distinct(selects))))
            tables.selects.remove(row.id for row in rows)
            projects = sorted({row.project for row in rows})
            summary = f"Removed {counted(len(rows), 'select')} from {', '.join(map(tables.projects.name_of, projects))}"
            return tables.changes.record(summary, project=projects[0] if len(projects) == 1 else None)

    def dumps(self, project: int | str) -> bytes:
        """A project as the content of a file."""
        with self._work.reading() as tables:
            own = tables.projects.get(project)
            rows = tables.selects.of_project(own.id)
            references = _references_of(tables, rows)
        follower = Follower(self._library.catalogue)
        current = {row: follower.updated(reference) for row, reference in references.items()}
        selects = [
            PortableSelect(current[row.footage], row.start, row.end, row.time, row.query, row.note) for row in rows
        ]
        return exchange.to_json(PortableProject(own.name, own.note, selects))

    def loads(self, data: bytes, name: str | None = None, *, source: str = "The file") -> Change:
        """Make a project of a file's content. Footage that the library lacks stays in it, and `problems` names it."""
        project = exchange.from_json(data, source)
        name = checked_name(project.name if name is None else name, "A project")
        follower = Follower(self._library.catalogue)
        current = {reference: follower.updated(reference) for reference in {own.reference for own in project.selects}}
        selects = [select._replace(reference=current[select.reference]) for select in project.selects]
        with self._work.writing() as tables:
            project_id = tables.projects.add(name, project.note)
            _add(tables, project_id, selects, None)
            change = tables.changes.record(f"Loaded {name}, with {counted(len(selects), 'select')}", project=project_id)
        lacking = sorted(reference.path for reference in current.values() if not reference.location)
        problems = tuple(f"{path} is not in this library. Its selects wait until it is indexed." for path in lacking)
        return dataclasses.replace(change, ids=(project_id,), problems=problems)

    def save(self, project: int | str, path: PathLike) -> Path:
        """It replaces a saved project, and no other file."""
        target = Path(path).expanduser().absolute()
        data = self.dumps(project)
        if target.exists() and not _is_saved_project(target):
            raise UsageError(f"{target} exists, and is not a saved project. Choose another name.")
        target.parent.mkdir(parents=True, exist_ok=True)
        atomic.write_bytes(target, data)
        return target

    def load(self, path: PathLike, name: str | None = None) -> Change:
        source = Path(path).expanduser()
        return self.loads(source.read_bytes(), name, source=str(source))

    def _described(self, rows: Sequence[SelectRow], references: dict[int, Reference]) -> list[ProjectSelect]:
        catalogue = self._library.catalogue
        whereabouts = Follower(catalogue).whereabouts(references)
        facts = {row: facts_of(catalogue, own.asset) for row, own in whereabouts.items() if own.asset}
        return [
            ProjectSelect(
                id=row.id,
                version=row.version,
                project=row.project,
                asset=asset_name(whereabouts[row.footage].asset_id),
                path=whereabouts[row.footage].path,
                start=row.start,
                end=row.end,
                time=row.time if row.start <= row.time <= row.end else (row.start + row.end) / 2,
                note=row.note,
                query=row.query,
                kind=references[row.footage].kind,
                duration=references[row.footage].duration,
                timecode=facts[row.footage].timecode_at(row.start) if row.footage in facts else None,
                state=whereabouts[row.footage].state,
                offline=whereabouts[row.footage].state != "present",
                volume=whereabouts[row.footage].volume,
            )
            for row in rows
        ]


def _add(tables: WorkTables, project: int, selects: Sequence[PortableSelect], before: int | None) -> None:
    rows = [
        NewSelect(tables.references.row_for(own.reference), own.start, own.end, own.time, own.query, own.note)
        for own in selects
    ]
    tables.selects.add(project, rows, before)


def _references_of(tables: WorkTables, rows: Iterable[SelectRow]) -> dict[int, Reference]:
    return {footage: tables.references.get(footage) for footage in {row.footage for row in rows}}


def _distinct(ids: int | Iterable[int]) -> list[int]:
    return [ids] if isinstance(ids, int) else list(dict.fromkeys(ids))


def _is_saved_project(path: Path) -> bool:
    if not path.is_file():
        return False
    with open(path, "rb") as file:
        return exchange.is_project_file(file.read(_HEAD_BYTES))
