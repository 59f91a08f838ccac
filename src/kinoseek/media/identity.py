"""Tell whether a file has changed, and whether two files are the same."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import xxhash

from kinoseek.media.files import file_stat, open_file


class Stamp(NamedTuple):
    """What the file system says of a file, at the price of one `stat`."""

    version: str  # differs after any write, even one that restores the modification time
    inode: str  # survives a move within a drive; some drives renumber at each mount
    size: int


def stamp(path: Path) -> Stamp:
    stat, offset, size = file_stat(path)
    return Stamp(version_of(stat, size), f"{stat.st_ino}+{offset}", size)


def version_of(stat: Any, size: int | None = None) -> str:
    return f"{stat.st_size if size is None else size}:{stat.st_mtime_ns}:{stat.st_ctime_ns}"


def fingerprint(path: Path, tick: Callable[[], None] = lambda: None) -> str:
    """Hash every byte: takes from one camera can agree in size, head and tail. `tick` may raise to stop."""
    digest = xxhash.xxh3_128()
    with open_file(path) as file:
        while block := file.read(1 << 20):
            digest.update(block)
            tick()
    return digest.hexdigest()
