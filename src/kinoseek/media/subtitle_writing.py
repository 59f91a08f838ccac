"""Write cues as an SRT or a WebVTT file."""

import html
import os
import re
from collections.abc import Sequence
from pathlib import Path

from kinoseek.core import atomic
from kinoseek.core.errors import KinoseekError, UsageError
from kinoseek.media.cues import Cue

_ZERO_WIDTH = "\N{WORD JOINER}"
_MARKUP = re.compile(r"<(?=[/\w])|\{(?=\\)|--(?=>)")


def check_subtitle_path(path: Path) -> None:
    """Before any work is done."""
    if path.suffix.lower() not in (".srt", ".vtt"):
        raise UsageError(f"A transcript is written as .srt or .vtt, so its name cannot be {path.name}.")
    if not path.parent.is_dir():
        raise KinoseekError(f"There is no folder {path.parent}.")
    if os.path.lexists(path):
        raise _taken(path)


def write_subtitles(cues: Sequence[Cue], path: Path) -> None:
    """The ending chooses the format. A file that exists is never replaced."""
    check_subtitle_path(path)
    text = _srt(cues) if path.suffix.lower() == ".srt" else _webvtt(cues)
    with atomic.draft_in(path.parent) as draft:
        draft.write_bytes(text.encode(errors="replace"))
        try:
            atomic.commit(draft, path, overwrite=False)
        except FileExistsError:
            raise _taken(path) from None


def _taken(path: Path) -> KinoseekError:
    return KinoseekError(f"{path} exists already, and a transcript never overwrites. Choose another name.")


def _srt(cues: Sequence[Cue]) -> str:
    blocks = []
    for number, cue in enumerate(cues, start=1):
        # SRT has no escapes. An invisible mark keeps text from being taken for a tag or a timing.
        text = _MARKUP.sub(rf"\g<0>{_ZERO_WIDTH}", cue.text)
        blocks.append(f"{number}\n{_clock(cue.start, ',')} --> {_clock(cue.end, ',')}\n{text}\n\n")
    return "".join(blocks)


def _webvtt(cues: Sequence[Cue]) -> str:
    blocks = [
        f"{_clock(cue.start, '.')} --> {_clock(cue.end, '.')}\n{html.escape(cue.text, False)}\n\n" for cue in cues
    ]
    return "".join(["WEBVTT\n\n", *blocks])


def _clock(seconds: float, decimal_mark: str) -> str:
    whole_seconds, milliseconds = divmod(round(seconds * 1000), 1000)
    minutes, whole_seconds = divmod(whole_seconds, 60)
    hours, minutes = divmod(minutes, 60)
    return f"{hours:02}:{minutes:02}:{whole_seconds:02}{decimal_mark}{milliseconds:03}"
