"""Routes that search, and that tell of the library."""

import dataclasses
import re
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from fastapi import APIRouter, HTTPException, Query, Request
from fastapi import Path as InPath
from fastapi.concurrency import run_in_threadpool

from kinoseek.core import patience
from kinoseek.core.errors import NothingIndexedError, UsageError
from kinoseek.core.remote import Remote, as_path
from kinoseek.library.activity import under_way
from kinoseek.library.hits import Hit
from kinoseek.library.overview import overview
from kinoseek.library.queries import Example
from kinoseek.library.scope import Filter
from kinoseek.library.stills import stored_still
from kinoseek.media.pictures import data_url
from kinoseek.pipeline.store import number_of
from kinoseek.signals.picture.records import Records, vectors_of
from kinoseek.web import jobs, models
from kinoseek.web.drives import READ_SECONDS, is_online
from kinoseek.web.responses import AsciiJSON, while_connected
from kinoseek.web.state import Server, State

router = APIRouter(prefix="/api")
FileId = Annotated[str, InPath(pattern=models.ID)]
_UPLOAD = {"requestBody": {"content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}}}


@router.get("/search", response_model=list[models.WebHit])
def search(server: Server, asked: Annotated[models.Search, Query()]) -> AsciiJSON:
    """Ranked hits for a description, an example, a spoken phrase, or several of them."""
    try:
        hits = server.library.search(
            asked.q if asked.q.strip() else None,
            like=_example(server, asked.like),
            said=asked.said.strip() or None,
            within=[_typed_path(asked.folder)] if asked.folder else (),
            only=Filter(asked.kind, asked.since, asked.until, asked.min_length, asked.max_length),
            per=asked.per,
            top=asked.top,
        )
    except NothingIndexedError:
        return AsciiJSON([])
    return AsciiJSON([row for hit in hits for row in _rows(server, hit, asked.stills)])


@router.get("/files/{file}/stretches", response_model=list[models.Stretch])
def stretches(server: Server, file: FileId, asked: Annotated[models.Match, Query()]) -> AsciiJSON:
    """Each stretch of a file's picture, and how well it matches if there is a query."""
    records, like, text = _records(server, file), _example(server, asked.like), asked.q.strip()
    scores = server.library.scores(records, text, like).tolist() if text or like else [None] * len(records)
    times = records[["start", "end", "time"]].tolist()
    names = list(models.Stretch.model_fields)
    return AsciiJSON([dict(zip(names, (*own, score), strict=True)) for own, score in zip(times, scores, strict=True)])


@router.post("/examples", openapi_extra=_UPLOAD)
async def upload_example(server: Server, request: Request) -> models.Made:
    """Takes a picture or short clip as the body. Its id serves as `like`; only its vector is kept."""
    with server.scratch.folder() as folder:
        path = folder / "upload"
        with path.open("wb") as file:
            async for block in request.stream():
                file.write(block)
        job = partial(jobs.embed_upload, path=path, encoder=server.library.encoder)
        vector = await while_connected(request, server.upload_pool.run(job))
    return models.Made(id=server.examples.add(Example("an uploaded example", vector)))


@router.get("/status", response_model=models.Status)
def status(server: Server) -> AsciiJSON:
    """What the library holds, what failed, what is offline, and how far indexing has come."""
    waiting = server.folders.waiting.copy()  # first, so that no finished folder's files are missed
    progress, facts = under_way(server.library.folder), dataclasses.asdict(overview(server.library.store))
    facts |= {"indexing": progress and dataclasses.asdict(progress), "waiting": waiting, "error": server.folders.error}
    unreadable = server.drives.problems.copy()
    facts["problems"] += [{"path": path, "state": "unreadable", "reason": why} for path, why in unreadable.items()]
    facts["problem_count"] += len(unreadable)
    facts["exporting"] = server.export_progress and dataclasses.asdict(server.export_progress)
    return AsciiJSON(facts)


@router.post("/folders", status_code=202)
async def add_folder(server: Server, folder: models.Folder) -> None:
    """Index a folder of the server's machine, in the background."""
    path = _typed_path(folder.path)
    is_local = path.is_absolute() and not isinstance(path, Remote)
    if not (is_local and await run_in_threadpool(patience.within, READ_SECONDS, path, path.is_dir)):
        raise UsageError(f"{folder.path} is not a folder on this computer. Give its full path.")
    server.folders.add(path, folder.speech)


def _typed_path(text: str) -> Path:
    """File managers copy a path in quotes."""
    if "\0" in text:
        raise UsageError("A path cannot hold a null character.")
    return as_path(text.strip().strip("\"'"))


def _rows(server: State, hit: Hit, stills: bool) -> list[dict[str, Any]]:
    """None, if the file has just left the library."""
    store, number = server.library.store, number_of(str(hit.path))
    row = {name: getattr(hit, name) for name in hit.__slots__} | {"id": f"{number:016x}"}
    if stills and (image := stored_still(store, number, hit.time)):
        row["still"] = data_url(image, "webp")
    return [
        row | {"kind": kind, "duration": duration, "offline": not is_online(hit.path)}
        for kind, duration in store.execute("SELECT kind, duration FROM files WHERE id = ?", (number,))
    ]


def _records(server: State, file: str) -> Records:
    if (records := server.library.records(server.file(file).path)) is None:
        raise HTTPException(404, "That file is being indexed again.")
    return records


def _example(server: State, like: str) -> Example | None:
    if not (moment := re.fullmatch(rf"({models.ID[1:-1]})@(\d+(?:\.\d+)?)", like)):
        return server.examples.get(like) if like else None
    records = _records(server, moment[1])
    at = max(0, int(records["start"].searchsorted(float(moment[2]), "right")) - 1)
    return Example(like, vectors_of(records[at]))
