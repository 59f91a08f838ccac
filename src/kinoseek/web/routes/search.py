"""Routes that search."""

import dataclasses
import json
import re
from functools import partial
from typing import Annotated, Self

import anyio.to_thread
from fastapi import APIRouter, Query, Request, Response
from pydantic import BaseModel, Field, model_validator

from kinoseek.core.errors import NothingIndexedError, UsageError
from kinoseek.core.types import Kind
from kinoseek.searching.hits import Evidence, Hit, Hits, Per
from kinoseek.searching.query import parse
from kinoseek.signals.picture.browsing import records_of, scores_of
from kinoseek.signals.picture.records import Records, vectors_of
from kinoseek.signals.retrieval import Example
from kinoseek.web import jobs
from kinoseek.web.responses import AsciiJSON, while_connected
from kinoseek.web.routes.fields import FILE_AS_BODY, ID_PATTERN, MAX_ROWS, Count, FileId, FilterFields, Words, still_url
from kinoseek.web.state import Server, State, Upload

router = APIRouter(prefix="/api")

MAX_HITS = 10_000
_MOMENT = re.compile(rf"({ID_PATTERN})@(\d+(?:\.\d+)?)")
_SAME_INSTANT = 0.0011  # seconds: a hit's time is rounded, and may then lie just before its stretch


class PictureQuery(BaseModel):
    q: Words = Field("", description="A description, with any quoted or excluded words.")
    like: str = Field("", max_length=64, description="`ID@SECONDS` of a moment, or the id of an uploaded example.")


class SearchFields(PictureQuery, FilterFields):
    said: Words = Field("", description="A phrase that must be said.")
    text: Words = Field("", description="A phrase that must be on screen.")
    per: Per = "moment"
    top: int = Field(10, ge=1, le=MAX_ROWS)
    offset: Count = Field(0, description="How many of the best hits to pass over.")
    stills: bool = Field(False, description="Include each thumbnail as a data URL.")

    @model_validator(mode="after")
    def _check_depth(self) -> Self:
        if self.offset + self.top > MAX_HITS:
            raise ValueError(f"only the best {MAX_HITS} hits can be reached")
        return self


class HitRow(BaseModel):
    """A hit, as `kinoseek search --json` gives it. `id` is its asset."""

    id: str
    query: str
    rank: int
    path: str
    start: float
    end: float
    time: float
    score: float
    weak: bool
    said: str | None
    asset: str
    confidence: float
    offline: bool
    timecode: str | None
    evidence: list[Evidence]
    kind: Kind
    duration: float
    volume: str
    copies: list[str]
    companions: list[str]
    still: str | None = None


class StretchRow(BaseModel):
    start: float
    end: float
    time: float
    score: float | None


class UploadedExample(BaseModel):
    id: str


@router.get("/search", response_model=list[HitRow])
async def search(server: Server, asked: Annotated[SearchFields, Query()]) -> AsciiJSON:
    """Ranked hits. The header `Kinoseek-Notes` lists, as JSON, what a signal could not search."""
    return await anyio.to_thread.run_sync(_answer, server, asked, limiter=server.search_turns)


@router.get("/files/{file}/stretches", response_model=list[StretchRow])
def stretches(server: Server, file: FileId, asked: Annotated[PictureQuery, Query()]) -> AsciiJSON:
    """Each stretch of a file's picture, and how well it matches if there is a query."""
    records = _records(server, file)
    example = _example(server, asked.like)
    text = asked.q.strip()
    scored = scores_of(records, parse(text, example), server.library.encoder) if text or example else None
    scores = [None] * len(records) if scored is None else scored.tolist()
    rows = zip(records[["start", "end", "time"]].tolist(), scores, strict=True)
    return AsciiJSON([{"start": start, "end": end, "time": time, "score": score} for (start, end, time), score in rows])


@router.post("/examples", openapi_extra=FILE_AS_BODY)
async def upload_example(server: Server, request: Request) -> UploadedExample:
    """Takes a picture or short clip as the body. Its id serves as `like`. Only its vector and a thumbnail are kept."""
    with server.scratch.folder() as folder:
        path = folder / "upload"
        with path.open("wb") as file:
            async for block in request.stream():
                file.write(block)
        job = partial(jobs.embed_upload, path=path, encoder=server.library.encoder)
        vector, thumbnail = await while_connected(request, server.upload_pool.run(job))
    return UploadedExample(id=server.uploads.add(Upload(Example("an uploaded example", vector), thumbnail)))


@router.get("/examples/{name}", response_class=Response)
async def example_thumbnail(server: Server, name: str) -> Response:
    """The WebP thumbnail of an uploaded example."""
    return Response(server.uploads.get(name).thumbnail, media_type="image/webp")


def _answer(server: State, asked: SearchFields) -> AsciiJSON:
    try:
        hits = server.library.search(
            asked.q if asked.q.strip() else None,
            like=_example(server, asked.like),
            said=asked.said.strip() or None,
            text=asked.text.strip() or None,
            within=asked.within(),
            only=asked.only(),
            per=asked.per,
            top=asked.offset + asked.top,
        )
    except NothingIndexedError:
        hits = Hits()
    rows = [hit_row(server, hit, asked.stills) for hit in hits[asked.offset :]]
    is_filtered_out = not hits and server.library.browse.culprits(asked.within(), asked.only())
    notes = [] if is_filtered_out else hits.notes  # the page names the filters in its own words
    return AsciiJSON(rows, headers={"Kinoseek-Notes": json.dumps(notes)})


def hit_row(server: State, hit: Hit, with_still: bool) -> dict[str, object]:
    row = {field.name: getattr(hit, field.name) for field in dataclasses.fields(hit)} | {"id": hit.asset}
    if with_still:
        row["still"] = still_url(server, hit.asset, hit.time)
    return row


def _records(server: State, file: str) -> Records:
    return records_of(server.library.catalogue, server.library.encoder, server.asset(file).id)


def _example(server: State, like: str) -> Example | None:
    if not like:
        return None
    moment = _MOMENT.fullmatch(like)
    if moment is None:
        return server.uploads.get(like).example
    records = _records(server, moment[1])
    if not len(records):
        raise UsageError("Sound has no picture to find the like of.")
    after = records["start"].searchsorted(float(moment[2]) + _SAME_INSTANT, "right")
    return Example(like, vectors_of(records[max(0, int(after) - 1)]))
