"""backup and repair."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, Typer

import kinoseek
from kinoseek.cli.options import JsonOption, LibraryOption
from kinoseek.cli.output import print_json, say

if TYPE_CHECKING:
    from kinoseek.indexing.upkeep.repairing import RepairReport

app = Typer()


@app.command()
def backup(
    dest: Annotated[Path, Argument(metavar="DEST", help="A new or empty folder, or this library's earlier backup.")],
    library: LibraryOption = None,
    as_json: JsonOption = False,
) -> None:
    """Copy the library, even while it is in use. The copy opens with --library DEST."""
    report = kinoseek.backup(dest, library=library)
    if as_json:
        print_json([report])
    else:
        say(f"Backed up {report.bytes / 1e6:.1f} MB to {report.path}.")


@app.command()
def repair(
    source: Annotated[
        Path | None, Option("--from", metavar="DIR", help="A backup to take what is lost from. Default: the latest.")
    ] = None,
    model: Annotated[str | None, Option(help="The library's model, if its name is lost too.")] = None,
    library: LibraryOption = None,
    as_json: JsonOption = False,
) -> None:
    """Salvage a damaged library. A sound one is not touched."""
    report = kinoseek.repair(library=library, backup=source, model=model)
    if as_json:
        print_json([report])
    elif not report.problems:
        say("The library is sound. Nothing was changed.")
    else:
        for problem in report.problems:
            say(f"{problem.path} was damaged: {problem.cause}.")
        for line in report.notes + (_account(report) if report.set_aside else []):
            say(line)


def _account(report: "RepairReport") -> list[str]:
    lost = "an unknown number" if report.lost is None else report.lost
    lines = [f"Files kept whole: {report.kept}. Kept in part: {report.incomplete}. Lost: {lost}."]
    if report.backup:
        lines.append(f"What was lost was looked for in the backup at {report.backup}.")
    lines.append(f"The damaged file is kept as {report.set_aside}. Restart `kinoseek serve` if it is running.")
    if report.incomplete or report.lost != 0:
        lines.append("Run `kinoseek index` on your folders. It redoes only what was lost.")
        lines += [f"  {folder}" for folder in report.to_index]
    return lines
