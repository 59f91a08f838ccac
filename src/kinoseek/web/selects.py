"""Routes that export selects. The result is downloaded, so the page can never write to the server's disk."""

from functools import partial

from fastapi import APIRouter, HTTPException, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import FileResponse

from kinoseek.core.types import as_text
from kinoseek.web import jobs, models
from kinoseek.web.responses import while_connected
from kinoseek.web.state import GONE, Server, State

router = APIRouter(prefix="/api/exports")


@router.post("")
async def make_export(server: Server, request: Request, asked: models.Export) -> models.Exported:
    """Clips, a reel, a contact sheet, a table or a timeline. Several files come as one ZIP.

    Closing the connection cancels it.
    """
    hits = await run_in_threadpool(_as_hits, server, asked.selects)
    with server.scratch.folder(keep=True) as folder:
        job = partial(jobs.export_selects, hits=hits, folder=folder, format=asked.format, handles=asked.handles)
        try:
            exporting = server.export_pool.run(job, on_part=partial(setattr, server, "export_progress"))
            made, problems = await while_connected(request, exporting)
        finally:
            server.export_progress = None
    server.exports.add(folder.name, folder, made)
    return models.Exported(url=f"{router.prefix}/{folder.name}", problems=problems)


@router.get("/{name}", response_class=FileResponse)
async def download(server: Server, name: str) -> FileResponse:
    """One of the last few exports."""
    path = server.exports.get(name)
    if path is None:
        raise HTTPException(404, GONE)
    return FileResponse(path, filename=as_text(path.name), media_type="application/octet-stream")


def _as_hits(server: State, selects: list[models.Select]) -> list[dict[str, object]]:
    return [select.model_dump() | {"path": server.file(select.id).path} for select in selects]
