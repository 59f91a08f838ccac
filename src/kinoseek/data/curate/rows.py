"""A candidate clip as it passes through the stages, and the table that it ends in."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import pyarrow as pa

from kinoseek.core.types import Clip, as_text
from kinoseek.data.readers.annotation import FORMAT_KEY, FORMAT_VERSION


@dataclass(slots=True, eq=False)
class Candidate:
    path: Path
    start: float = 0.0
    end: float = math.inf
    caption: str | None = None
    caption_origin: str | None = None
    source: str | None = None
    split: str | None = None
    caption_middle: str | None = None
    caption_frames: list[str] | None = None
    caption_merged: str | None = None
    caption_no_stop_words: str | None = None
    caption_language: str | None = None
    narration: str | None = None
    narration_origin: str | None = None
    language: str | None = None  # of the video
    similarity: float | None = None
    clip_score: float | None = None
    motion: float | None = None
    aesthetic: float | None = None
    aesthetic_method: str | None = None
    duplicate_of: str | None = None
    reason: str | None = None  # why it was dropped
    still: bytes | None = field(default=None, repr=False)

    @property
    def clip(self) -> Clip:
        return Clip(self.path, self.start, self.end)


_NUMBERS = ("start", "end", "similarity", "clip_score", "motion", "aesthetic")


def alive(rows: Iterable[Candidate]) -> list[Candidate]:
    return [row for row in rows if row.reason is None]


def as_table(rows: Sequence[Candidate], *, dropped: bool) -> pa.Table:
    columns = {}
    for name in Candidate.__slots__[: -1 if dropped else -2]:
        values = [getattr(row, name) for row in rows]
        if name in _NUMBERS:
            columns[name] = pa.array([None if value == math.inf else value for value in values], pa.float64())
        elif name == "caption_frames":
            columns[name] = pa.array(values, pa.list_(pa.string()))
        else:  # Parquet text is UTF-8; the reader matches the replacement marks against the real names
            columns[name] = pa.array([value and as_text(value) for value in values], pa.string())
    return pa.table(columns, metadata={FORMAT_KEY: str(FORMAT_VERSION)})
