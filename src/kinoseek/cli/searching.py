"""search and demo."""

import dataclasses
import itertools
import os
from collections import Counter
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option, Typer

import kinoseek
from kinoseek.cli.options import JsonOption, LibraryOption, ModelOption
from kinoseek.cli.output import clock, print_json, print_table, progress_bar, say, short
from kinoseek.core.errors import UsageError
from kinoseek.core.textfile import read_lines

app = Typer()

_DAY = "%Y-%m-%d"


@app.command()
def search(
    query: Annotated[
        str | None, Argument(help='What to look for. "Quoted words" must be there; -word and "without X" exclude.')
    ] = None,
    paths: Annotated[
        list[Path] | None, Argument(metavar="[PATH]...", help="Index what is new here, and search only here.")
    ] = None,
    like: Annotated[Path | None, Option(metavar="FILE", help="An example picture or clip.")] = None,
    said: Annotated[str | None, Option(metavar="WORDS", help="A phrase in the subtitles or transcript.")] = None,
    text: Annotated[str | None, Option(metavar="WORDS", help="A phrase on screen.")] = None,
    within: Annotated[
        list[Path] | None, Option("--in", metavar="PATH", help="Search only this indexed folder or file.")
    ] = None,
    kind: Annotated[Literal["video", "photo", "sound"] | None, Option(help="Only files of this kind.")] = None,
    since: Annotated[datetime | None, Option(formats=[_DAY], help="Only what was shot on or after this day.")] = None,
    until: Annotated[datetime | None, Option(formats=[_DAY], help="Only what was shot on or before it.")] = None,
    min_length: Annotated[float | None, Option(metavar="SECONDS", min=0, help="Only files this long or more.")] = None,
    max_length: Annotated[float | None, Option(metavar="SECONDS", min=0, help="Only files this long or less.")] = None,
    camera: Annotated[str | None, Option(metavar="NAME", help="Only what a camera with this name shot.")] = None,
    reel: Annotated[str | None, Option(metavar="NAME", help="Only this reel.")] = None,
    min_size: Annotated[int | None, Option(metavar="PIXELS", min=0, help="Of the shorter side, as 1080.")] = None,
    max_size: Annotated[int | None, Option(metavar="PIXELS", min=0, help="Of the shorter side.")] = None,
    rate: Annotated[float | None, Option(metavar="FPS", min=0, help="Only this frame rate, as 29.97.")] = None,
    tag: Annotated[str | None, Option(help="Only the moments that have this tag.")] = None,
    min_rating: Annotated[
        int | None, Option(min=1, max=5, help="Only the moments that are rated this or more.")
    ] = None,
    per: Annotated[Literal["moment", "file"], Option(help="One hit a moment, or one a file.")] = "moment",
    top: Annotated[int | None, Option(min=1, help="Hits for each query. Default: 10.")] = None,
    every: Annotated[bool, Option("--all", help="Every hit that is not weak.")] = False,
    queries: Annotated[
        Path | None, Option(metavar="FILE", exists=True, dir_okay=False, help="One query a line.")
    ] = None,
    save: Annotated[str | None, Option(metavar="NAME", help="Also keep this search under a name.")] = None,
    saved: Annotated[str | None, Option(metavar="NAME", help="Run a search that was kept.")] = None,
    model: ModelOption = None,
    library: LibraryOption = None,
    as_json: JsonOption = False,
) -> None:
    """Find moments by what is seen, said, written or named. With filters alone, list the files.

    kinoseek search "a dog catches a ball" ~/Videos
    """
    paths = paths or []
    if query is not None and (queries or ((like or said or text) and _is_meant_as_path(query))):
        if not os.path.exists(query):
            raise UsageError(f"Give a query or --queries, not both. If {query!r} is a path, it does not exist.")
        paths = [Path(query), *paths]
        query = None
    only = kinoseek.Filter(
        kind=kind,
        since=since.date() if since else None,
        until=until.date() if until else None,
        min_length=min_length,
        max_length=max_length,
        camera=camera,
        reel=reel,
        min_size=min_size,
        max_size=max_size,
        rate=rate,
        tag=tag,
        min_rating=min_rating,
    )
    with progress_bar() as on_progress:
        hits = kinoseek.search(
            read_lines(queries) if queries else query,
            paths,
            like=like,
            said=said,
            text=text,
            only=only,
            within=within or (),
            per=per,
            top=top,
            all=every,
            save=save,
            saved=saved,
            library=library,
            model=model,
            on_progress=on_progress,
        )
    if as_json:
        print_json(map(hit_row, hits))
    else:
        _print_by_query(hits)
    if every or not hits:
        say(f"{len(hits)} found." if hits else "Nothing found.")
    for volume, count in Counter(hit.volume for hit in hits if hit.offline).items():
        say(f"{count} of the hits are offline, on {volume}.")
    for note in hits.notes:
        say(note)


@app.command()
def demo(query: Annotated[str, Argument(help="What to look for.")] = "a cat", as_json: JsonOption = False) -> None:
    """Search a small sample that is made on the spot, in a library of its own."""
    sample = kinoseek.make_sample()
    search(query, [sample], top=3, library=sample / ".library", as_json=as_json)


def _is_meant_as_path(argument: str) -> bool:
    """Where no description is needed, the first argument may be either. A mere word is never guessed to be a path."""
    if not os.path.exists(argument):
        return False
    is_spelled_as_path = "/" in argument or os.sep in argument or argument in (".", "..")
    if is_spelled_as_path or (os.path.isfile(argument) and Path(argument).suffix):
        return True
    raise UsageError(
        f"{argument!r} could be a description, or the folder or file of that name here. For the folder write "
        f"./{argument}; for the description write '{argument} ', with a space."
    )


def hit_row(hit: "kinoseek.Hit") -> dict[str, object]:
    row = dataclasses.asdict(hit)
    if hit.said is None:
        del row["said"]
    return row


def _print_by_query(hits: "Sequence[kinoseek.Hit]") -> None:
    starts = [at for at, hit in enumerate(hits) if hit.rank == 1]
    for first, last in itertools.pairwise([*starts, len(hits)]):
        own = hits[first:last]
        print_hits(own, own[0].query)
        if all(hit.weak for hit in own):
            say("Nothing matches well; these are only the nearest.")


def print_hits(hits: "Sequence[kinoseek.Hit]", title: str | None = None) -> None:
    rows = [(hit.rank, f"{hit.confidence:.0%}", *_times(hit), short(hit.path), _remarks(hit)) for hit in hits]
    print_table([">#", ">Sure", ">From", ">To", ">Best", "File", ""], rows, title)


def _times(hit: "kinoseek.Hit") -> tuple[str | None, str | None, str]:
    if hit.kind == "photo":
        return None, None, "photo"
    return clock(hit.start), clock(hit.end), clock(hit.time)


def _remarks(hit: "kinoseek.Hit") -> str:
    remarks = [word for word, holds in (("weak", hit.weak), ("offline", hit.offline)) if holds]
    remarks += [f'{item.kind} "{item.text}"' for item in hit.evidence if item.text]
    if hit.copies:
        remarks.append(f"also {short(hit.copies[0])}")
    if len(hit.copies) > 1:
        remarks.append(f"and {len(hit.copies) - 1} more")
    return ", ".join(remarks)
