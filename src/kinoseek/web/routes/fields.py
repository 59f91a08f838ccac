"""What several routes take or give. A file's `id` is that of its asset."""

import datetime
import re
from pathlib import Path
from typing import Annotated

import fastapi
from pydantic import BaseModel, Field

from kinoseek.core.errors import UsageError
from kinoseek.core.remote import as_path
from kinoseek.core.types import Kind
from kinoseek.library.assets import Filter, asset_id_of
from kinoseek.media.pictures import data_url
from kinoseek.searching.query import MAX_QUERY_CHARACTERS
from kinoseek.web.state import State

MAX_ROWS = 1000  # in one answer
MAX_SELECTS = 10_000  # in one request
ID_PATTERN = "[0-7][0-9a-f]{15}"
FileId = Annotated[str, fastapi.Path(pattern=f"^{ID_PATTERN}$")]
Id = Annotated[str, Field(pattern=f"^{ID_PATTERN}$")]
Seconds = Annotated[float, Field(ge=0, le=1e7, allow_inf_nan=False)]
Words = Annotated[str, Field(max_length=MAX_QUERY_CHARACTERS)]
Count = Annotated[int, Field(ge=0, le=10**9)]
RowId = Annotated[int, Field(ge=0, lt=2**63)]  # of a project, a select or anything else that people have typed
PathId = Annotated[int, fastapi.Path(ge=0, lt=2**63)]
_NOT_IN_FILE_NAMES = re.compile(r"[^\w ,()&'+-]")
_MAX_NAME_CHARACTERS = 60
FILE_AS_BODY = {
    "requestBody": {"content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}}
}


class FilterFields(BaseModel):
    """Which files a search or a listing may give."""

    folder: Words = Field("", description="Only this folder or file.")
    kind: Kind | None = None
    since: datetime.date | None = Field(None, description="The first day of shooting.")
    until: datetime.date | None = None
    min_length: Seconds | None = None
    max_length: Seconds | None = None
    camera: Words | None = None
    reel: Words | None = None
    min_size: Count | None = Field(None, description="Of the shorter side, in pixels.")
    max_size: Count | None = None
    rate: Seconds | None = Field(None, description="Frames a second.")
    tag: Words | None = None
    min_rating: int | None = Field(None, ge=1, le=5)

    def within(self) -> list[Path]:
        return [typed_path(self.folder)] if self.folder else []

    def only(self) -> Filter:
        names = FilterFields.model_fields.keys() - {"folder"}
        return Filter(**{name: getattr(self, name) for name in names})


class SpanOfFile(BaseModel):
    """A hit, or any other span, that is to be kept or exported."""

    id: Id
    start: Seconds
    end: Seconds
    time: Seconds | None = None
    query: Words | None = None
    said: Words | None = None

    def as_hit(self) -> dict[str, object]:
        return self.model_dump(exclude={"id"}) | {"asset": self.id}


class Removal(BaseModel):
    undo: RowId | None = Field(description="For `POST /api/restorations`. It is null if nothing was removed.")


def typed_path(text: str) -> Path:
    """A path as a user gives it. File managers copy one in quotes."""
    if "\0" in text:
        raise UsageError("A path cannot hold a null character.")
    stripped = text.strip()
    if len(stripped) > 1 and stripped[0] == stripped[-1] and stripped[0] in "\"'":
        return as_path(stripped[1:-1])
    return as_path(text.lstrip())


def file_name(title: str) -> str:
    """A project's name as one that any system takes for a file."""
    return _NOT_IN_FILE_NAMES.sub("_", title)[:_MAX_NAME_CHARACTERS].strip() or "selects"


def still_url(server: State, asset: str, time: float) -> str | None:
    """A thumbnail as a data URL, which spares the page a request for each."""
    image = server.library.catalogue.thumbnails.at(asset_id_of(asset), time)
    return data_url(image, "webp") if image else None
