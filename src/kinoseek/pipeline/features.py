"""Features for a model that takes those instead of pixels: rows at a fixed rate, max-pooled over a span."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kinoseek.core.errors import MediaError
from kinoseek.core.types import Floats, Stream, unit

Rows = NDArray[Any]  # (rows, dim); row n covers the time from n / rate on


def stored_rows(stream: Stream, video: Path) -> Rows | None:
    """From the stream's folder of `.npy` files. None if its backbone must make them."""
    for name in (video.stem, video.name) if stream.folder else ():
        if (path := Path(stream.folder or "") / f"{name}.npy").is_file():
            try:
                rows = np.load(path, mmap_mode="r", allow_pickle=False)
            except (ValueError, EOFError) as error:
                raise MediaError(f"{path} cannot be read: {error}") from error
            if rows.ndim != 2 or rows.shape[1] != stream.dim or not len(rows):
                raise MediaError(f"{path} has the shape {rows.shape}, not rows of {stream.dim}")
            return rows
    if stream.backbone is None:
        raise MediaError(f"this model reads ready-made features, and {video.stem}.npy is not in {stream.folder}")
    return None


def row_range(stream: Stream, start: float, end: float, count: int) -> range:
    """Both ends are included, as in the authors' code."""
    first = math.floor(start * stream.rate)
    return range(min(first, count - 1), math.floor(min(end * stream.rate, count - 1)) + 1)


def pool(streams: Sequence[Stream], rows: Sequence[Rows], start: float, end: float) -> Floats:
    """Each stream's maximum over the span, normalised on its own, end to end."""
    spans = [row_range(stream, start, end, len(some)) for stream, some in zip(streams, rows, strict=True)]
    return np.concatenate(
        [unit(some[span.start : span.stop].max(0).astype(np.float32)) for some, span in zip(rows, spans, strict=True)]
    )
