"""Routes that show a library's files: thumbnails, photos, the file itself, and previews."""

import threading
from pathlib import Path
from typing import Annotated

from fastapi import APIRouter, HTTPException
from fastapi import Path as InPath
from fastapi.responses import FileResponse, Response

from kinoseek.core.remote import Remote, is_at_hand
from kinoseek.core.types import Clip
from kinoseek.library.stills import still
from kinoseek.media.browser import plays_in_browser
from kinoseek.media.cut import write_preview
from kinoseek.media.identity import stamp
from kinoseek.media.opening import open_media
from kinoseek.media.video import Video
from kinoseek.pipeline.store import number_of
from kinoseek.web import models
from kinoseek.web.searching import FileId
from kinoseek.web.state import Server, State

router = APIRouter(prefix="/api/files/{file}")

PREVIEW_SECONDS = 4
_PREVIEWS_KEPT = 200
_PICTURE_PIXELS = 1600
_BRIEFLY = {"Cache-Control": "private, max-age=300"}
_transcoding = threading.Semaphore(2)


@router.get("")
def playback(server: Server, file: FileId) -> models.Playback:
    """How a file can be played."""
    offline = not is_at_hand(path := server.path_of(file))
    return models.Playback(offline=offline, direct=bool(_mime(path)), preview_seconds=PREVIEW_SECONDS)


@router.get("/still", response_class=Response)
def thumbnail(server: Server, file: FileId, t: models.Seconds = 0) -> Response:
    """The WebP thumbnail of the stretch at `t`. It needs no drive."""
    if (image := still(server.library.store, server.path_of(file), t)) is None:
        raise HTTPException(404, "No thumbnail is stored, and the file is offline.")
    return Response(image, media_type="image/webp", headers=_BRIEFLY)


@router.get("/picture", response_class=Response)
def picture(server: Server, file: FileId, t: models.Seconds = 0) -> Response:
    """A large JPEG of a photo, or of the frame at `t`."""
    with _transcoding, open_media(_seekable(server, file)) as media:
        return Response(next(media.at([t])).jpeg(_PICTURE_PIXELS, 85), media_type="image/jpeg", headers=_BRIEFLY)


@router.get("/video", response_class=FileResponse)
def video(server: Server, file: FileId) -> FileResponse:
    """The file itself, with ranges, if it is a video that browsers play."""
    if not (mime := _mime(path := _online(server, file))):
        raise HTTPException(415, "Browsers cannot play this file as it is. Use its previews.")
    return FileResponse(path, media_type=mime)


@router.get("/preview/{start}", response_class=FileResponse)
def preview(server: Server, file: FileId, start: Annotated[int, InPath(ge=0, le=10**7)]) -> FileResponse:
    """A few seconds from `start` on, as a small MP4 made on demand."""
    path = _online(server, file)
    made = server.scratch / f"{number_of(file, stamp(path).version)}-{start}.mp4"
    with server.previewing[made]:
        if not made.exists():
            with _transcoding:
                write_preview(Clip(_seekable(server, file), start, start + PREVIEW_SECONDS), made)
    for old in list(server.previewing)[:-_PREVIEWS_KEPT]:
        if old != made and server.previewing.pop(old, None) is not None:
            old.unlink(missing_ok=True)
    return FileResponse(made, media_type="video/mp4")


def _mime(path: Path) -> str | None:
    return None if isinstance(path, Remote) else plays_in_browser(path)


def _seekable(server: State, file: str) -> Path:
    """The file, made quick to enter at any time by what indexing learnt of it."""
    with open_media(path := _online(server, file)) as media:
        for (duration,) in server.library.store.execute("SELECT duration FROM files WHERE id = ?", (int(file, 16),)):
            if isinstance(media, Video):
                media.trust_length(duration)
    return path


def _online(server: State, file: str) -> Path:
    if not is_at_hand(path := server.path_of(file)):
        raise HTTPException(404, "The file is offline. Plug in its drive.")
    return path
