"""browse and searches."""

import dataclasses
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option, Typer

import kinoseek
from kinoseek.cli.options import JsonOption, LibraryOption
from kinoseek.cli.output import clock, print_json, print_table, say, short

app = Typer()


@app.command()
def browse(
    folder: Annotated[
        Path | None, Argument(help="Default: the drives, and the newest files of all.", readable=False)
    ] = None,
    order: Annotated[Literal["date", "name"], Option(help="By date, the newest come first.")] = "date",
    recursive: Annotated[bool, Option("--recursive", help="Also the files in its subfolders.")] = False,
    offset: Annotated[int, Option(min=0, help="How many files to pass over.")] = 0,
    limit: Annotated[int, Option(min=0, help="How many files to list.")] = 50,
    library: LibraryOption = None,
    as_json: JsonOption = False,
) -> None:
    """List a folder as the library knows it, also while its drive is away."""
    folders, page = kinoseek.browse(
        folder, order=order, recursive=recursive, offset=offset, limit=limit, library=library
    )
    if as_json:
        print_json({"kind": "folder", **dataclasses.asdict(own)} for own in folders)
        print_json(page.files)
        return
    if folders:
        folder_rows = [(short(own.path), own.files, None if own.online else "offline") for own in folders]
        print_table(["Folder", ">Files", ""], folder_rows)
    if page.files:
        rows = [(own.date, clock(own.duration) if own.duration else own.kind, short(own.path)) for own in page.files]
        print_table(["Date", ">Length", "File"], rows)
    shown_until = offset + len(page.files)
    if shown_until < page.total:
        say(f"{page.total - shown_until} more; --offset {shown_until} goes on.")


@app.command()
def searches(
    delete: Annotated[str | None, Option(metavar="NAME", help="Delete this one first.")] = None,
    library: LibraryOption = None,
    as_json: JsonOption = False,
) -> None:
    """List the searches that `search --save` has kept."""
    saved = kinoseek.searches(delete=delete, library=library)
    if as_json:
        print_json(dataclasses.asdict(own) | {"only": _filters_of(own)} for own in saved)
        return
    rows = []
    for own in saved:
        options = {"said": own.said, "text": own.text, "like": own.like, "in": " or ".join(map(str, own.within))}
        given = {name: value for name, value in options.items() if value} | _filters_of(own)
        rows.append((own.name, own.query, ", ".join(f"{name} {value}" for name, value in given.items())))
    print_table(["Name", "Query", "Filters"], rows)


def _filters_of(search: "kinoseek.SavedSearch") -> dict[str, object]:
    given = {name: value for name, value in vars(search.only).items() if value is not None}
    return {name: str(value) if name in ("since", "until") else value for name, value in given.items()}
