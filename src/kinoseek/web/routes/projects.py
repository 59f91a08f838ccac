"""Routes for projects and their selects. Each changes one thing, so two clients never undo each other."""

import itertools
from urllib.parse import quote

from fastapi import APIRouter, Request, Response
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel, Field

from kinoseek.api.projects import ProjectSelect
from kinoseek.core.errors import UsageError
from kinoseek.core.types import Kind
from kinoseek.library.work.projects import Project
from kinoseek.web.responses import AsciiJSON
from kinoseek.web.routes.fields import (
    FILE_AS_BODY,
    MAX_SELECTS,
    PathId,
    Removal,
    RowId,
    Seconds,
    SpanOfFile,
    Words,
    file_name,
)
from kinoseek.web.state import Server

router = APIRouter(prefix="/api")


class ProjectName(BaseModel):
    name: Words


class ProjectRow(BaseModel):
    id: int
    name: str
    count: int


class SelectFields(BaseModel):
    """`id` is the asset, as in a hit."""

    select: int
    id: str
    path: str
    kind: Kind
    start: float
    end: float
    time: float
    note: str
    query: str | None
    timecode: str | None
    state: str = Field(description="`present`, `offline`, `missing` or `changed`.")


class NewSelects(BaseModel):
    selects: list[SpanOfFile] = Field(min_length=1, max_length=MAX_SELECTS)


class SelectChanges(BaseModel):
    start: Seconds | None = None
    end: Seconds | None = None
    note: Words | None = None
    note_was: Words | None = Field(None, description="If the note is no longer this, the new one is added to it.")


class SelectMove(BaseModel):
    before: RowId | None = Field(description="Another select, or null for the end.")


class SelectIds(BaseModel):
    ids: list[RowId]


class BrowserSelect(BaseModel):
    """A select as version 0.2 kept it in a browser."""

    path: str
    start: Seconds
    end: Seconds
    time: Seconds | None = None
    query: Words | None = None


class BrowserSelects(BaseModel):
    selects: list[BrowserSelect] = Field(min_length=1, max_length=MAX_SELECTS)


class AdoptedSelects(BaseModel):
    project: ProjectRow
    problems: list[str]


@router.get("/projects")
def projects(server: Server) -> list[ProjectRow]:
    """Every project."""
    return [_project_row(project) for project in server.library.projects.all()]


@router.post("/projects")
def create_project(server: Server, asked: ProjectName) -> ProjectRow:
    """An empty project."""
    [made] = server.library.projects.create(asked.name).ids
    return _project_row(server.library.projects.get(made))


@router.post("/projects/imports", openapi_extra=FILE_AS_BODY)
async def import_project(server: Server, request: Request) -> ProjectRow:
    """Takes a project's file as the body."""
    change = await run_in_threadpool(server.library.projects.loads, await request.body())
    return _project_row(await run_in_threadpool(server.library.projects.get, change.ids[0]))


@router.post("/projects/adoptions", response_model=AdoptedSelects)
def adopt_selects(server: Server, asked: BrowserSelects) -> AsciiJSON:
    """Make a project of the selects that version 0.2 kept in a browser."""
    kept = server.library.projects
    taken = {project.name.casefold() for project in kept.all()}
    names = itertools.chain(["Selects"], (f"Selects {number}" for number in itertools.count(2)))
    name = next(name for name in names if name.casefold() not in taken)
    change = kept.append(name, [vars(select) for select in asked.selects])
    return AsciiJSON({"project": _project_row(kept.get(name)), "problems": change.problems})


@router.patch("/projects/{project}")
def rename_project(server: Server, project: PathId, asked: ProjectName) -> None:
    """Give it another name."""
    server.library.projects.rename(project, asked.name)


@router.delete("/projects/{project}")
def delete_project(server: Server, project: PathId) -> Removal:
    """Remove it, with its selects."""
    return Removal(undo=server.library.projects.delete(project).id)


@router.get("/projects/{project}/file", response_class=Response)
def project_file(server: Server, project: PathId) -> Response:
    """The project as a file that another library can read."""
    name = quote(f"{file_name(server.library.projects.get(project).name)}.json")
    headers = {"Content-Disposition": f"attachment; filename*=utf-8''{name}"}
    return Response(server.library.projects.dumps(project), media_type="application/json", headers=headers)


@router.get("/projects/{project}/selects", response_model=list[SelectFields])
def selects(server: Server, project: PathId) -> AsciiJSON:
    """In their order."""
    return AsciiJSON([_select_row(select) for select in server.library.projects.selects(project)])


@router.post("/projects/{project}/selects", response_model=list[SelectFields])
def add_selects(server: Server, project: PathId, asked: NewSelects) -> AsciiJSON:
    """Append spans to a project. Gives the selects that they became."""
    kept = server.library.projects
    count_before = kept.get(project).count
    change = kept.append(project, [span.as_hit() for span in asked.selects])
    if not change.ids:
        raise UsageError(" ".join(change.problems))
    # Read together, which is much quicker. Another client may have moved some of them meanwhile.
    last = {select.id: select for select in kept.selects(project, offset=count_before)}
    return AsciiJSON([_select_row(last.get(made) or kept.select(made)) for made in change.ids])


@router.patch("/selects/{select}", response_model=SelectFields)
def change_select(server: Server, select: PathId, asked: SelectChanges) -> AsciiJSON:
    """Trim a select, or set its note. What is not given stays."""
    kept = server.library.projects
    current = kept.select(select)
    note = asked.note
    if note is not None and asked.note_was is not None and current.note not in (asked.note_was, note):
        note = " / ".join(filter(None, [current.note, note]))
    kept.edit(select, start=asked.start, end=asked.end, note=note, version=current.version)
    return AsciiJSON(_select_row(kept.select(select)))


@router.post("/selects/{select}/moves")
def move_select(server: Server, select: PathId, asked: SelectMove) -> None:
    """Put it elsewhere in its project."""
    server.library.projects.move([select], before=asked.before)


@router.delete("/selects")
def remove_selects(server: Server, asked: SelectIds) -> Removal:
    """Those that are gone already are passed over."""
    return Removal(undo=server.library.projects.remove(asked.ids).id)


@router.post("/restorations")
def restore(server: Server, removal: Removal) -> None:
    """Undo a removal."""
    if removal.undo is not None:
        server.library.history.undo(removal.undo)


def _project_row(project: Project) -> ProjectRow:
    return ProjectRow(id=project.id, name=project.name, count=project.count)


def _select_row(select: ProjectSelect) -> dict[str, object]:
    row = {name: getattr(select, name) for name in SelectFields.model_fields if name != "select"}
    return row | {"select": select.id, "id": select.asset}
