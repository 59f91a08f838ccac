"""The files of a search index. Each holds some arrays, is named by its checksum, and is never changed."""

import contextlib
import mmap
import os
import secrets
import threading
import weakref
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kinoseek.core import atomic
from kinoseek.core.arrays import read_header
from kinoseek.media.identity import fingerprint, stamp

_SUFFIX = ".segment"
_CHECKED = ".checked"
_RETIRED = ".retired"
_ALIGNMENT = 64


class SegmentFile:
    """An open file of `count` mapped arrays. Raises `ValueError` if it is damaged."""

    def __init__(self, path: Path, count: int) -> None:
        self.path = path
        self._version = stamp(path).version
        self._verify()
        self._file = path.open("rb", buffering=0)
        self._reading = threading.Lock()
        weakref.finalize(self, self._file.close)
        mapped = mmap.mmap(self._file.fileno(), 0, access=mmap.ACCESS_READ)
        self.mapped_arrays: list[NDArray[Any]] = []
        for _ in range(count):
            shape, dtype = read_header(self._file)
            self._last_array_at = self._file.tell()
            array: NDArray[Any] = np.ndarray(shape, dtype, mapped, self._last_array_at)
            self.mapped_arrays.append(array)
            self._file.seek(array.nbytes + -array.nbytes % _ALIGNMENT, os.SEEK_CUR)

    @property
    def is_intact(self) -> bool:
        """Asked before each use, as reading a mapped file that was cut short ends the process."""
        try:
            return stamp(self.path).version == self._version and not self.path.with_suffix(_RETIRED).exists()
        except OSError:
            return False

    def read(self, first: int, last: int) -> bytes:
        """Items of the last array. Not through the map, which would keep every page near those touched in memory."""
        size = self.mapped_arrays[-1].itemsize
        with self._reading:
            self._file.seek(self._last_array_at + first * size)
            return self._file.read((last - first) * size)

    def _verify(self) -> None:
        """Every byte is read only if the file was written, copied or moved since it last passed."""
        receipt = self.path.with_suffix(_CHECKED)
        if receipt.exists() and receipt.read_bytes() == self._version.encode():
            return
        if not self.path.stem.startswith(fingerprint(self.path)):
            raise ValueError(f"{self.path} is damaged")
        with contextlib.suppress(OSError):  # a read-only library is checked at each start
            receipt.write_bytes(self._version.encode())


def save(folder: Path, arrays: Iterable[NDArray[Any]]) -> None:
    with atomic.draft_in(folder) as draft:
        with draft.open("wb") as file:
            for array in arrays:
                file.write(bytes(-file.tell() % _ALIGNMENT))
                np.save(file, np.ascontiguousarray(array))
        # A rebuilt segment must not take the name of a damaged one that some process still has open.
        atomic.commit(draft, folder / f"{fingerprint(draft)}-{secrets.token_hex(4)}{_SUFFIX}")


def paths_in(folder: Path) -> list[Path]:
    """The segments in use. Retired ones are deleted on the way, if that has become possible."""
    for mark in folder.glob(f"*{_RETIRED}"):
        retire(mark.with_suffix(_SUFFIX))
    return [path for path in folder.glob(f"*{_SUFFIX}") if not path.with_suffix(_RETIRED).exists()]


def retire(path: Path) -> None:
    """Delete a segment. Windows refuses while any process has it mapped, so it is then marked to go later."""
    with contextlib.suppress(OSError):  # a read-only library keeps it
        try:
            path.unlink(missing_ok=True)
        except PermissionError:
            path.with_suffix(_RETIRED).touch()
            return
        path.with_suffix(_CHECKED).unlink(missing_ok=True)
        path.with_suffix(_RETIRED).unlink(missing_ok=True)
