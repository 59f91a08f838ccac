"""index, search, status, forget and demo."""

import itertools
import os
from collections import Counter
from dataclasses import asdict
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option, Typer

import kinoseek
from kinoseek.cli.options import AddressOption, CpuOption, EngineOption, JsonOption, LibraryOption, ModelOption
from kinoseek.cli.output import clock, print_json, print_table, progress_bar, say, short
from kinoseek.core.errors import UsageError
from kinoseek.core.remote import is_at_hand
from kinoseek.core.textfile import read_lines

app = Typer()
_DAY = "%Y-%m-%d"


@app.command()
def index(
    paths: Annotated[list[Path], Argument(metavar="PATH...", help="Folders or files.", readable=False)],
    speech: Annotated[bool, Option("--speech", help="Then transcribe the videos that have no subtitles.")] = False,
    speech_model: Annotated[str | None, Option(help="A Whisper model. Default: openai/whisper-base.")] = None,
    quality: Annotated[
        Literal["fast", "balanced", "best"] | None, Option(help="Default: the library's last, else balanced.")
    ] = None,
    watch: Annotated[bool, Option("--watch", help="Keep running, and index files as they arrive.")] = False,
    cpu: CpuOption = None,
    coarse_first: Annotated[
        bool | None, Option(help="Make everything roughly searchable first. Default: above 10 GB of new video.")
    ] = None,
    engine: EngineOption = "local",
    address: AddressOption = None,
    model: ModelOption = None,
    library: LibraryOption = None,
    as_json: JsonOption = False,
) -> None:
    """Add or refresh videos and photos."""
    options: dict[str, Any] = {"speech": speech, "speech_model": speech_model, "quality": quality, "cpu": cpu}
    options |= {"coarse_first": coarse_first, "engine": engine, "address": address}
    with progress_bar() as options["on_progress"], kinoseek.Library(library, model=model) as opened:
        if watch:
            say("Watching; Ctrl-C stops it.")
        for report in opened.watch(paths, **options) if watch else [opened.index(paths, **options)]:
            if as_json:
                print_json([report])


@app.command()
def search(
    query: Annotated[str | None, Argument(help="What to look for.")] = None,
    paths: Annotated[
        list[Path] | None, Argument(metavar="[PATH]...", help="Index what is new here, and search only here.")
    ] = None,
    like: Annotated[Path | None, Option(metavar="FILE", help="An example picture or clip.")] = None,
    said: Annotated[str | None, Option(metavar="WORDS", help="A phrase in the subtitles or transcript.")] = None,
    within: Annotated[
        list[Path] | None, Option("--in", metavar="PATH", help="Search only this indexed folder or file.")
    ] = None,
    kind: Annotated[Literal["video", "photo"] | None, Option(help="Only videos, or only photos.")] = None,
    since: Annotated[datetime | None, Option(formats=[_DAY], help="Only what was shot on or after this day.")] = None,
    until: Annotated[datetime | None, Option(formats=[_DAY], help="Only what was shot on or before it.")] = None,
    min_length: Annotated[float | None, Option(metavar="SECONDS", min=0, help="Only files this long or more.")] = None,
    max_length: Annotated[float | None, Option(metavar="SECONDS", min=0, help="Only files this long or less.")] = None,
    per: Annotated[Literal["moment", "file"], Option(help="One hit a moment, or one a file.")] = "moment",
    top: Annotated[int, Option(min=1, help="Hits for each query.")] = 10,
    queries: Annotated[
        Path | None, Option(metavar="FILE", exists=True, dir_okay=False, help="One query a line.")
    ] = None,
    model: ModelOption = None,
    library: LibraryOption = None,
    as_json: JsonOption = False,
) -> None:
    """Find moments by a description, an example, spoken words, or several.

    kinoseek search "a dog catches a ball" ~/Videos
    """
    paths = paths or []
    if query and (like or said or queries) and os.path.exists(query):
        paths = [Path(query), *paths]
        query = None
    if query is not None and queries:
        raise UsageError(f"Give a query or --queries, not both. If {query!r} is a path, it does not exist.")
    with progress_bar() as on_progress:
        hits = kinoseek.search(
            read_lines(queries) if queries else query,
            paths,
            like=like,
            said=said,
            only=kinoseek.Filter(kind, since and since.date(), until and until.date(), min_length, max_length),
            within=within or (),
            per=per,
            top=top,
            library=library,
            model=model,
            on_progress=on_progress,
        )
    if as_json:
        print_json({name: value for name, value in asdict(hit).items() if value is not None} for hit in hits)
    else:
        _print_hits(hits)
    if not hits:
        say("Nothing found." + " Videos without subtitles need `kinoseek index --speech`." * bool(said))


@app.command()
def status(library: LibraryOption = None, as_json: JsonOption = False) -> None:
    """List the library's files and what became of each."""
    files = kinoseek.status(library=library)
    if as_json:
        print_json(files)
        return
    rows = [
        (
            f.state,
            clock(f.duration) if f.duration else f.kind,
            f.width and f"{f.width}x{f.height}",
            short(f.path),
            f.reason,
        )
        for f in files
    ]
    if rows:
        print_table(["State", ">Length", ">Size", "File", "Reason"], rows)
    say(", ".join(f"{n} {state}" for state, n in Counter(f.state for f in files).items()) or "The library is empty.")


@app.command()
def forget(
    paths: Annotated[list[Path], Argument(metavar="PATH...", help="Folders or files.", readable=False)],
    library: LibraryOption = None,
    as_json: JsonOption = False,
) -> None:
    """Remove files from the library. The files themselves are not touched."""
    count = kinoseek.forget(paths, library=library)
    if as_json:
        print_json([{"forgotten": count}])
    say(f"{count} forgotten")


@app.command()
def demo(query: Annotated[str, Argument(help="What to look for.")] = "a cat", as_json: JsonOption = False) -> None:
    """Search a small sample that is made on the spot, in a library of its own."""
    sample = kinoseek.make_sample()
    search(query, [sample], top=3, library=sample / ".library", as_json=as_json)


def _print_hits(hits: "list[kinoseek.Hit]") -> None:
    starts = [at for at, hit in enumerate(hits) if hit.rank == 1]
    for first, last in itertools.pairwise([*starts, len(hits)]):
        rows = [
            (
                hit.rank,
                f"{hit.score:.3f}",
                *((clock(hit.start), clock(hit.end), clock(hit.time)) if hit.end else (None, None, "photo")),
                short(hit.path),
                ", ".join(
                    ["weak"] * hit.weak + ["offline"] * (not is_at_hand(hit.path)) + [f'"{hit.said}"'] * bool(hit.said)
                ),
            )
            for hit in hits[first:last]
        ]
        print_table([">#", ">Score", ">From", ">To", ">Best", "File", ""], rows, hits[first].query)
        if all(hit.weak for hit in hits[first:last]):
            say("Nothing matches well; these are only the nearest. Try describing what is in the picture.")
