"""Routes that tell of the library as a whole, and that add and remove folders."""

from typing import Annotated

from fastapi import APIRouter, Query
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel, Field

from kinoseek.api.stakes import Stakes
from kinoseek.core import patience
from kinoseek.core.errors import UsageError
from kinoseek.core.progress import Progress
from kinoseek.core.remote import Remote
from kinoseek.indexing.activity import under_way
from kinoseek.indexing.forgetting import really_gone
from kinoseek.library.locations import Location
from kinoseek.library.mounts import Mounts
from kinoseek.library.status import overview
from kinoseek.web.drives import READ_SECONDS
from kinoseek.web.folder_queue import FolderScan
from kinoseek.web.responses import AsciiJSON
from kinoseek.web.routes.fields import MAX_ROWS, Count, Words, typed_path
from kinoseek.web.state import Server, State

router = APIRouter(prefix="/api")


class ProblemRow(BaseModel):
    path: str
    state: str
    reason: str | None


class ProblemListing(BaseModel):
    total: int
    problems: list[ProblemRow]


class LibraryState(BaseModel):
    files: int
    hours: float
    folders: list[str]
    offline: list[str] = Field(description="Folders that cannot be reached now.")
    problem_count: int
    problems: list[ProblemRow] = Field(description="The first few files that failed or were read only in part.")
    indexing: Progress | None
    exporting: Progress | None
    waiting: list[str] = Field(description="Folders added here that are not finished.")
    error: str | None = Field(description="Why a folder added here could not be indexed.")
    revision: int = Field(description="Changes whenever a project, a log or a saved search does.")


class FolderName(BaseModel):
    path: Words


class NewFolder(FolderName):
    speech: bool | None = Field(None, description="By default, as the library remembers it for that folder.")
    text: bool | None = None


class Consent(BaseModel):
    yes: bool = Field(False, description="Without it, nothing is taken out, and the answer says what would be.")


class Forgetting(FolderName, Consent):
    pass


class TakenOut(BaseModel):
    files: int
    stakes: list[str] = Field(description="What projects and logs lose by it.")


@router.get("/status", response_model=LibraryState)
def status(server: Server) -> AsciiJSON:
    """What the library holds, what failed, what is offline, and how far indexing has come."""
    waiting = [scan.path for scan in server.folders.waiting]  # first, so that no finished folder's files are missed
    held = overview(server.library.catalogue)
    unreadable = _unreadable(server)
    return AsciiJSON(
        {
            "files": held.files,
            "hours": held.hours,
            "folders": held.folders,
            "offline": held.offline,
            "problem_count": held.problem_count + len(unreadable),
            "problems": [*held.problems, *unreadable],
            "indexing": under_way(server.library.folder),
            "exporting": server.export_progress,
            "waiting": waiting,
            "error": server.folders.error,
            "revision": server.library.history.revision(),
        }
    )


@router.delete("/status/error")
async def dismiss_error(server: Server) -> None:
    """Clear the status's `error`."""
    server.folders.error = None


@router.get("/problems", response_model=ProblemListing)
def problems(server: Server, offset: Count = 0, limit: Annotated[int, Query(ge=1, le=MAX_ROWS)] = 100) -> AsciiJSON:
    """All that failed, was read in part, was skipped, or was passed over by a scan that was started here."""
    catalogue = server.library.catalogue
    mounts = Mounts(catalogue)
    locations = [own for own in catalogue.locations.not_whole() if own.volume in mounts.volumes]
    rows = _unreadable(server)
    rows += [_problem(mounts.of(own.volume).absolute(own.path), own.state, own.reason) for own in locations]
    for folder, reasons in server.folders.left_out.copy().items():
        rows += [_problem(folder, "left out", reason) for reason in reasons]
    return AsciiJSON({"total": len(rows), "problems": rows[offset : offset + limit]})


@router.post("/folders", status_code=202)
async def add_folder(server: Server, folder: NewFolder) -> None:
    """Index a folder of the server's machine in the background, or scan one again."""
    path = typed_path(folder.path)
    is_local = path.is_absolute() and not isinstance(path, Remote)
    if not (is_local and await run_in_threadpool(patience.within, READ_SECONDS, path, path.is_dir)):
        raise UsageError(f"{folder.path} is not a folder on this computer. Give its full path.")
    server.folders.add(FolderScan(str(path), folder.speech, folder.text))


@router.delete("/folders/waiting")
async def stop_folder(server: Server, folder: FolderName) -> None:
    """Stop indexing a folder. What is done stays."""
    server.folders.withdraw(folder.path)


@router.post("/folders/forget")
def forget(server: Server, asked: Forgetting) -> TakenOut:
    """Take a folder out of the library. Nothing is deleted from its drive."""
    path = typed_path(asked.path)
    taken = _taken_out(server, Mounts(server.library.catalogue).locations_under(path))
    if asked.yes:
        server.library.forget(path, yes=True)
        server.forget_problems_under(path)
    return taken


@router.post("/folders/prune")
def prune(server: Server, asked: Consent) -> TakenOut:
    """Take out the files that are gone from a drive which is there."""
    taken = _taken_out(server, [place.location for place in really_gone(server.library.catalogue)])
    if asked.yes:
        server.library.prune(yes=True)
    return taken


def _taken_out(server: State, locations: list[Location]) -> TakenOut:
    stakes = Stakes(server.library.work, server.library.catalogue, locations)
    return TakenOut(files=len(locations), stakes=stakes.lines())


def _unreadable(server: State) -> list[ProblemRow]:
    return [_problem(str(path), "unreadable", reason) for path, reason in server.drives.problems.copy().items()]


def _problem(path: str, state: str, reason: str | None) -> ProblemRow:
    return ProblemRow.model_construct(path=path, state=state, reason=reason)  # a file name need not be valid text
