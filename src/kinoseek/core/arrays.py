"""Read NumPy's `.npy` files from any thread.

NumPy parses a file's header with `ast`, which in early Python 3.11 and 3.12 can fail if two threads are in it at once
(python/cpython#106905).
"""

import threading
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

_parsing = threading.Lock()


def load_array(path: Path, *, mapped: bool = False) -> NDArray[Any]:
    """A `mapped` array is read from the disk only as it is used."""
    with _parsing:
        return np.asarray(np.load(path, mmap_mode="r" if mapped else None))


def read_header(file: IO[bytes]) -> tuple[tuple[int, ...], np.dtype[Any]]:
    """The shape and the type of the array that starts here. The file is left at its data."""
    with _parsing:
        npy.read_magic(file)
        shape, _, dtype = npy.read_array_header_1_0(file)
    return shape, dtype
