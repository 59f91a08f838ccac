"""A candidate clip as it passes through the stages, and the tables that it ends in."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import pyarrow as pa

from kinoseek.core.types import Clip, Floats, as_text
from kinoseek.data.readers.annotation import FORMAT_KEY, FORMAT_VERSION

# The kinds of reason that say that something went wrong, rather than that a rule applied.
UNREADABLE = "unreadable"
BAD_SUBTITLES = "bad subtitles"
REFUSED = "refused"
FAILURES = (UNREADABLE, BAD_SUBTITLES, REFUSED)

LAION = "laion"  # the `aesthetic_method` that InternVid used

# Each column holds the field of that name. They are described in docs/curation.md.
CLIPS_SCHEMA = pa.schema(
    {
        "path": pa.string(),
        "start": pa.float64(),
        "end": pa.float64(),
        "caption": pa.string(),
        "caption_origin": pa.string(),
        "source": pa.string(),
        "split": pa.string(),
        "caption_middle": pa.string(),
        "caption_frames": pa.list_(pa.string()),
        "caption_merged": pa.string(),
        "caption_no_stop_words": pa.string(),
        "caption_language": pa.string(),
        "narration": pa.string(),
        "narration_origin": pa.string(),
        "language": pa.string(),
        "similarity": pa.float64(),
        "clip_score": pa.float64(),
        "motion": pa.float64(),
        "aesthetic": pa.float64(),
        "aesthetic_method": pa.string(),
        "duplicate_of": pa.string(),
    },
    metadata={FORMAT_KEY: str(FORMAT_VERSION)},
)
DROPPED_SCHEMA = CLIPS_SCHEMA.append(pa.field("reason", pa.string()))


@dataclass(slots=True, eq=False)
class Candidate:
    """A file or a clip that may become a row of the dataset."""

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
    reason: str | None = None  # why it was dropped, as "kind: detail"
    still: bytes | None = field(default=None, repr=False)  # a JPEG for the report
    vector: Floats | None = field(default=None, repr=False)  # of its pictures, by `score_model`

    @property
    def clip(self) -> Clip:
        return Clip(self.path, self.start, self.end)

    @property
    def seconds(self) -> float | None:
        """Its length; None for a photo or a whole file."""
        return self.end - self.start if self.end < math.inf else None

    @property
    def reason_kind(self) -> str:
        return (self.reason or "").partition(":")[0]


def alive(rows: Iterable[Candidate]) -> list[Candidate]:
    """Those that have not been dropped."""
    return [row for row in rows if row.reason is None]


def as_table(rows: Sequence[Candidate], schema: pa.Schema) -> pa.Table:
    return pa.table({name: [_cell(getattr(row, name)) for row in rows] for name in schema.names}, schema=schema)


def _cell(value: object) -> object:
    if isinstance(value, str | Path):
        return as_text(value)  # Parquet text is UTF-8; the reader matches the replacement marks against the real names
    return None if value == math.inf else value
