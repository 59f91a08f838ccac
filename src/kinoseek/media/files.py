"""Open a file by path, also inside a tar shard: `shard.tar/0001.mp4` is read in place."""

import functools
import io
import os
import tarfile
from pathlib import Path
from typing import Any, BinaryIO

from kinoseek.core.errors import MediaError
from kinoseek.core.remote import Remote


def open_file(path: Path) -> BinaryIO:
    if inside := _member(path):
        return io.BufferedReader(_Slice(*inside))
    return path.open("rb")


def file_stat(path: Path) -> tuple[os.stat_result, int, int]:
    """The status of the file on disk, and the offset and size of `path` within it."""
    if inside := _member(path):
        return inside[0].stat(), *inside[1:]
    return (stat := path.stat()), 0, stat.st_size


def is_file(path: Path) -> bool:
    return (path.is_file() if isinstance(path, Remote) else os.path.isfile(path)) or _member(path) is not None


def shard_members(shard: Path) -> dict[str, tuple[int, int]]:
    """The offset and size of each file in an uncompressed tar."""
    return _read_members(shard, shard.stat().st_mtime_ns)


@functools.lru_cache(maxsize=256)
def _read_members(shard: Path, version: int) -> dict[str, tuple[int, int]]:
    try:
        with shard.open("rb") as file, tarfile.open(fileobj=file, mode="r:") as tar:
            members = [(Path(m.name.lstrip("/")).as_posix(), m) for m in tar if m.isfile()]
    except tarfile.TarError as error:
        raise MediaError(f"{shard} is not a whole, uncompressed tar file: {error}") from error
    return {name: (member.offset_data, member.size) for name, member in members}


def _member(path: Path) -> tuple[Path, int, int] | None:
    if f".tar{os.sep}" not in str(path):
        return None
    for shard in path.parents:
        if shard.suffix == ".tar" and shard.is_file():
            place = shard_members(shard).get(path.relative_to(shard).as_posix())
            return (shard, *place) if place else None
    return None


class _Slice(io.RawIOBase):
    def __init__(self, shard: Path, offset: int, size: int) -> None:
        self._file, self._offset, self._size, self._at = shard.open("rb", buffering=0), offset, size, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._at = max(0, offset + (0, self._at, self._size)[whence])
        return self._at

    def readinto(self, buffer: Any) -> int:
        self._file.seek(self._offset + self._at)
        count = self._file.readinto(memoryview(buffer)[: max(0, self._size - self._at)]) or 0
        self._at += count
        return count

    def close(self) -> None:
        self._file.close()
        super().close()
