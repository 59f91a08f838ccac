"""embed."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option, Typer

import kinoseek
from kinoseek.cli.options import (
    AddressOption,
    ColumnOption,
    EngineOption,
    JsonOption,
    LayoutOption,
    LibraryOption,
    MediaOption,
    ModelOption,
    columns_from,
)
from kinoseek.cli.output import print_json, progress_bar, say
from kinoseek.core.memory import share_one_heap

app = Typer()


@app.command()
def embed(
    out: Annotated[Path, Option(metavar="FILE.parquet", help="The file to write.")],
    paths: Annotated[
        list[Path] | None,
        Argument(metavar="[PATH]...", help="Files, folders or tables of clips. Default: the whole library."),
    ] = None,
    per: Annotated[
        Literal["file", "moment"] | None, Option(help="What a row stands for. Default: file, but moment for a library.")
    ] = None,
    model: ModelOption = None,
    protocol: Annotated[
        Literal["search", "paper"], Option(help="As `index` works, or in float on the frames of the model's paper.")
    ] = "search",
    quality: Annotated[Literal["fast", "balanced", "best"] | None, Option(help="As for `index`.")] = None,
    media: MediaOption = None,
    layout: LayoutOption = None,
    columns: ColumnOption = None,
    engine: EngineOption = "local",
    address: AddressOption = None,
    library: LibraryOption = None,
    as_json: JsonOption = False,
) -> None:
    """Write the vectors of files, clips or a whole library to Parquet.

    kinoseek embed clips.csv --out vectors.parquet
    """
    share_one_heap()
    with progress_bar() as on_progress:
        report = kinoseek.embed(
            paths or [],
            out=out,
            per=per,
            model=model,
            protocol=protocol,
            quality=quality,
            media=media,
            layout=layout,
            columns=columns_from(columns),
            engine=engine,
            address=address,
            library=library,
            on_progress=on_progress,
        )
    if as_json:
        print_json([report])
    say(f"Wrote {report.out}: {report.rows} vectors of {report.dim} values; {report.unreadable} unreadable")
