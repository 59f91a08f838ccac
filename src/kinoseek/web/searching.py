"""Routes that search, and that tell of the library."""

import dataclasses
import re
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request
from fastapi import Path as InPath
from fastapi.concurrency import run_in_threadpool

from kinoseek.core import patience
from kinoseek.core.errors import NothingIndexedError, UsageError
from kinoseek.core.remote import Remote, as_path
from kinoseek.indexing.activity import under_way
from kinoseek.library.assets import Filter
from kinoseek.library.status import overview
from kinoseek.media.pictures import data_url
from kinoseek.searching.hits import Hit
from kinoseek.searching.query import parse
from kinoseek.signals.picture.browsing import records_of, scores_of
from kinoseek.signals.picture.records import Records, vectors_of
from kinoseek.signals.retrieval import Example
from kinoseek.web import jobs, models
from kinoseek.web.drives import READ_SECONDS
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
    return AsciiJSON([_row(server, hit, asked.stills) for hit in hits])


@router.get("/files/{file}/stretches", response_model=list[models.Stretch])
def stretches(server: Server, file: FileId, asked: Annotated[models.Match, Query()]) -> AsciiJSON:
    """Each stretch of a file's picture, and how well it matches if there is a query."""
    records, like, text = _records(server, file), _example(server, asked.like), asked.q.strip()
    scored = scores_of(records, parse(text, like), server.library.encoder) if text or like else None
    scores = [None] * len(records) if scored is None else scored.tolist()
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
    progress, facts = under_way(server.library.folder), dataclasses.asdict(overview(server.library.catalogue))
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


def _row(server: State, hit: Hit, stills: bool) -> dict[str, Any]:
    row = dataclasses.asdict(hit) | {"id": hit.asset}
    image = server.library.catalogue.thumbnails.at(int(hit.asset, 16), hit.time) if stills else None
    if image:
        row["still"] = data_url(image, "webp")
    return row


def _records(server: State, file: str) -> Records:
    server.file(file)
    return records_of(server.library.catalogue, server.library.encoder, int(file, 16))


def _example(server: State, like: str) -> Example | None:
    if not (moment := re.fullmatch(rf"({models.ID[1:-1]})@(\d+(?:\.\d+)?)", like)):
        return server.examples.get(like) if like else None
    records = _records(server, moment[1])
    if not len(records):
        raise UsageError("Sound has no picture to find the like of.")
    at = max(0, int(records["start"].searchsorted(float(moment[2]), "right")) - 1)
    return Example(like, vectors_of(records[at]))
