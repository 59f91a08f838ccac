"""How a picture track is stored: one fixed-size record for each stretch of picture."""

import functools

import numpy as np
from numpy.typing import NDArray

from kinoseek.core.types import Floats

KIND = "picture"
Records = NDArray[np.void]
_NEAREST_CAPTIONS = 16


@functools.cache
def record_type(dim: int) -> np.dtype[np.void]:
    return np.dtype(
        [
            ("time", "<f8"),  # of the frame that was embedded
            ("start", "<f8"),
            ("end", "<f8"),
            ("bank", "<u4"),  # which caption bank gave the next two
            ("typical", "<f4"),  # the similarity that its nearest captions of the bank reach
            ("spread", "<f4"),  # the deviation of its similarity over the whole bank
            ("scale", "<f4"),  # makes `vector` a unit vector
            ("vector", "i1", (dim,)),
        ]
    )


def vectors_of(records: Records) -> Floats:
    return records["vector"] * records["scale"][..., None]


def set_vectors(records: Records, vectors: Floats, bank: Floats, bank_id: int, *, bulk: bool = False) -> None:
    """`bulk` uses BLAS, whose last bits depend on its threads, which also go on spinning where the model should run."""
    largest = np.maximum(np.abs(vectors).max(1, keepdims=True), 1e-12)
    codes = np.rint(vectors * (127 / largest))
    records["vector"] = codes
    records["scale"] = 1 / np.maximum(np.linalg.norm(codes, axis=1), 1)
    similarity = np.einsum("fd,cd->fc", vectors_of(records), bank, optimize=bulk)
    records["typical"] = np.sort(similarity, axis=1)[:, -_NEAREST_CAPTIONS:].mean(1)
    records["spread"] = np.maximum(similarity.std(1), 1e-4)
    records["bank"] = bank_id
