"""The stored form of an asset's cuts. Search imports this, so it needs NumPy alone."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from kinoseek.core.types import Span

KIND = "cuts"
METHOD = "cuts/1"
_STORED_TYPE = "<f8"


def pack_cuts(transitions: Iterable[Span]) -> bytes:
    return np.array(list(transitions), _STORED_TYPE).tobytes()


def read_cuts(data: bytes) -> NDArray[np.float64]:
    """Shape (transitions, 2), in order: when the old shot ends, and when the new one begins.

    For a hard cut both are the time of the new shot's first frame.
    """
    return np.frombuffer(data, _STORED_TYPE).reshape(-1, 2)
