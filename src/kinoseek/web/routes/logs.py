"""Routes for tags, notes and ratings."""

from typing import Literal

from fastapi import APIRouter
from pydantic import BaseModel, Field

from kinoseek.core.errors import UsageError
from kinoseek.web.routes.fields import MAX_SELECTS, FileId, Id, PathId, Removal, RowId, Seconds, Words
from kinoseek.web.state import Server

router = APIRouter(prefix="/api")

_MAX_TAGS = 100


class LoggedSpan(BaseModel):
    """Without times, the whole file."""

    id: Id
    start: Seconds | None = None
    end: Seconds | None = None


class NewLogs(BaseModel):
    spans: list[LoggedSpan] = Field(min_length=1, max_length=MAX_SELECTS)
    tags: list[Words] = Field([], max_length=_MAX_TAGS)
    note: Words = ""
    rating: int | None = Field(None, ge=1, le=5)


class LogRow(BaseModel):
    """One tag, note or rating. It has no times if it is of the whole file."""

    id: int
    version: int
    start: float | None
    end: float | None
    kind: Literal["tag", "note", "rating"]
    text: str | None
    rating: int | None


class LogText(BaseModel):
    text: Words
    version: RowId | None = Field(None, description="As it was read. If it has changed since, the answer is 409.")


@router.get("/files/{file}/logs")
def logs(server: Server, file: FileId) -> list[LogRow]:
    """All that was logged of a file."""
    return [
        LogRow(
            id=entry.id,
            version=entry.version,
            start=None if entry.whole else entry.start,
            end=None if entry.whole else entry.end,
            kind=entry.kind,
            text=entry.text,
            rating=entry.rating,
        )
        for entry in server.library.log.entries([{"asset": file}])
    ]


@router.post("/logs")
def add_logs(server: Server, asked: NewLogs) -> None:
    """Give each span these tags, this note and this rating."""
    if not (asked.tags or asked.note or asked.rating):
        raise UsageError("Give a tag, a note or a rating.")
    log = server.library.log
    hits = [span.model_dump(exclude={"id"}, exclude_none=True) | {"asset": span.id} for span in asked.spans]
    problems: list[str] = []
    if asked.tags:
        problems += log.tag(hits, asked.tags).problems
    if asked.note:
        problems += log.note(hits, asked.note).problems
    if asked.rating:
        problems += log.rate(hits, asked.rating).problems
    if problems:
        raise UsageError(f"Not all could be logged. {problems[0]}")


@router.patch("/logs/{entry}")
def change_log(server: Server, entry: PathId, asked: LogText) -> None:
    """Change a note's text."""
    server.library.log.edit(entry, asked.text, version=asked.version)


@router.delete("/logs/{entry}")
def remove_log(server: Server, entry: PathId) -> Removal:
    """Remove one tag, note or rating."""
    return Removal(undo=server.library.log.remove([entry]).id)
