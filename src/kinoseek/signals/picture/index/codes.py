"""Short codes whose products approximate a vector's similarity to a query."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kinoseek.core.types import Floats, Integers

DIMENSIONS = 384  # of four bits each. With 256, the best matches lose too much of what sets them apart
CODE = np.dtype([("scale", "<f4"), ("typical", "<f4"), ("nibbles", "i1", (DIMENSIONS // 2,))])
_TOP_LEVEL = 7
_CLIPPED_AT = 2.6  # deviations: the least error for a normal variable in 15 levels


class Quantised(NamedTuple):
    nibbles: NDArray[np.int8]  # two signed values a byte
    scales: Floats  # one a row


def fit_projection(offsets: Floats, rng: np.random.Generator) -> Floats:
    """(DIMENSIONS, dim): the main axes, turned at random so that each dimension is as wide as any other."""
    axes = np.linalg.eigh(offsets.T @ offsets).eigenvectors[:, ::-1][:, :DIMENSIONS]
    turn = np.linalg.qr(rng.normal(size=(DIMENSIONS, DIMENSIONS))).Q
    return (axes @ turn[: axes.shape[1]]).T.astype(np.float32)


def quantise(projected: Floats) -> Quantised:
    deviations = np.sqrt((projected**2).mean(1, keepdims=True))
    steps = np.maximum(deviations * _CLIPPED_AT / _TOP_LEVEL, 1e-12)
    levels = np.clip(np.rint(projected / steps), -_TOP_LEVEL, _TOP_LEVEL).astype(np.int8)
    return Quantised((levels[:, ::2] & 15) | (levels[:, 1::2] << 4), steps[:, 0])


def taken(codes: NDArray[np.void], rows: Integers) -> NDArray[np.void]:
    """Some of the codes. NumPy copies rows of plain words faster than it does records."""
    words = codes.view(np.uint64).reshape(len(codes), CODE.itemsize // 8)
    return words.take(rows, axis=0, mode="clip").view(CODE)[:, 0]


def products(codes: NDArray[np.void], query: Quantised) -> Floats:
    import numkong

    result = np.empty(len(codes), np.float32)
    numkong.dot(query.nibbles[0], codes["nibbles"], dtype="int4", out=result)  # type: ignore[arg-type]  # stubs lack int4
    return result * codes["scale"] * query.scales
