"""The configuration file of a model folder that `train` wrote."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from kinoseek.core import atomic
from kinoseek.core.errors import ModelError

FORMAT_VERSION = 1
CONFIG = "config.json"


def read_config(folder: Path) -> dict[str, Any] | None:
    """The configuration, or None for anything that kinoseek did not write."""
    if not (folder / CONFIG).is_file():
        return None
    try:
        config = json.loads((folder / CONFIG).read_text("utf-8"))
    except ValueError as error:
        raise ModelError(f"{folder / CONFIG} is not valid JSON: {error}") from error
    if not isinstance(config, dict) or "kinoseek_format" not in config:
        return None
    if config["kinoseek_format"] > FORMAT_VERSION:
        raise ModelError(
            f"The model at {folder} has format {config['kinoseek_format']}, and this kinoseek reads up to "
            f"{FORMAT_VERSION}. Upgrade kinoseek."
        )
    return config


def write_config(folder: Path, config: Mapping[str, object]) -> None:
    text = json.dumps({"kinoseek_format": FORMAT_VERSION, **config}, indent=1)
    atomic.write_bytes(folder / CONFIG, text.encode())
