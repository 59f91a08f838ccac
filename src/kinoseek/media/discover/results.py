"""What a survey of folders finds. Paths are absolute strings, as making a `Path` costs more than a `stat`."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from kinoseek.media.identity import size_in

Role = Literal["subtitles", "proxy", "thumbnail", "raw", "live", "render", "frame"]
Reason = Literal["ignored", "written by kinoseek", "not a regular file", "cannot be listed"]
Known = Callable[[str, str], bool]  # takes a path and a version


class Companion(NamedTuple):
    """A file that belongs to another, and so is no footage of its own."""

    path: str
    role: Role
    version: str

    @property
    def size(self) -> int:
        return size_in(self.version)


class Found(NamedTuple):
    """One piece of footage, with enough to tell whether it or a companion has changed."""

    version: str  # as `Stamp.version`; that of a frame sequence covers all its frames
    inode: str  # as `Stamp.inode`
    companions: tuple[Companion, ...] = ()
    proxy: str | None = None  # a companion to take pictures from: it is quicker, or the original cannot be read
    source: str | None = None  # what to stamp, hash and open, if not the path itself

    @property
    def size(self) -> int:
        return size_in(self.version)


@dataclass(slots=True)
class Survey:
    """All that some folders hold: footage, companions, what was left out on purpose, and the rest."""

    files: dict[str, Found] = field(default_factory=dict)
    other_endings: Counter[str] = field(default_factory=Counter)  # such as ".pdf"; "" counts names with no ending
    mount_points: set[str] = field(default_factory=set)  # folders on another device than their parent
    left_out: dict[str, Reason] = field(default_factory=dict)  # files, and folders for what they hold
