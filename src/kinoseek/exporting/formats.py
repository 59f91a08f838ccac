"""The forms that an export can take, and which of them each editing program reads."""

from pathlib import Path
from typing import Literal

from kinoseek.core.errors import UsageError

Format = Literal["clips", "reel", "sheet", "csv", "otio", "fcpxml", "xmeml", "edl"]
Editor = Literal["premiere", "final-cut", "resolve", "avid"]

SUFFIXES: dict[Format, str] = {
    "clips": "",  # a folder
    "reel": ".mp4",
    "sheet": ".jpg",
    "csv": ".csv",
    "otio": ".otio",
    "fcpxml": ".fcpxml",
    "xmeml": ".xml",
    "edl": ".edl",
}
# The first of each is the one that keeps the most.
_FORMATS_READ: dict[Editor, tuple[Format, ...]] = {
    "premiere": ("xmeml", "edl"),
    "final-cut": ("fcpxml",),
    "resolve": ("fcpxml", "xmeml", "otio", "edl"),
    "avid": ("edl",),
}
FORMAT_OF_EDITOR = {editor: formats[0] for editor, formats in _FORMATS_READ.items()}
USUAL_EDITOR: dict[Format, Editor] = {"xmeml": "premiere", "fcpxml": "final-cut"}  # where none is named

_FORMAT_OF_SUFFIX: dict[str, Format] = {suffix: name for name, suffix in SUFFIXES.items()}
_FORMAT_OF_SUFFIX |= {".jpeg": "sheet", ".png": "sheet"}


def choose_format(out: Path, given: Format | None, editor: Editor | None) -> tuple[Format, Path]:
    """The format, and the path to write. For an editor, a name without a known ending gets the right one."""
    if given is not None and given not in SUFFIXES:
        raise UsageError(f"There is no format {given!r}. Choose from {', '.join(SUFFIXES)}.")
    named = _FORMAT_OF_SUFFIX.get(out.suffix.lower())
    if editor is not None:
        return _for_editor(out, given, named if out.suffix else None, editor)
    chosen = given or named or ("clips" if out.is_dir() else None)
    if chosen is None:
        endings = ", ".join(filter(None, _FORMAT_OF_SUFFIX))
        raise UsageError(f"No format ends in {out.suffix}. Use {endings}, no ending for clips, or name the format.")
    return chosen, out


def _for_editor(out: Path, given: Format | None, named: Format | None, editor: Editor) -> tuple[Format, Path]:
    if editor not in _FORMATS_READ:
        raise UsageError(f"There is no editor {editor!r}. Choose from {', '.join(_FORMATS_READ)}.")
    chosen = given or named or FORMAT_OF_EDITOR[editor]
    if chosen not in _FORMATS_READ[editor]:
        endings = " or ".join(SUFFIXES[name] for name in _FORMATS_READ[editor])
        raise UsageError(f"A timeline for {editor} is not of the format {chosen}. End its name in {endings}.")
    if named is None and out.name:
        out = out.with_name(out.name + SUFFIXES[chosen])
    return chosen, out
