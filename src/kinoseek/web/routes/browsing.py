"""Routes that list files and folders without a query, and that keep searches."""

import dataclasses
from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import BaseModel, Field

from kinoseek.core.types import Kind
from kinoseek.searching.hits import Per
from kinoseek.web.responses import AsciiJSON
from kinoseek.web.routes.fields import MAX_ROWS, Count, FilterFields, Removal, Words, still_url, typed_path
from kinoseek.web.state import Server

router = APIRouter(prefix="/api")


class ListingFields(FilterFields):
    offset: Count = 0
    limit: int = Field(100, ge=1, le=MAX_ROWS)
    stills: bool = Field(False, description="Include each thumbnail as a data URL.")


class FileRow(BaseModel):
    """A whole file as a span. `time` is that of its thumbnail."""

    id: str
    path: str
    kind: Kind
    start: float
    end: float
    time: float
    duration: float
    day: str | None
    offline: bool
    still: str | None


class FileListing(BaseModel):
    total: int
    files: list[FileRow]


class FolderRow(BaseModel):
    path: str
    name: str
    files: int = Field(description="In it and below it.")
    offline: bool
    has_subfolders: bool


class FacetValue(BaseModel):
    value: str
    count: int


class KeptSearch(FilterFields):
    q: Words = ""
    said: Words = ""
    text: Words = ""
    per: Per = "moment"


class SearchName(BaseModel):
    name: Words


class NamedSearch(SearchName):
    fields: KeptSearch


@router.get("/files", response_model=FileListing)
def files(server: Server, asked: Annotated[ListingFields, Query()]) -> AsciiJSON:
    """The files in a folder and below it that pass the filters, newest first."""
    folder = typed_path(asked.folder) if asked.folder else None
    page = server.library.browse.files(
        folder, only=asked.only(), recursive=True, offset=asked.offset, limit=asked.limit
    )
    rows = []
    for file in page.files:
        middle = file.duration / 2  # the start is often black, or a slate
        row = {name: getattr(file, name) for name in ("path", "kind", "start", "end", "duration", "offline")}
        still = still_url(server, file.asset, middle) if asked.stills else None
        rows.append(row | {"id": file.asset, "time": middle, "day": file.date, "still": still})
    return AsciiJSON({"total": page.total, "files": rows})


@router.get("/folders", response_model=list[FolderRow])
def folders(server: Server, parent: Words = "") -> AsciiJSON:
    """The folders in a folder; without one, the drives."""
    rows = [
        {
            "path": folder.path,
            "name": folder.name,
            "files": folder.files,
            "offline": not folder.online,
            "has_subfolders": folder.has_subfolders,
        }
        for folder in server.library.browse.folders(typed_path(parent) if parent else None)
    ]
    return AsciiJSON(rows)


@router.get("/culprits")
def culprits(server: Server, asked: Annotated[FilterFields, Query()]) -> list[str]:
    """The filters that together leave no file."""
    names = server.library.browse.culprits(asked.within(), asked.only())
    return ["folder" if name == "within" else name for name in names]


@router.get("/facets")
def facets(server: Server) -> dict[str, list[FacetValue]]:
    """The values that the filters `camera`, `size`, `rate` and `tag` can take."""
    held = server.library.browse.facets()
    return {
        "camera": [FacetValue(value=name, count=count) for name, count in held.cameras.items()],
        "size": [FacetValue(value=str(lines), count=count) for lines, count in held.sizes.items()],
        "rate": [FacetValue(value=f"{rate:g}", count=count) for rate, count in held.rates.items()],
        "tag": [FacetValue(value=name, count=count) for name, count in held.tags.items()],
    }


@router.get("/searches", response_model=list[NamedSearch])
def searches(server: Server) -> AsciiJSON:
    """The saved searches that `GET /api/search` can run, which are those in one folder at most."""
    rows = []
    for search in server.library.searches.all():
        if len(search.within) <= 1:
            words = {"q": search.query, "said": search.said, "text": search.text}
            fields = (
                dataclasses.asdict(search.only) | words | {"folder": next(iter(search.within), ""), "per": search.per}
            )
            rows.append({"name": search.name, "fields": {name: value for name, value in fields.items() if value}})
    return AsciiJSON(rows)


@router.post("/searches")
def save_search(server: Server, asked: NamedSearch) -> None:
    """Keep a search under a name."""
    fields = asked.fields
    server.library.searches.save(
        asked.name,
        fields.q.strip() or None,
        said=fields.said.strip() or None,
        text=fields.text.strip() or None,
        within=fields.within(),
        only=fields.only(),
        per=fields.per,
    )


@router.delete("/searches")
def delete_search(server: Server, asked: SearchName) -> Removal:
    """Remove a saved search."""
    return Removal(undo=server.library.searches.delete(asked.name).id)
