"""Tell whether a file has changed, and whether two files are the same."""

import os
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import xxhash

from kinoseek.core.remote import ObjectStatus
from kinoseek.media.files import open_file, shard_member
from kinoseek.media.numbering import frames_of

_BLOCK_BYTES = 1 << 20


class Stamp(NamedTuple):
    """What the file system says of a file, at the price of one `stat`."""

    version: str  # differs after any write, even one that restores the modification time
    inode: str  # survives a move within a drive; some drives renumber at each mount
    size: int


def stamp(path: Path) -> Stamp:
    """The stamp of a file, a member of a shard, or a whole frame sequence."""
    frames = frames_of(path)
    if frames:
        stamps = [stamp(frame) for frame in frames]
        *_, version = running_versions(frame.version for frame in stamps)
        return Stamp(version, stamps[0].inode, sum(frame.size for frame in stamps))
    member = shard_member(path)
    if member:
        status = member.holder.stat()
        return Stamp(version_of(status, member.size), f"{status.st_ino}+{member.offset}", member.size)
    status = path.stat()
    return Stamp(version_of(status), f"{status.st_ino}+0", status.st_size)


def version_of(status: os.stat_result | ObjectStatus, size: int | None = None) -> str:
    return f"{status.st_size if size is None else size}:{status.st_mtime_ns}:{status.st_ctime_ns}"


def size_in(version: str) -> int:
    return int(version.partition(":")[0])


def running_versions(frame_versions: Iterable[str]) -> Iterator[str]:
    """The version of a sequence that ends at each frame in turn: its size, its latest change, and a sum of times."""
    total_size = 0
    latest = 0
    checksum = 0
    for version in frame_versions:
        size, modified, changed = map(int, version.split(":"))
        total_size += size
        latest = max(latest, modified)
        checksum = (checksum + modified + changed) % 2**63
        yield f"{total_size}:{latest}:{checksum}"


def fingerprint(path: Path, tick: Callable[[], None] = lambda: None) -> str:
    """Hash every byte: takes from one camera can agree in size, head and tail. `tick` may raise to stop."""
    digest = xxhash.xxh3_128()
    for part in frames_of(path) or [path]:
        with open_file(part) as file:
            while block := file.read(_BLOCK_BYTES):
                digest.update(block)
                tick()
    return digest.hexdigest()
