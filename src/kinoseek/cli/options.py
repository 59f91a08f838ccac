"""Options that several commands share."""

import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Option

from kinoseek.cli.output import reserve_stdout
from kinoseek.core.errors import UsageError

LibraryOption = Annotated[
    Path | None, Option("--library", metavar="DIR", help="The library. Default: KINOSEEK_LIBRARY, or your data folder.")
]
ModelOption = Annotated[
    str | None, Option("--model", help="A Hub name or a folder. Default: the library's model, else SigLIP 2.")
]
AnyModelOption = Annotated[str | None, Option("--model", help="A Hub name or a folder. Default: SigLIP 2.")]
CacheOption = Annotated[Path | None, Option("--library", metavar="DIR", help="The library that caches results.")]
MediaOption = Annotated[Path | None, Option("--media", metavar="DIR", help="Where the videos are, if not near DATA.")]
LayoutOption = Annotated[str | None, Option("--layout", help="A published layout by name. Default: recognised.")]
ColumnOption = Annotated[
    list[str] | None, Option("--column", metavar="FIELD=NAME", help="A column of your table, such as caption=title.")
]
JsonOption = Annotated[
    bool, Option("--json", callback=reserve_stdout, help="Print JSON Lines, and nothing else, on standard output.")
]
SetOption = Annotated[list[str] | None, Option("--set", metavar="KEY=VALUE", help="Change a setting of the recipe.")]
CpuOption = Annotated[float | None, Option(metavar="PERCENT", help="The most of the machine that indexing may use.")]
EngineOption = Annotated[Literal["local", "ray"], Option(help="Where files are read and embedded.")]
AddressOption = Annotated[
    str | None, Option(metavar="HOST:PORT", help="The Ray cluster to join. Default: RAY_ADDRESS, or a private one.")
]


def columns_from(given: list[str] | None) -> dict[str, str]:
    columns = {}
    for text in given or []:
        field, equals, name = text.partition("=")
        if not equals:
            raise UsageError(f"--column takes FIELD=NAME, such as caption={text}, and not {text!r} alone.")
        columns[field] = name
    return columns


def settings_from(changes: list[str] | None) -> dict[str, Any]:
    return dict(map(_setting, changes or []))


def _setting(text: str) -> tuple[str, Any]:
    key, equals, value = text.partition("=")
    if not equals:
        raise UsageError(f"--set takes KEY=VALUE, not {text!r}.")
    try:
        return key.strip(), tomllib.loads(f"value = {value}")["value"]
    except tomllib.TOMLDecodeError:  # a bare word or path
        return key.strip(), value
