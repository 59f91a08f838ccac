"""Where kinoseek keeps things by default."""

import os
from pathlib import Path

import platformdirs


def library_folder(given: str | os.PathLike[str] | None = None) -> Path:
    default = os.environ.get("KINOSEEK_LIBRARY") or platformdirs.user_data_path("kinoseek") / "library"
    return Path(given or default).expanduser().absolute()


def cache_folder() -> Path:
    """Holds only what can be made again, such as converted models."""
    default = platformdirs.user_cache_path("kinoseek")
    return Path(os.environ.get("KINOSEEK_CACHE") or default).expanduser().absolute()
