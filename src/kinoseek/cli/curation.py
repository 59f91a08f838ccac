"""shots and curate."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, cast

from typer import Argument, Option, Typer

import kinoseek
from kinoseek.cli.options import (
    AddressOption,
    CacheOption,
    ColumnOption,
    EngineOption,
    JsonOption,
    SetOption,
    columns_from,
    settings_from,
)
from kinoseek.cli.output import clock, print_json, print_table, progress_bar, say

if TYPE_CHECKING:
    from kinoseek.data.curate.settings import Extra

app = Typer()


@app.command()
def shots(
    video: Path,
    detector: Annotated[
        Literal["default", "content"], Option(help="`content` is the one that InternVid used.")
    ] = "default",
    library: CacheOption = None,
    as_json: JsonOption = False,
) -> None:
    """List a video's shots, and how each begins."""
    with progress_bar() as on_progress:
        rows = kinoseek.shots(video, detector=detector, library=library, on_progress=on_progress)
    if as_json:
        print_json(rows)
    else:
        print_table(
            [">From", ">To", "Transition"], [(clock(row.start), clock(row.end), row.transition) for row in rows]
        )


@app.command()
def curate(
    paths: Annotated[list[Path], Argument(metavar="PATH...", help="Folders or files; for webvid, also tables.")],
    recipe: Annotated[Literal["internvid", "howto100m", "webvid"], Option(help="Whose method to follow.")],
    out: Annotated[Path, Option(metavar="DIR", help="The dataset's folder.")],
    keep_top: Annotated[
        float | None, Option(help="The best-matching share to keep. Default: 0.3 for internvid, else 1.")
    ] = None,
    sample: Annotated[int | None, Option(help="Then draw this many clips, evenly over source videos.")] = None,
    endpoint: Annotated[str | None, Option(metavar="URL", help="Send frames to this OpenAI-compatible server.")] = None,
    caption_model: Annotated[str | None, Option(help="A SmolVLM model, or the endpoint's model.")] = None,
    write: Annotated[list[str] | None, Option(help="Also write: clips, shards, layout, interleaved, vectors.")] = None,
    scorers: Annotated[
        list[str] | None,
        Option("--scorer", metavar="FILE.py:FUNCTION", help="Your own function, which gives a column."),
    ] = None,
    columns: ColumnOption = None,
    trial: Annotated[
        int | None, Option(metavar="FILES", help="Use a sample, and project time, yield and disk.")
    ] = None,
    changes: SetOption = None,
    engine: EngineOption = "local",
    address: AddressOption = None,
    library: CacheOption = None,
    as_json: JsonOption = False,
) -> None:
    """Turn raw video into a video-text dataset.

    kinoseek curate ~/Videos --recipe internvid --out dataset
    """
    named = {"sample": sample, "endpoint": endpoint, "caption_model": caption_model}
    settings = settings_from(changes) | {key: value for key, value in named.items() if value is not None}
    with progress_bar() as on_progress:
        report = kinoseek.curate(
            paths,
            recipe=recipe,
            out=out,
            keep_top=keep_top,
            settings=settings,
            scorers=scorers or [],
            columns=columns_from(columns),
            write=cast("list[Extra]", write or []),
            trial=trial,
            engine=engine,
            address=address,
            library=library,
            on_progress=on_progress,
        )
    if as_json:
        print_json([report])
    whole = report.projection
    if whole:
        hours = whole["seconds"] / 3600
        gigabytes = whole["bytes"] / 1e9
        say(f"All {whole['files']} files: about {hours:.2f} hours, {whole['clips']} clips and {gigabytes:.2f} GB.")
    for kind, count in report.dropped.items():
        say(f"{count} dropped for {kind}", "dim")
    say(f"Wrote {report.out}: {report}" if report.written else f"In the trial: {report}")
