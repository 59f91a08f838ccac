"""export."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Option, Typer

import kinoseek
from kinoseek.cli.changes import piped_hits
from kinoseek.cli.options import JsonOption, LibraryOption
from kinoseek.cli.output import print_json, progress_bar, say, short
from kinoseek.core.errors import UsageError
from kinoseek.exporting.formats import Editor, Format

app = Typer()

_HOW = 'Pipe them in: kinoseek search "a dog" --json | kinoseek export --editor premiere --out selects'


@app.command()
def export(
    out: Annotated[Path, Option(metavar="PATH", help="A new file, or a folder for clips.", readable=False)],
    project: Annotated[str | None, Option(metavar="NAME", help="A project, in place of standard input.")] = None,
    editor: Annotated[Editor | None, Option(help="Write the timeline that this program reads.")] = None,
    format: Annotated[Format | None, Option(help="Default: by the ending of --out; none means clips.")] = None,
    handles: Annotated[float, Option(metavar="SECONDS", help="Extra time before and after each hit.")] = 0.0,
    max_size: Annotated[
        int | None, Option(metavar="PIXELS", help="The most for the shorter side of a reel or sequence, such as 1080.")
    ] = None,
    copy: Annotated[bool, Option("--copy", help="Cut clips without re-encoding, at full quality.")] = False,
    library: LibraryOption = None,
    as_json: JsonOption = False,
) -> None:
    """Turn hits into clips, a reel, a contact sheet, a table or a timeline.

    kinoseek search "a dog" --json | kinoseek export --editor premiere --out selects
    """
    from kinoseek.exporting.logged import selects_of

    hits = piped_hits() if project is None else selects_of(project, library)
    if not hits:
        raise UsageError(f"There are no hits on standard input. {_HOW}")
    with progress_bar() as on_progress:
        try:
            report = kinoseek.export(
                hits,
                out,
                format=format,
                editor=editor,
                handles=handles,
                max_size=max_size,
                copy=copy,
                library=library,
                on_progress=on_progress,
            )
        except KeyboardInterrupt:  # the bar would say that finished work is kept
            say("Stopped. Nothing was exported.")
            sys.exit(130)
    if as_json:
        print_json([report])
    for problem in report.problems:
        say(str(problem), "yellow")
    for note in report.notes:
        say(note)
    written = short(report.files[0]) if len(report.files) == 1 else f"{len(report.files)} files"
    say(f"Wrote {written}. Hits: {len(hits)}, of which {len(report.problems)} with problems.")
