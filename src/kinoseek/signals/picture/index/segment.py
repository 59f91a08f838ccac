"""One file of the vector index: some tracks' records, and their codes grouped by cluster. It is never changed."""

import contextlib
import mmap
import os
import secrets
import threading
import weakref
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from kinoseek.core import atomic
from kinoseek.core.types import Floats, Integers
from kinoseek.media.identity import fingerprint, stamp
from kinoseek.signals.picture.records import Records

_SUFFIX = ".segment"
_CHECKED = ".checked"
_RETIRED = ".retired"
_ALIGNMENT = 64


class Arrays(NamedTuple):
    """A segment's content, in the order in which it is stored."""

    tracks: Integers  # in rising order
    bounds: Integers  # of each track's records
    projection: Floats
    centres: Floats
    typical: Floats  # each cluster's mean
    reach: Floats  # the deviation of a query's similarity within each cluster
    starts: Integers  # of each cluster's codes
    order: NDArray[np.int32]  # the record of each code
    codes: NDArray[np.void]
    records: Records

    def keeping(self, kept_tracks: NDArray[np.bool_]) -> "Arrays":
        """Without some tracks. The clusters stay, so nothing is trained or coded again."""
        counts = np.diff(self.bounds)
        kept_records = np.repeat(kept_tracks, counts)
        kept_codes = kept_records[self.order]
        new_numbers = np.cumsum(kept_records, dtype=np.int32) - 1
        starts = np.append(0, np.cumsum(kept_codes))[self.starts]
        return self._replace(
            tracks=self.tracks[kept_tracks],
            bounds=np.append(0, np.cumsum(counts[kept_tracks])),
            centres=np.where(np.diff(starts)[:, None] > 0, self.centres, 0),  # it would be a likeness of what is gone
            starts=starts,
            order=new_numbers[self.order[kept_codes]],
            codes=self.codes[kept_codes],
            records=self.records[kept_records],
        )


class Segment:
    """An open segment. Raises `ValueError` if the file is damaged: its name begins with its checksum."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._version = stamp(path).version
        self._verify()
        self._file = path.open("rb", buffering=0)
        self._reading = threading.Lock()
        weakref.finalize(self, self._file.close)
        mapped = mmap.mmap(self._file.fileno(), 0, access=mmap.ACCESS_READ)
        arrays = []
        for _ in Arrays._fields:
            npy.read_magic(self._file)
            shape, _, dtype = npy.read_array_header_1_0(self._file)
            self._records_at = self._file.tell()  # they come last
            arrays.append(np.ndarray(shape, dtype, mapped, self._records_at))
            self._file.seek(arrays[-1].nbytes + -arrays[-1].nbytes % _ALIGNMENT, os.SEEK_CUR)
        self.arrays = Arrays._make(arrays)

    def __len__(self) -> int:
        return len(self.arrays.codes)

    @property
    def is_intact(self) -> bool:
        """Asked before each use, as reading a mapped file that was cut short ends the process."""
        try:
            return stamp(self.path).version == self._version and not self.path.with_suffix(_RETIRED).exists()
        except OSError:
            return False

    def read(self, first: int, last: int) -> bytes:
        """Some records. Not through the map, which would keep every page near those ever touched in memory."""
        size = self.arrays.records.itemsize
        with self._reading:
            self._file.seek(self._records_at + first * size)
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


def save(folder: Path, arrays: Arrays) -> None:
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
