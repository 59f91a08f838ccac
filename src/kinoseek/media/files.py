"""Open a file by path, also inside a tar shard: `shard.tar/0001.mp4` is read in place."""

import errno
import functools
import io
import os
import stat
import tarfile
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, NamedTuple, cast

from kinoseek.core.errors import MediaError
from kinoseek.core.remote import Remote
from kinoseek.media.numbering import blank_movie, frames_of

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

_NO_WAITING = getattr(os, "O_NONBLOCK", 0)  # Windows has neither the flag nor pipes among its files


class Extent(NamedTuple):
    """Where a file's bytes lie: in a file on disk, which is itself unless it is a member of a shard."""

    holder: Path
    offset: int
    size: int


def open_file(path: Path) -> BinaryIO:
    """Open a regular file for reading. Anything else raises `OSError` at once, as reading a pipe may never end.

    A sequence's pattern path gives its blank container, so that readers of sound, subtitles and tags find none.
    """
    frames = frames_of(path)
    if frames:
        return blank_movie(len(frames))
    member = shard_member(path)
    if member:
        return io.BufferedReader(_MemberReader(member))
    if isinstance(path, Remote):
        return cast(BinaryIO, path.open("rb"))
    return open(path, "rb", opener=_open_regular_file)


def is_file(path: Path) -> bool:
    """Whether a path names a regular file, a member of a shard, or a sequence that has frames."""
    is_plain_file = path.is_file() if isinstance(path, Remote) else os.path.isfile(path)
    try:
        return is_plain_file or shard_member(path) is not None or frames_of(path) is not None
    except OSError:
        return False


def shard_members(shard: Path) -> dict[str, Extent]:
    """The files in an uncompressed tar, by name."""
    return _read_members(shard, shard.stat().st_mtime_ns)


def shard_member(path: Path) -> Extent | None:
    """None unless the path leads into a shard."""
    if ".tar" not in str(path):
        return None
    for shard in path.parents:
        if shard.suffix == ".tar" and shard.is_file():
            return shard_members(shard).get(path.relative_to(shard).as_posix())
    return None


def _open_regular_file(path: str, flags: int) -> int:
    descriptor = os.open(path, flags | _NO_WAITING)
    if not stat.S_ISREG(os.fstat(descriptor).st_mode):
        os.close(descriptor)
        raise OSError(errno.EINVAL, "not a regular file", os.fspath(path))
    if _NO_WAITING:
        os.set_blocking(descriptor, True)
    return descriptor


@functools.lru_cache(maxsize=256)
def _read_members(shard: Path, version: int) -> dict[str, Extent]:
    try:
        with open_file(shard) as file, tarfile.open(fileobj=file, mode="r:") as tar:
            members = [member for member in tar if member.isfile()]
    except tarfile.TarError as error:
        raise MediaError(f"{shard} is not a whole, uncompressed tar file: {error}") from error
    return {
        Path(member.name.lstrip("/")).as_posix(): Extent(shard, member.offset_data, member.size) for member in members
    }


class _MemberReader(io.RawIOBase):
    """A member of a shard, as a file of its own."""

    def __init__(self, member: Extent) -> None:
        self._member = member
        self._shard = member.holder.open("rb", buffering=0)
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        origins = {os.SEEK_SET: 0, os.SEEK_CUR: self._position, os.SEEK_END: self._member.size}
        self._position = max(0, origins[whence] + offset)
        return self._position

    def readinto(self, buffer: "WriteableBuffer") -> int:
        remaining = max(0, self._member.size - self._position)
        self._shard.seek(self._member.offset + self._position)
        count = self._shard.readinto(memoryview(buffer)[:remaining]) or 0
        self._position += count
        return count

    def close(self) -> None:
        self._shard.close()
        super().close()
