"""Tell whether a file has changed, and whether two files are the same."""

import os
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import xxhash

from kinoseek.core.remote import ObjectStatus, Remote
from kinoseek.media.files import open_file, shard_member
from kinoseek.media.numbering import frames_of

BLOCK_BYTES = 1 << 20
_SAMPLED_PLACES = 4
_SAMPLED_BYTES = 4096  # at each


class Stamp(NamedTuple):
    """What the file system says of a file, at the price of one `stat`."""

    version: str  # differs after any write, even one that restores the modification time
    inode: str  # survives a move within a drive; some drives renumber at each mount
    size: int


class Identity(NamedTuple):
    """What a file's bytes say of it."""

    fingerprint: str
    sample: str | None


class Digest:
    """Takes a file's bytes in order, and gives what `fingerprint` and `sample` would."""

    def __init__(self, size: int, *, samples: bool) -> None:
        self._whole = xxhash.xxh3_128()
        self._sampled = [(place, bytearray()) for place in _sampled_places(size) if samples]
        self._position = 0

    def add(self, block: bytes) -> None:
        self._whole.update(block)
        for place, sampled in self._sampled:
            offset = place - self._position
            sampled += block[max(0, offset) : max(0, offset + _SAMPLED_BYTES)]
        self._position += len(block)

    def identity(self) -> Identity:
        sampled = b"".join(data for _, data in self._sampled)
        return Identity(self._whole.hexdigest(), xxhash.xxh3_64_hexdigest(sampled) if self._sampled else None)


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
            while block := file.read(BLOCK_BYTES):
                digest.update(block)
                tick()
    return digest.hexdigest()


def sample(path: Path) -> str | None:
    """Hash a few bytes: enough to tell most files of one size apart. None unless it is a file of its own on a drive."""
    if not has_sample(path):
        return None
    digest = xxhash.xxh3_64()
    with open_file(path) as file:
        for place in _sampled_places(os.fstat(file.fileno()).st_size):
            file.seek(place)
            digest.update(file.read(_SAMPLED_BYTES))
    return digest.hexdigest()


def has_sample(path: Path) -> bool:
    return not isinstance(path, Remote) and not shard_member(path) and not frames_of(path)


def _sampled_places(size: int) -> list[int]:
    return [size * number // _SAMPLED_PLACES for number in range(_SAMPLED_PLACES)]
