"""tag, note, rate, log, history and undo."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

import kinoseek
from kinoseek.cli.changes import hits_from, print_change
from kinoseek.cli.options import JsonOption, LibraryOption
from kinoseek.cli.output import clock, print_json, print_table, say, short

app = Typer()

PathsArgument = Annotated[
    list[Path] | None,
    Argument(metavar="[PATH]...", help="Files or folders. Default: the hits on standard input.", readable=False),
]


@app.command()
def tag(
    tags: Annotated[str, Argument(help="One tag, or several with commas between them.")],
    paths: PathsArgument = None,
    remove: Annotated[bool, Option("--remove", help="Take them off.")] = False,
    library: LibraryOption = None,
    as_json: JsonOption = False,
) -> None:
    """Tag hits or files.

    kinoseek search "a dog" --all --json | kinoseek tag pets
    """
    names = [name for name in tags.split(",") if name.strip()]
    print_change(kinoseek.tag(hits_from(paths, "tag TAG"), names, remove=remove, library=library), as_json)


@app.command()
def note(
    text: Annotated[str, Argument(help="With --remove, an empty text stands for every note.")],
    paths: PathsArgument = None,
    remove: Annotated[bool, Option("--remove", help="Take off the notes with this text.")] = False,
    library: LibraryOption = None,
    as_json: JsonOption = False,
) -> None:
    """Put a note on hits or files."""
    print_change(kinoseek.note(hits_from(paths, "note TEXT"), text, remove=remove, library=library), as_json)


@app.command()
def rate(
    rating: Annotated[int, Argument(help="From 1 to 5; 0 takes the rating off.")],
    paths: PathsArgument = None,
    library: LibraryOption = None,
    as_json: JsonOption = False,
) -> None:
    """Rate hits or files."""
    print_change(kinoseek.rate(hits_from(paths, "rate 5"), rating, library=library), as_json)


@app.command()
def log(
    paths: Annotated[
        list[Path] | None, Argument(metavar="[PATH]...", help="Only these files or folders.", readable=False)
    ] = None,
    library: LibraryOption = None,
    as_json: JsonOption = False,
) -> None:
    """List tags, notes and ratings. With --json they are hits."""
    entries = kinoseek.log(paths or None, library=library)
    if as_json:
        print_json(entries)
        return
    rows = []
    for entry in entries:
        times = (None, None) if entry.whole else (clock(entry.start), clock(entry.end))
        state = None if entry.state == "present" else entry.state
        rows.append((short(entry.path), state, *times, entry.kind, entry.text or entry.rating))
    if rows:
        print_table(["File", "", ">From", ">To", "Kind", ""], rows)
    else:
        say("Nothing is logged.")


@app.command()
def history(
    top: Annotated[int, Option(min=1, help="How many.")] = 20,
    library: LibraryOption = None,
    as_json: JsonOption = False,
) -> None:
    """List the latest changes to projects, the log and saved searches."""
    changes = kinoseek.history(top=top, library=library)
    if as_json:
        print_json(changes)
        return
    rows = [(own.id, own.time[:19].replace("T", " "), own.summary, "undone" if own.undone else None) for own in changes]
    print_table([">Change", "When", "What", ""], rows)


@app.command()
def undo(
    change: Annotated[int | None, Argument(help="Its number in `kinoseek history`. Default: the last.")] = None,
    library: LibraryOption = None,
    as_json: JsonOption = False,
) -> None:
    """Undo a change to projects, the log or saved searches."""
    print_change(kinoseek.undo(change, library=library), as_json)
