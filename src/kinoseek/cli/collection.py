"""collect."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option, Typer

import kinoseek
from kinoseek.cli.options import JsonOption, LayoutOption, SetOption, settings_from
from kinoseek.cli.output import print_json, progress_bar, say

app = Typer()


@app.command()
def collect(
    source: Annotated[Path, Argument(help="A list of tasks or actions, a list of video ids, or a table of URLs.")],
    out: Annotated[Path, Option(metavar="DIR", help="The collection's folder.")],
    recipe: Annotated[
        Literal["howto100m", "internvid"] | None, Option(help="Whose queries and rules to use for a list.")
    ] = None,
    exclude: Annotated[list[Path] | None, Option(metavar="FILE", help="Ids to leave out, such as a test set.")] = None,
    limit: Annotated[int | None, Option(metavar="ROWS", help="Read only the first rows.")] = None,
    allow: Annotated[
        list[str] | None, Option(metavar="NETWORK", help="A private address or network that may be reached.")
    ] = None,
    allow_private: Annotated[bool, Option("--allow-private", help="Let any address be reached.")] = False,
    retry_failed: Annotated[bool, Option("--retry-failed", help="Also try again what failed for good.")] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Read and count the rows, but make no request.")] = False,
    layout: LayoutOption = None,
    changes: SetOption = None,
    as_json: JsonOption = False,
) -> None:
    """Download videos or photos, with their captions, subtitles and metadata.

    kinoseek collect tasks.txt --recipe howto100m --out raw
    """
    with progress_bar() as on_progress:
        report = kinoseek.collect(
            source,
            out=out,
            recipe=recipe,
            layout=layout,
            exclude=exclude or (),
            limit=limit,
            settings=settings_from(changes),
            allow=allow or (),
            allow_private=allow_private,
            retry_failed=retry_failed,
            dry_run=dry_run,
            on_progress=on_progress,
        )
    if as_json:
        print_json([report])
    for verb, kinds in (("skipped", report.skipped), ("failed", report.failed)):
        for kind, count in kinds.items():
            say(f"{count} {verb}: {kind}", "dim")
    say(f"In {report.out}: {report}")
