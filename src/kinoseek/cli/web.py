"""serve."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

import kinoseek
from kinoseek.cli.asking import ANSWERING_HELP, EndpointOption
from kinoseek.cli.options import CpuOption, LibraryOption, ModelOption

app = Typer()


@app.command()
def serve(
    paths: Annotated[list[Path] | None, Argument(metavar="[PATH]...", help="Folders to index meanwhile.")] = None,
    port: Annotated[int | None, Option(min=0, max=65535, help="Default: 8765, or any free port.")] = None,
    host: Annotated[str, Option(help="Any address but loopback needs a token in KINOSEEK_TOKEN.")] = "127.0.0.1",
    open_page: Annotated[bool, Option("--open/--no-open", help="Open the page in your browser.")] = True,
    cpu: CpuOption = None,
    model: ModelOption = None,
    ask_model: Annotated[str | None, Option(help=ANSWERING_HELP)] = None,
    endpoint: EndpointOption = None,
    library: LibraryOption = None,
) -> None:
    """Search, ask, play and export in a web page; also a JSON API."""
    kinoseek.serve(
        paths or (),
        host=host,
        port=port,
        open=open_page,
        cpu=cpu,
        library=library,
        model=model,
        ask_model=ask_model,
        endpoint=endpoint,
    )
