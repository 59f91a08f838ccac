"""The names of numbered frames. The pattern path `shot.[0001-0072].png` stands for all the frames in that range."""

import errno
import io
import re
from pathlib import Path
from typing import NamedTuple

SEQUENCE_RATE = 24  # frames a second; stills state none

_NUMBERED = re.compile(r"(|.*[^0-9])([0-9]{1,12})([^0-9]*\.[^.]+)", re.DOTALL)
_PATTERN = re.compile(r"(.*)\[([0-9]{1,12})-([0-9]{1,12})\]([^0-9]*\.[^.]+)", re.DOTALL)


class FrameName(NamedTuple):
    """A file name, split at the last number of its stem."""

    head: str
    digits: str
    tail: str

    @property
    def number(self) -> int:
        return int(self.digits)

    def __str__(self) -> str:
        return self.head + self.digits + self.tail


def split_number(name: str) -> FrameName | None:
    match = _NUMBERED.fullmatch(name)
    return FrameName(*match.groups()) if match else None


def pattern_name(first: FrameName, last: FrameName) -> str:
    return f"{first.head}[{first.digits}-{last.digits}]{first.tail}"


def frames_of(path: Path) -> list[Path] | None:
    """The frames that a pattern path stands for, in order. None for any other path, or a file that is named so."""
    match = _PATTERN.fullmatch(path.name) if "]" in path.name else None
    if match is None or path.exists():
        return None
    head, first, last, tail = match.groups()
    frames = []
    for sibling in path.parent.iterdir():
        name = split_number(sibling.name)
        if name and (name.head, name.tail) == (head, tail) and int(first) <= name.number <= int(last):
            frames.append((name.number, sibling))
    if not frames:
        raise FileNotFoundError(errno.ENOENT, "none of its frames is there", str(path))
    return [frame for _, frame in sorted(frames)]


def blank_movie(frame_count: int) -> io.BytesIO:
    """A tiny movie as long as a sequence, with no sound, subtitles or tags. It is the sequence's container."""
    header = f"YUV4MPEG2 W4 H4 F{SEQUENCE_RATE}:1 Ip A1:1 Cmono\n".encode()
    frame = b"FRAME\n" + bytes(4 * 4)
    return io.BytesIO(header + frame * frame_count)
