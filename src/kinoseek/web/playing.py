"""Routes that show a library's files: thumbnails, photos, the file itself, and previews."""

from functools import partial
from typing import Annotated

from fastapi import APIRouter, Depends, HTTPException, Request
from fastapi import Path as InPath
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import FileResponse, Response

from kinoseek.core.remote import Remote
from kinoseek.web import jobs, models
from kinoseek.web.drives import FileVersion
from kinoseek.web.jobs import IndexedFile
from kinoseek.web.responses import users_file, while_connected
from kinoseek.web.searching import FileId
from kinoseek.web.state import Server, State

router = APIRouter(prefix="/api/files/{file}")

PREVIEW_SECONDS = 4
_BRIEFLY = {"Cache-Control": "private, max-age=300"}


def _indexed_file(server: Server, file: FileId) -> IndexedFile:
    return server.file(file)


File = Annotated[IndexedFile, Depends(_indexed_file)]


@router.get("")
async def playback(server: Server, request: Request, indexed: File) -> models.Playback:
    """How a file can be played."""
    try:
        version = await server.drives.version(indexed.path)
    except FileNotFoundError:
        return models.Playback(offline=True, direct=False, preview_seconds=PREVIEW_SECONDS)
    mime = await while_connected(request, _browser_type(server, indexed, version))
    return models.Playback(offline=False, direct=bool(mime), preview_seconds=PREVIEW_SECONDS)


@router.get("/still", response_class=Response)
async def thumbnail(server: Server, request: Request, file: FileId, indexed: File, t: models.Seconds = 0) -> Response:
    """The WebP thumbnail of the stretch at `t`. It needs no drive."""
    image = await run_in_threadpool(server.library.catalogue.thumbnails.at, int(file, 16), t)
    if image is None:
        image = await while_connected(request, server.decode(indexed, partial(jobs.thumbnail, file=indexed, time=t)))
    return Response(image, media_type="image/webp", headers=_BRIEFLY)


@router.get("/picture", response_class=Response)
async def picture(server: Server, request: Request, indexed: File, t: models.Seconds = 0) -> Response:
    """A large JPEG of a photo, or of the frame at `t`."""
    image = await while_connected(request, server.decode(indexed, partial(jobs.picture, file=indexed, time=t)))
    return Response(image, media_type="image/jpeg", headers=_BRIEFLY)


@router.get("/video", response_class=Response)
async def video(server: Server, request: Request, indexed: File) -> Response:
    """The file itself, with ranges, if it is a video that browsers play."""
    version = await server.drives.version(indexed.path)
    mime = await while_connected(request, _browser_type(server, indexed, version))
    if mime is None:
        raise HTTPException(415, "Browsers cannot play this file as it is. Use its previews.")
    return users_file(request, server.drives, indexed.path, version, mime)


@router.get("/preview/{start}", response_class=FileResponse)
async def preview(
    server: Server, request: Request, indexed: File, start: Annotated[int, InPath(ge=0, le=10**7)]
) -> FileResponse:
    """A few seconds from `start` on, as a small MP4 made on demand."""
    version = await server.drives.version(indexed.path)
    key = f"{indexed.path} {version.tag} {start}"
    made = server.previews.get(key)
    if made is None:
        with server.scratch.folder(keep=True) as folder:
            out = folder / "preview.mp4"
            job = partial(jobs.preview, file=indexed, start=start, end=start + PREVIEW_SECONDS, out=out)
            await while_connected(request, server.decode(indexed, job))
        made = server.previews.add(key, folder, out)
    return FileResponse(made, media_type="video/mp4")


async def _browser_type(server: State, file: IndexedFile, version: FileVersion) -> str | None:
    if isinstance(file.path, Remote):
        return None
    key = file.path, version.tag
    if key not in server.browser_types:
        server.browser_types[key] = await server.decode(file, partial(jobs.browser_type, file=file))
    return server.browser_types[key]
