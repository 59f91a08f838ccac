"""select, and project with its commands."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

import kinoseek
from kinoseek.cli.changes import hits_from, print_change
from kinoseek.cli.options import JsonOption, LibraryOption
from kinoseek.cli.output import clock, print_json, print_table, say, short
from kinoseek.core.errors import UsageError

app = Typer()
project = Typer(help="Keep named lists of selects.", no_args_is_help=True)
app.add_typer(project, name="project")

NameArgument = Annotated[str, Argument(help="The project's name.")]
SelectsArgument = Annotated[list[int], Argument(metavar="SELECT...", help="Ids, as `project show` gives them.")]
BeforeOption = Annotated[int | None, Option(metavar="SELECT", help="Put them before this select. Default: at the end.")]


@app.command()
def select(
    project: Annotated[str, Option(metavar="NAME", help="It is made if need be.")],
    paths: Annotated[list[Path] | None, Argument(metavar="[PATH]...", help="Whole files, in place of hits.")] = None,
    before: BeforeOption = None,
    library: LibraryOption = None,
    as_json: JsonOption = False,
) -> None:
    """Append the hits on standard input to a project.

    kinoseek search "a dog" --json | kinoseek select --project Trailer
    """
    hits = hits_from(paths, "select --project NAME")
    print_change(kinoseek.select(hits, project, before=before, library=library), as_json)


@project.command("list")
def list_projects(library: LibraryOption = None, as_json: JsonOption = False) -> None:
    """List the projects."""
    projects = kinoseek.project_list(library=library)
    if as_json:
        print_json(projects)
    elif projects:
        print_table(["Project", ">Selects", "Note"], [(own.name, own.count, own.note) for own in projects])
    else:
        say("There are no projects. `kinoseek select --project NAME` makes one.")


@project.command()
def show(name: NameArgument, library: LibraryOption = None, as_json: JsonOption = False) -> None:
    """List a project's selects. With --json they are hits."""
    selects = kinoseek.project_show(name, library=library)
    if as_json:
        print_json(selects)
        return
    rows = [
        (own.id, clock(own.start), clock(own.end), short(own.path), own.state if own.offline else None, own.note)
        for own in selects
    ]
    print_table([">Select", ">From", ">To", "File", "", "Note"], rows)


@project.command()
def create(name: NameArgument, library: LibraryOption = None, as_json: JsonOption = False) -> None:
    """Make an empty project."""
    print_change(kinoseek.project_create(name, library=library), as_json)


@project.command()
def rename(name: NameArgument, new_name: str, library: LibraryOption = None, as_json: JsonOption = False) -> None:
    """Give a project another name."""
    print_change(kinoseek.project_rename(name, new_name, library=library), as_json)


@project.command()
def delete(name: NameArgument, library: LibraryOption = None, as_json: JsonOption = False) -> None:
    """Delete a project. `project undo` brings it back."""
    print_change(kinoseek.project_delete(name, library=library), as_json)


@project.command()
def edit(
    select: Annotated[int, Argument(help="Its id, as `project show` gives it.")],
    start: Annotated[float | None, Option(metavar="SECONDS", help="Its new start.")] = None,
    end: Annotated[float | None, Option(metavar="SECONDS", help="Its new end.")] = None,
    note: Annotated[str | None, Option(metavar="TEXT", help="Its new note.")] = None,
    library: LibraryOption = None,
    as_json: JsonOption = False,
) -> None:
    """Trim a select, or change its note."""
    if start is None and end is None and note is None:
        raise UsageError("Say what to change: --start, --end or --note.")
    print_change(kinoseek.project_edit(select, start=start, end=end, note=note, library=library), as_json)


@project.command()
def move(
    selects: SelectsArgument, before: BeforeOption = None, library: LibraryOption = None, as_json: JsonOption = False
) -> None:
    """Move selects within their project."""
    print_change(kinoseek.project_move(selects, before=before, library=library), as_json)


@project.command()
def remove(selects: SelectsArgument, library: LibraryOption = None, as_json: JsonOption = False) -> None:
    """Take selects out of their project."""
    print_change(kinoseek.project_remove(selects, library=library), as_json)


@project.command()
def undo(name: NameArgument, library: LibraryOption = None, as_json: JsonOption = False) -> None:
    """Undo the last change to a project, which may be its deletion."""
    print_change(kinoseek.project_undo(name, library=library), as_json)


@project.command()
def save(
    name: NameArgument,
    out: Annotated[Path, Option(metavar="FILE", help="A new file, or a project that was saved before.")],
    library: LibraryOption = None,
    as_json: JsonOption = False,
) -> None:
    """Write a project to a file that another library can load."""
    path = kinoseek.project_save(name, out, library=library)
    if as_json:
        print_json([{"path": path}])
    say(f"Wrote {short(path)}.")


@project.command()
def load(
    file: Annotated[Path, Argument(help="As `project save` wrote it.")],
    name: Annotated[str | None, Option(help="Default: the name that it was saved under.")] = None,
    library: LibraryOption = None,
    as_json: JsonOption = False,
) -> None:
    """Read a saved project. Its footage is found by content, wherever it lies here."""
    print_change(kinoseek.project_load(file, name=name, library=library), as_json)
