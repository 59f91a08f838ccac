"""The forms that an export can take."""

from pathlib import Path
from typing import Literal

from kinoseek.core.errors import UsageError

Format = Literal["clips", "reel", "sheet", "csv", "otio", "fcpxml", "edl"]
SUFFIXES: dict[Format, str] = {
    "clips": "",  # a folder
    "reel": ".mp4",
    "sheet": ".jpg",
    "csv": ".csv",
    "otio": ".otio",
    "fcpxml": ".fcpxml",
    "edl": ".edl",
}
_FORMAT_OF: dict[str, Format] = {suffix: name for name, suffix in SUFFIXES.items()}
_FORMAT_OF |= {".jpeg": "sheet", ".png": "sheet"}


def choose_format(out: Path, given: Format | None) -> Format:
    if given is None:
        given = "clips" if out.is_dir() and out.suffix.lower() not in _FORMAT_OF else _FORMAT_OF.get(out.suffix.lower())
    if given is None:
        endings = ", ".join(filter(None, _FORMAT_OF))
        raise UsageError(f"No format ends in {out.suffix}. Use {endings}, no ending for clips, or name the format.")
    if given not in SUFFIXES:
        raise UsageError(f"There is no format {given!r}. Choose from {', '.join(SUFFIXES)}.")
    return given
