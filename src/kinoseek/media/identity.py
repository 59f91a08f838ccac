"""Tell whether a file has changed, and whether two files are the same."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import xxhash


class Stamp(NamedTuple):
    """What the file system says of a file, at the price of one `stat`."""

    version: str  # differs after any write, even one that restores the modification time
    inode: str  # survives a move within a drive; some drives renumber at each mount
    size: int


def stamp(path: Path) -> Stamp:
    stat = os.stat(path)
    return Stamp(f"{stat.st_size}:{stat.st_mtime_ns}:{stat.st_ctime_ns}", str(stat.st_ino), stat.st_size)


def fingerprint(path: Path, tick: Callable[[], None] = lambda: None) -> str:
    """Hash every byte: takes from one camera can agree in size, head and tail. `tick` may raise to stop."""
    digest = xxhash.xxh3_128()
    with open(path, "rb") as file:
        while block := file.read(1 << 20):
            digest.update(block)
            tick()
    return digest.hexdigest()
