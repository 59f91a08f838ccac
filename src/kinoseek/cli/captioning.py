"""caption."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

import kinoseek
from kinoseek.cli.options import (
    AddressOption,
    CacheOption,
    ColumnOption,
    EngineOption,
    JsonOption,
    LayoutOption,
    MediaOption,
    SetOption,
    columns_from,
    settings_from,
)
from kinoseek.cli.output import clock, print_json, print_table, progress_bar, say, short

app = Typer()


@app.command()
def caption(
    paths: Annotated[list[Path], Argument(metavar="PATH...", help="Files, folders or tables of spans.")],
    out: Annotated[Path | None, Option(metavar="FILE.parquet", help="Write a table to train on.")] = None,
    endpoint: Annotated[str | None, Option(metavar="URL", help="Send frames to this OpenAI-compatible server.")] = None,
    caption_model: Annotated[str | None, Option(help="A vision-language model, or the endpoint's model.")] = None,
    changes: SetOption = None,
    media: MediaOption = None,
    layout: LayoutOption = None,
    columns: ColumnOption = None,
    engine: EngineOption = "local",
    address: AddressOption = None,
    library: CacheOption = None,
    as_json: JsonOption = False,
) -> None:
    """Caption clips that are already cut.

    kinoseek caption clips/ --out captions.parquet
    """
    named = {"endpoint": endpoint, "caption_model": caption_model}
    with progress_bar() as on_progress:
        rows = kinoseek.caption(
            paths,
            out=out,
            settings=settings_from(changes) | {key: value for key, value in named.items() if value is not None},
            media=media,
            layout=layout,
            columns=columns_from(columns),
            engine=engine,
            address=address,
            library=library,
            on_progress=on_progress,
        )
    captioned = [row for row in rows if row.caption]
    if as_json:
        print_json(rows)
    elif not out:
        print_table(
            ["File", ">From", "Caption"], [(short(row.path), clock(row.start), row.caption) for row in captioned]
        )
    say(f"{f'Wrote {out}: ' if out else ''}{len(captioned)} clips captioned; {len(rows) - len(captioned)} skipped")
