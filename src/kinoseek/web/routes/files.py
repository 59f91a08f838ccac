"""Routes that show and play one file of the library."""

import asyncio
from collections.abc import AsyncIterator
from functools import partial
from typing import Annotated

import fastapi
from fastapi import APIRouter, Depends, HTTPException, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import FileResponse, Response

from kinoseek.core.errors import UsageError
from kinoseek.library.assets import asset_id_of
from kinoseek.media.cues import Cue, unpack_cues
from kinoseek.signals.speech.tracks import spoken_tracks
from kinoseek.web import jobs
from kinoseek.web.drives import FileVersion
from kinoseek.web.jobs import FileInspection, IndexedFile
from kinoseek.web.responses import AsciiJSON, BreakableStream, users_file, while_connected
from kinoseek.web.routes.fields import FileId, Seconds
from kinoseek.web.routes.playback import PREVIEW_SECONDS, Playback, describe_playback
from kinoseek.web.state import Server, State

router = APIRouter(prefix="/api/files/{file}")

_MAX_SPAN_SECONDS = 60
_BRIEFLY = {"Cache-Control": "private, max-age=300"}


def _indexed_file(server: Server, file: FileId) -> IndexedFile:
    return server.file(file)


File = Annotated[IndexedFile, Depends(_indexed_file)]


@router.get("", response_model=Playback)
async def playback(server: Server, request: Request, file: FileId, indexed: File) -> AsciiJSON:
    """What a file is, and how it can be played."""
    try:
        version = await server.drives.version(indexed)
        inspection = await while_connected(request, _inspect(server, indexed, version))
    except FileNotFoundError:
        inspection = None
    return AsciiJSON(await run_in_threadpool(describe_playback, server, file, inspection))


@router.get("/still", response_class=Response)
async def thumbnail(server: Server, request: Request, file: FileId, t: Seconds = 0) -> Response:
    """The WebP thumbnail of the stretch at `t`. It needs no drive."""
    image = await run_in_threadpool(server.library.catalogue.thumbnails.at, asset_id_of(file), t)
    if image is None:
        indexed = await run_in_threadpool(server.file, file)
        image = await while_connected(request, server.look(indexed, partial(jobs.thumbnail, file=indexed, time=t)))
    return Response(image, media_type="image/webp", headers=_BRIEFLY)


@router.get("/picture", response_class=Response)
async def picture(server: Server, request: Request, indexed: File, t: Seconds = 0) -> Response:
    """A large JPEG of a photo, or of the frame at `t`."""
    image = await while_connected(request, server.look(indexed, partial(jobs.picture, file=indexed, time=t)))
    return Response(image, media_type="image/jpeg", headers=_BRIEFLY)


@router.get("/frames")
async def frames(server: Server, request: Request, indexed: File, start: Seconds, end: Seconds) -> AsciiJSON:
    """The `edges` between the frames of a span, in seconds, and the first frame's number if that is known."""
    _check_span(start, end)
    job = partial(jobs.frames, file=indexed, start=start, end=end)
    return AsciiJSON(await while_connected(request, server.look(indexed, job)))


@router.get("/video", response_class=Response)
async def video(server: Server, request: Request, indexed: File) -> Response:
    """The file itself, with ranges, if it is a video that browsers play."""
    version = await server.drives.version(indexed)
    inspection = await while_connected(request, _inspect(server, indexed, version))
    if inspection.browser_type is None:
        raise HTTPException(415, "Browsers cannot play this file as it is. Use its stream or its previews.")
    return users_file(request, server.drives, indexed.path, version, inspection.browser_type)


@router.get("/stream", response_class=Response)
async def stream(server: Server, request: Request, indexed: File, start: Seconds, end: Seconds) -> Response:
    """A span as fragmented MP4 on the file's own clock, sent while it is being made."""
    _check_span(start, end)
    parts = asyncio.Queue[bytes]()
    job = partial(jobs.stream, file=indexed, start=start, end=end)
    making = asyncio.create_task(server.transcode(indexed, job, parts.put_nowait))
    making.add_done_callback(lambda _: parts.put_nowait(b""))
    try:
        first = await while_connected(request, parts.get())
        if not first:
            await making  # it has failed in time for the status to say so
    except BaseException:
        making.cancel()
        raise

    async def all_parts() -> AsyncIterator[bytes]:
        part = first
        while part:
            yield part
            part = await parts.get()
        await making

    response = BreakableStream(all_parts(), media_type="video/mp4", headers={"Cache-Control": "no-store"})
    response.on_end = making.cancel
    return response


@router.get("/preview/{start}", response_class=FileResponse)
async def preview(
    server: Server, request: Request, indexed: File, start: Annotated[int, fastapi.Path(ge=0, le=10**7)]
) -> FileResponse:
    """A few seconds from `start` on, as a small MP4 made on demand."""
    version = await server.drives.version(indexed)
    key = f"{indexed.path} {version.tag} {start}"
    made = server.previews.get(key)
    if made is None:
        with server.scratch.folder(keep=True) as folder:
            out = folder / "preview.mp4"
            job = partial(jobs.preview, file=indexed, start=start, end=start + PREVIEW_SECONDS, out=out)
            await while_connected(request, server.transcode(indexed, job))
        made = server.previews.add(key, folder, out)
    return FileResponse(made, media_type="video/mp4")


@router.get("/cuts")
def cuts(server: Server, file: FileId) -> list[float]:
    """When one shot gives way to the next. A dissolve counts twice: at its start and at its end."""
    edges = {edge for shot in server.library.browse.shots(file) for edge in shot}
    return sorted(edges)[1:-1]


@router.get("/transcript", response_model=list[Cue])
def transcript(server: Server, file: FileId) -> AsciiJSON:
    """The lines that are said, with their words' times where those are known. It needs no drive."""
    catalogue = server.library.catalogue
    asset = server.asset(file).id
    tracks = spoken_tracks(catalogue, asset, [location.id for location in catalogue.locations.of_asset(asset)])
    return AsciiJSON(next((unpack_cues(track.data) for track in tracks.values() if track), []))


def _check_span(start: float, end: float) -> None:
    if not 0.001 <= end - start <= _MAX_SPAN_SECONDS:
        raise UsageError(f"A span must end after its start, and within {_MAX_SPAN_SECONDS} seconds of it.")


async def _inspect(server: State, file: IndexedFile, version: FileVersion) -> FileInspection:
    key = file.path, version.tag
    if key not in server.inspections:
        server.inspections[key] = await server.look(file, partial(jobs.inspect, file=file))
    return server.inspections[key]
