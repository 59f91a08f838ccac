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


def as_spelled_on_disk(path: Path) -> Path:
    """An absolute path in the letter case that its drive stores, where the drive ignores case, as macOS does."""
    if path.parent == path:
        return path
    parent = as_spelled_on_disk(path.parent)
    other_case = parent / path.name.swapcase()
    try:
        if other_case.name == path.name or not os.path.exists(other_case):  # spares listing a large folder
            return parent / path.name
        names = os.listdir(parent)
    except OSError:
        return parent / path.name
    alike = [name for name in names if name.casefold() == path.name.casefold()]
    is_respelled = len(alike) == 1 and os.path.exists(path)
    return parent / (alike[0] if is_respelled else path.name)
