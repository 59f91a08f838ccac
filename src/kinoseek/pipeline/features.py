"""Features for a model that takes those instead of pixels: rows at a fixed rate, max-pooled over a span."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from kinoseek.core.arrays import load_array
from kinoseek.core.errors import MediaError
from kinoseek.core.types import Floats, Stream, unit

Rows = NDArray[np.floating]  # (rows, dim); row n covers the time from n / rate on


def stored_rows(stream: Stream, video: Path) -> Rows | None:
    """A video's rows from the stream's folder of `.npy` files. None if its backbone must make them."""
    if stream.folder:
        for name in (video.stem, video.name):
            path = Path(stream.folder) / f"{name}.npy"
            if path.is_file():
                return _read_rows(path, stream.dim)
    if stream.backbone is None:
        raise MediaError(f"this model reads ready-made features, and {video.stem}.npy is not in {stream.folder}")
    return None


def row_range(stream: Stream, start: float, end: float, count: int) -> range:
    """The rows of a span, out of `count`. Both ends are included, as in the authors' code."""
    first = min(math.floor(start * stream.rate), count - 1)
    last = math.floor(min(end * stream.rate, count - 1))
    return range(first, last + 1)


def pool(streams: Sequence[Stream], rows: Sequence[Rows], start: float, end: float) -> Floats:
    """Each stream's maximum over the span, normalised on its own, end to end."""
    parts = []
    for stream, stream_rows in zip(streams, rows, strict=True):
        span = row_range(stream, start, end, len(stream_rows))
        maximum = stream_rows[span.start : span.stop].max(0)
        parts.append(unit(maximum.astype(np.float32)))
    return np.concatenate(parts)


def _read_rows(path: Path, dim: int) -> Rows:
    try:
        rows = load_array(path, mapped=True)
    except (ValueError, EOFError, PermissionError) as error:
        raise MediaError(f"{path} cannot be read: {error}") from error
    if rows.ndim != 2 or rows.shape[1] != dim or not len(rows):
        raise MediaError(f"{path} has the shape {rows.shape}, not rows of {dim}")
    return rows
