"""A candidate clip as it passes through the stages, and the tables that it ends in."""

import math
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import pyarrow as pa

from kinoseek.core.remote import as_path
from kinoseek.core.types import Clip, Floats, as_text
from kinoseek.data.readers.annotation import FORMAT_KEY, FORMAT_VERSION
from kinoseek.data.readers.table import PATH_BYTES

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
        "width": pa.int32(),
        "height": pa.int32(),
        "fps": pa.float64(),
        "has_sound": pa.bool_(),
        "blur": pa.float64(),
        "brightness": pa.float64(),
        "darkness": pa.float64(),
        "bars": pa.float64(),
        "text_area": pa.float64(),
        "watermark": pa.float64(),
    },
    metadata={FORMAT_KEY: str(FORMAT_VERSION)},
)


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
    width: int | None = None
    height: int | None = None
    fps: float | None = None
    has_sound: bool | None = None
    blur: float | None = None
    brightness: float | None = None
    darkness: float | None = None
    bars: float | None = None
    text_area: float | None = None
    watermark: float | None = None
    own_scores: Mapping[str, float | None] | None = None  # by the user's scorers
    place: int = 0  # in its batch, of the file or the table's row that it came from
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
    def aspect(self) -> float | None:
        return self.width / self.height if self.width and self.height else None

    @property
    def reason_kind(self) -> str:
        return (self.reason or "").partition(":")[0]


def alive(rows: Iterable[Candidate]) -> list[Candidate]:
    """Those that have not been dropped."""
    return [row for row in rows if row.reason is None]


def as_table(rows: Sequence[Candidate], names: Sequence[str] = CLIPS_SCHEMA.names) -> pa.Table:
    """The rows' columns of `CLIPS_SCHEMA`, or some of them."""
    columns = {name: [_cell(getattr(row, name)) for row in rows] for name in names}
    return pa.table(columns, schema=pa.schema(map(CLIPS_SCHEMA.field, names)))


def exact_paths(rows: Sequence[Candidate]) -> pa.Array:
    """The column `PATH_BYTES`: null, but where a name is not valid text."""
    paths = [None if as_text(row.path) == str(row.path) else os.fsencode(row.path) for row in rows]
    return pa.array(paths, pa.binary())


def candidates(table: pa.Table) -> list[Candidate]:
    """The rows of a table that has at least `path`, `PATH_BYTES`, `start` and `end`."""
    names = [name for name in table.column_names if name in (*CLIPS_SCHEMA.names, PATH_BYTES, "reason")]
    rows = []
    for cells in table.select(names).to_pylist():
        cells["path"] = as_path(cells.pop(PATH_BYTES) or cells["path"])
        cells["end"] = math.inf if cells["end"] is None else cells["end"]
        rows.append(Candidate(**cells))
    return rows


def reason_kinds(table: pa.Table) -> pa.Array:
    """Each row's `reason_kind`; null for a row that is kept."""
    reasons = table["reason"].combine_chunks().dictionary_encode()
    kinds = [reason.partition(":")[0] for reason in reasons.dictionary.to_pylist()]
    return pa.array(kinds, pa.string()).take(reasons.indices)


def with_column(table: pa.Table, name: str, values: pa.Array | pa.ChunkedArray) -> pa.Table:
    """The table with one column replaced."""
    return table.set_column(table.column_names.index(name), name, values)


def _cell(value: object) -> object:
    if isinstance(value, str | Path):
        return as_text(value)  # Parquet text is UTF-8; the reader matches the replacement marks against the real names
    return None if value == math.inf else value
