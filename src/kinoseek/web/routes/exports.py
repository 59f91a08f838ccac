"""Routes that export selects. The result is downloaded, so the page can never write to the server's disk."""

from functools import partial
from typing import Self

from fastapi import APIRouter, HTTPException, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import FileResponse
from pydantic import BaseModel, Field, model_validator

from kinoseek.core.progress import Progress
from kinoseek.core.types import as_text
from kinoseek.exporting.formats import FORMAT_OF_EDITOR, SUFFIXES, Editor, Format
from kinoseek.library.assets import asset_id_of
from kinoseek.library.mounts import Mounts
from kinoseek.web import jobs
from kinoseek.web.responses import while_connected
from kinoseek.web.routes.fields import MAX_SELECTS, Count, RowId, Seconds, SpanOfFile, file_name
from kinoseek.web.state import GONE, Server, State

router = APIRouter(prefix="/api/exports")


class NewExport(BaseModel):
    """Give `selects` or a `project`, and a `format` or an `editor`."""

    selects: list[SpanOfFile] = Field([], max_length=MAX_SELECTS)
    project: RowId | None = None
    format: Format | None = None
    editor: Editor | None = None
    handles: Seconds = 0.0
    max_size: Count | None = Field(None, description="Of the shorter side of a reel or a sequence.")
    copies: bool = Field(False, alias="copy", description="Cut clips without re-encoding.")

    @model_validator(mode="after")
    def _check_choices(self) -> Self:
        if bool(self.selects) == (self.project is not None):
            raise ValueError("give either selects or a project")
        if not (self.format or self.editor):
            raise ValueError("give a format or an editor")
        return self

    @property
    def suffix(self) -> str:
        return SUFFIXES[self.format or FORMAT_OF_EDITOR[self.editor or "premiere"]]


class FinishedExport(BaseModel):
    url: str
    problems: list[str]
    notes: list[str]


@router.post("")
async def make_export(server: Server, request: Request, asked: NewExport) -> FinishedExport:
    """A timeline, clips, a reel, a contact sheet or a table. Several files come as one ZIP.

    Closing the connection cancels it.
    """
    hits = await run_in_threadpool(_as_hits, server, asked.selects)
    project = None if asked.project is None else await run_in_threadpool(server.library.projects.get, asked.project)
    title = project.name if project else "selects"

    def note_progress(progress: Progress) -> None:
        server.export_progress = progress

    with server.scratch.folder(keep=True) as folder:
        options = asked.model_dump(by_alias=True, exclude={"selects"}) | {"library": server.library.folder}
        job = partial(
            jobs.export_hits, hits=hits or None, out=folder / (file_name(title) + asked.suffix), options=options
        )
        try:
            made = await while_connected(request, server.export_pool.run(job, on_part=note_progress))
        finally:
            server.export_progress = None
    server.exports.add(folder.name, folder, made.file)
    return FinishedExport(url=f"{router.prefix}/{folder.name}", problems=made.problems, notes=made.notes)


@router.get("/{name}", response_class=FileResponse)
async def download(server: Server, name: str) -> FileResponse:
    """One of the last few exports."""
    path = server.exports.get(name)
    if path is None:
        raise HTTPException(404, GONE)
    return FileResponse(path, filename=as_text(path.name), media_type="application/octet-stream")


def _as_hits(server: State, spans: list[SpanOfFile]) -> list[dict[str, object]]:
    """A file that the library lacks gets no path, so it is named as a problem and fails no other."""
    mounts = Mounts(server.library.catalogue)
    places = {name: mounts.place_of(asset_id_of(name)) for name in {span.id for span in spans}}
    paths = {name: place.path for name, place in places.items() if place}
    return [span.as_hit() | {"path": paths.get(span.id)} for span in spans]
