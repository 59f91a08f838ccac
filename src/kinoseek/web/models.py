"""What the API takes and gives. A file's `id` is text, as JavaScript cannot hold 63 bits in a number."""

import datetime
from typing import Annotated

from pydantic import BaseModel, Field

from kinoseek.core.progress import Progress
from kinoseek.core.types import Kind
from kinoseek.exporting.formats import Format
from kinoseek.searching.hits import Per
from kinoseek.searching.query import MAX_QUERY_CHARACTERS

MAX_TOP, MAX_SELECTS = 1000, 1000
ID = "^[0-7][0-9a-f]{15}$"
Seconds = Annotated[float, Field(ge=0, le=1e7, allow_inf_nan=False)]
Words = Annotated[str, Field(max_length=MAX_QUERY_CHARACTERS)]


class Match(BaseModel):
    q: Words = Field("", description="A description of the picture.")
    like: str = Field("", max_length=64, description="`ID@SECONDS` of a moment, or the id of an uploaded example.")


class Search(Match):
    said: Words = Field("", description="A phrase that must be said.")
    folder: Words = Field("", description="Search only this folder or file.")
    kind: Kind | None = None
    since: datetime.date | None = Field(None, description="The first day of shooting.")
    until: datetime.date | None = None
    min_length: Seconds | None = None
    max_length: Seconds | None = None
    per: Per = "moment"
    top: int = Field(10, ge=1, le=MAX_TOP)
    stills: bool = Field(False, description="Include each thumbnail as a data URL.")


class WebHit(BaseModel):
    query: str
    rank: int
    path: str
    start: float
    end: float
    time: float
    score: float
    weak: bool
    said: str | None
    id: str
    kind: Kind
    duration: float
    offline: bool
    still: str | None = None


class Stretch(BaseModel):
    start: float
    end: float
    time: float
    score: float | None


class Playback(BaseModel):
    offline: bool
    direct: bool = Field(description="Whether the file itself plays in a browser. If not, use previews.")
    preview_seconds: int


class Problem(BaseModel):
    path: str
    state: str
    reason: str | None


class Status(BaseModel):
    files: int
    hours: float
    folders: list[str]
    offline: list[str] = Field(description="Folders that cannot be reached now.")
    problem_count: int
    problems: list[Problem] = Field(description="The first few files that failed or were read only in part.")
    indexing: Progress | None
    exporting: Progress | None
    waiting: list[str] = Field(description="Folders added here that are not finished.")
    error: str | None = Field(description="Why the last folder added here could not be indexed.")


class Folder(BaseModel):
    path: Words
    speech: bool = False


class Select(BaseModel):
    id: str = Field(pattern=ID)
    start: Seconds
    end: Seconds
    time: Seconds | None = None
    query: Words | None = None
    said: Words | None = None


class Export(BaseModel):
    selects: list[Select] = Field(min_length=1, max_length=MAX_SELECTS)
    format: Format
    handles: Seconds = 0.0


class Made(BaseModel):
    id: str


class Exported(BaseModel):
    url: str
    problems: list[str]
