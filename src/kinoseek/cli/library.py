"""index, status, volumes, forget and prune."""

from collections import Counter
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Exit, Option, Typer

import kinoseek
from kinoseek.cli.changes import once_confirmed, piped_hits
from kinoseek.cli.options import AddressOption, CpuOption, EngineOption, JsonOption, LibraryOption, ModelOption
from kinoseek.cli.output import clock, print_json, print_table, progress_bar, say, short
from kinoseek.core.memory import share_one_heap

app = Typer()

PathsArgument = Annotated[list[Path], Argument(metavar="PATH...", help="Folders or files.", readable=False)]
YesOption = Annotated[bool, Option("--yes", help="Also take their selects and notes out, without asking.")]


@app.command()
def index(
    paths: PathsArgument,
    speech: Annotated[
        bool | None, Option(help="Then transcribe what has no subtitles. Remembered for these folders.")
    ] = None,
    text: Annotated[bool | None, Option(help="Then read the words on screen. Remembered for these folders.")] = None,
    signals: Annotated[
        list[str] | None, Option("--signal", metavar="NAME", help="Turn on any optional signal by its name.")
    ] = None,
    speech_model: Annotated[str | None, Option(help="A Whisper model. Default: openai/whisper-base.")] = None,
    quality: Annotated[
        Literal["fast", "balanced", "best"] | None, Option(help="Default: the library's last, else balanced.")
    ] = None,
    ignore: Annotated[
        list[str] | None, Option(metavar="PATTERN", help="Leave out what matches, as in .gitignore.")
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
    """Add or refresh videos, photos and sound."""
    share_one_heap()
    options: dict[str, Any] = {
        "speech": speech,
        "text": text,
        "speech_model": speech_model,
        "quality": quality,
        "ignore": ignore or (),
        "cpu": cpu,
        "coarse_first": coarse_first,
        "engine": engine,
        "address": address,
        **dict.fromkeys(signals or (), True),
    }
    options = {name: value for name, value in options.items() if value is not None}
    with progress_bar() as on_progress, kinoseek.Library(library, model=model) as opened:
        if watch:
            say("Watching; Ctrl-C stops it.")
            for report in opened.watch(paths, on_progress=on_progress, **options):
                if as_json:
                    print_json([report])
            return
        report = opened.index(paths, on_progress=on_progress, **options)
    if as_json:
        print_json([report])
    if report.offline:
        raise Exit(1)


@app.command()
def status(
    hits: Annotated[
        Path | None,
        Option(metavar="FILE", allow_dash=True, help="Only the files of these hits, and the drives that they need."),
    ] = None,
    library: LibraryOption = None,
    as_json: JsonOption = False,
) -> None:
    """List the library's files and what became of each.

    kinoseek search "a dog" --json | kinoseek status --hits -
    """
    files = kinoseek.status(hits=_read_hits(hits) if hits else None, library=library)
    states = ["missing" if file.missing else file.state for file in files]
    if as_json:
        print_json(files)
        return
    rows = [
        (
            state,
            clock(file.duration) if file.duration else file.kind,
            f"{file.width}x{file.height}" if file.width else None,
            file.volume,
            short(file.path),
            file.reason,
        )
        for file, state in zip(files, states, strict=True)
    ]
    if rows:
        print_table(["State", ">Length", ">Size", "Volume", "File", "Reason"], rows)
    say(", ".join(f"{count} {state}" for state, count in Counter(states).items()) or "The library is empty.")
    unplugged = Counter(file.volume for file, state in zip(files, states, strict=True) if state == "offline")
    for volume, count in unplugged.items():
        say(f"Plug in {volume} for {count} of them.")
    if "missing" in states:
        say("`kinoseek index` finds those that were moved, and `kinoseek prune` forgets the rest.")


@app.command()
def volumes(
    rename: Annotated[
        tuple[str, str] | None, Option(metavar="VOLUME NAME", help="Give a volume, by its name or path, a new name.")
    ] = None,
    library: LibraryOption = None,
    as_json: JsonOption = False,
) -> None:
    """List the drives and top folders that the library's files lie on."""
    with kinoseek.Library(library) as opened:
        if rename:
            opened.rename_volume(*rename)
        found = opened.volumes()
    if as_json:
        print_json(found)
    else:
        rows = [(own.name, "online" if own.online else "offline", own.files, own.path) for own in found]
        print_table(["Volume", "State", ">Files", "Path"], rows)


@app.command()
def forget(
    paths: PathsArgument, yes: YesOption = False, library: LibraryOption = None, as_json: JsonOption = False
) -> None:
    """Remove files from the library. The files themselves are not touched."""
    count = once_confirmed(lambda agreed: kinoseek.forget(paths, yes=agreed, library=library), yes)
    if as_json:
        print_json([{"forgotten": count}])
    say(f"{count} forgotten")


@app.command()
def prune(
    dry_run: Annotated[bool, Option("--dry-run", help="Only list what would be forgotten.")] = False,
    yes: YesOption = False,
    library: LibraryOption = None,
    as_json: JsonOption = False,
) -> None:
    """Forget the files that are gone from a drive which is there. Unplugged drives are left alone."""
    gone = once_confirmed(lambda agreed: kinoseek.prune(dry_run=dry_run, yes=agreed, library=library), yes)
    if as_json:
        print_json({"path": path} for path in gone)
    elif gone:
        print_table(["Gone"], [[short(path)] for path in gone])
    say(f"{len(gone)} would be forgotten" if dry_run else f"{len(gone)} forgotten")


def _read_hits(path: Path) -> list[object]:
    from kinoseek.exporting.hits import read_json_lines

    return piped_hits() if str(path) == "-" else read_json_lines(path.read_bytes(), str(path))
