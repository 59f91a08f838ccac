"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Option

LibraryOption = Annotated[
    Path | None,
    Option("--library", metavar="DIR", help="The library. Default: KINOSEEK_LIBRARY, or your data folder."),
]
ModelOption = Annotated[
    str | None, Option("--model", help="A Hub name or a folder. Default: the library's model, else SigLIP 2.")
]
AnyModelOption = Annotated[str | None, Option("--model", help="A Hub name or a folder. Default: SigLIP 2.")]
CacheOption = Annotated[
    Path | None, Option("--library", metavar="DIR", help="The library that caches results.")
]
MediaOption = Annotated[
    Path | None, Option("--media", metavar="DIR", help="Where the videos are, if not near DATA.")
]
LayoutOption = Annotated[
    str | None, Option("--layout", help="A published layout by name. Default: recognised.")
]
JsonOption = Annotated[bool, Option("--json", help="Print JSON Lines, and nothing else, on standard output.")]
