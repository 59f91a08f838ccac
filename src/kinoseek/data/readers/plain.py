"""Users' own data: tables, WebDataset shards, and folders of classes."""

import datetime
import json
import math
import os
import re
from collections.abc import Iterator
from pathlib import Path

from kinoseek.core.errors import DatasetError
from kinoseek.core.types import Span, as_text
from kinoseek.data.readers.annotation import FORMAT_KEY, Annotation, Record, column_name
from kinoseek.data.readers.columns import Columns
from kinoseek.data.readers.finder import Finder
from kinoseek.data.readers.table import (
    ANSWER,
    PATH_BYTES,
    QUERY_ID,
    QUESTION,
    SCHEMA,
    STEPS_KEY,
    ClipRow,
    Steps,
    split_name,
)
from kinoseek.media.endings import MEDIA_SUFFIXES
from kinoseek.media.files import open_file, shard_members
from kinoseek.media.find import walk

_NEVER_EXTRA = ("", PATH_BYTES, QUERY_ID, QUESTION, ANSWER, *SCHEMA.names)
_NO_CAPTION = ("na", "n/a", "#n/a", "nan", "null")  # how R, spreadsheets, pandas and databases write a missing value
_COMMA_OF_EITHER_KIND = re.compile(r"[1-9]\d{0,2},\d{3}")
_TIME = re.compile(r"(\d+:){0,2}\+?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?")


def seconds(value: object, decimal_comma: bool = False) -> float:
    """A time in seconds, from 75.5, "75,5" or "00:01:15.5"."""
    if isinstance(value, datetime.timedelta):
        return value.total_seconds()
    text = str(value).strip()
    if _COMMA_OF_EITHER_KIND.fullmatch(text) and not decimal_comma:
        raise ValueError(f"{text!r} could have a decimal comma or a thousands separator; write it with a point")
    if not _TIME.fullmatch(text):
        raise ValueError(f"{text!r} is not a time; write seconds, or HH:MM:SS.mmm")
    parts = text.replace(",", ".").split(":")
    return sum(float(part) * 60**power for power, part in enumerate(reversed(parts)))


def table_steps(file: Annotation) -> Steps:
    """The tasks' steps, if the file is a saved `Dataset.table` that had any."""
    return json.loads(file.metadata.get(STEPS_KEY, "{}"))


def table_rows(file: Annotation, finder: Finder, columns: Columns) -> Iterator[ClipRow]:
    has_steps = bool(table_steps(file))  # in any other table, `step` may mean anything
    # A title above the header may be the one word "Video", so a header with captions is looked for first.
    is_header = columns.has_path_and_text if file.has_header(columns.has_path_and_text) else columns.has_path
    is_curated = FORMAT_KEY in file.metadata and not columns.is_named("path")
    for record in file.records(is_header):
        column_of = columns.of(record)
        fields = _fields(record, column_of)
        if not fields:
            continue
        written = record.get(PATH_BYTES) or fields.get("path")
        if written is None:
            raise ValueError("the path is empty")
        own_clip = finder.own_clip(record["file"]) if is_curated and record.get("file") else None
        if own_clip:  # the span tells where it was cut from
            fields = {field: value for field, value in fields.items() if field not in ("start", "end")}
        path = own_clip or finder.by_path(_name(written))
        used = {*column_of.values(), *_NEVER_EXTRA}
        extra = {name: value for name, value in record.items() if name not in used}
        step = record.get("step") if has_steps else None
        for row in _rows_of(fields, path, file.decimal_comma):
            yield row._replace(gaps=_gaps(record), step=step, extra={**extra, **row.extra})


def shard_rows(shards: list[Path], columns: Columns) -> Iterator[ClipRow]:
    """A sample is a media file, with a .txt caption, a .cls label, or a .json of a table's fields."""
    for shard in shards:
        samples: dict[Path, dict[str, Path]] = {}
        for name in shard_members(shard):
            path = shard / name
            key, _, endings = path.name.partition(".")
            if key:
                last_ending = endings.lower().rpartition(".")[2]
                samples.setdefault(path.with_name(key), {})[last_ending] = path
        for sample, files in samples.items():
            try:
                yield from _sample_rows(files, columns)
            except (ValueError, AttributeError) as error:
                raise DatasetError(f"{sample}: {error}.") from error


def _sample_rows(files: dict[str, Path], columns: Columns) -> Iterator[ClipRow]:
    media = next((path for ending, path in files.items() if f".{ending}" in MEDIA_SUFFIXES), None)
    if media is None:
        raise ValueError("it has no video or photo")
    facts = json.loads(_text(files["json"])) if "json" in files else {}
    record = {column_name(key): value for key, value in facts.items()}
    fields = _fields(record, columns.of(record))
    # A span in the metadata tells where the clip was cut from; the member is the clip itself.
    fields.pop("start", None)
    fields.pop("end", None)
    if "txt" in files and not columns.is_named("caption"):
        fields["caption"] = _text(files["txt"])
    if "cls" in files:
        fields.setdefault("label", _text(files["cls"]))
    return _rows_of(fields, media)


def class_folder_rows(folder: Path) -> Iterator[ClipRow]:
    """The files of a folder laid out as `LABEL/file` or `SPLIT/LABEL/file`."""
    for path in sorted(walk(folder)):
        *folders, name = path.relative_to(folder).parts
        if name.startswith("._"):
            continue
        if not folders:
            raise DatasetError(f"{path} is in no class folder. Give a table of captions, or one folder a class.")
        if len(folders) > 1 and split_name(folders[0]) in ("train", "val", "test"):
            yield ClipRow(path, label=folders[1], split=folders[0])
        else:
            yield ClipRow(path, label=folders[0])


def _fields(record: Record, column_of: dict[str, str]) -> Record:
    """A record's values by field, less the blank ones."""
    return {field: record[name] for field, name in column_of.items() if not _is_blank(record[name])}


def _rows_of(fields: Record, path: Path, decimal_comma: bool = False) -> Iterator[ClipRow]:
    """A row for each caption, or one without."""
    start, end = _span(fields, decimal_comma)
    given = fields.get("caption")
    texts = given if isinstance(given, list) else [given]
    captions = [_tidy(text) for text in texts if not _is_blank(text) and str(text).lower() not in _NO_CAPTION]
    label = _tidy(fields.get("label"))
    source = _name(fields["source"]) if "source" in fields else None
    split = _tidy(fields.get("split"))
    extra: Record = {QUERY_ID: fields[QUERY_ID]} if QUERY_ID in fields else {}
    extra |= {field: _dialogue_text(fields[field]) for field in (QUESTION, ANSWER) if field in fields}
    for caption in captions or [None]:
        yield ClipRow(path, caption, start, end, label, source, split, extra=extra)


def _dialogue_text(value: object) -> str | None:
    """A question or an answer, whose lines are kept. Of several right answers, the first is taken."""
    if isinstance(value, list):
        value = next((item for item in value if not _is_blank(item)), None)
    return None if value is None else as_text(_name(value))


def _span(fields: Record, decimal_comma: bool) -> Span:
    written_start = fields.get("start")
    written_end = fields.get("end")
    start = 0.0 if written_start is None else seconds(written_start, decimal_comma)
    end = math.inf if written_end in (None, math.inf, "inf") else seconds(written_end, decimal_comma)
    if start == end == 0:  # how hits and curated tables give a photo
        return 0.0, math.inf
    if end <= start:
        raise ValueError(f"the end ({end:g} s) is not after the start ({start:g} s)")
    return start, end


def _gaps(record: Record) -> list[Span]:
    gaps = record.get("gaps")
    return [(seconds(start), seconds(end)) for start, end in gaps] if isinstance(gaps, list) else []


def _is_blank(value: object) -> bool:
    if isinstance(value, float):
        return math.isnan(value)
    return value is None or (isinstance(value, str) and not value.strip())


def _name(value: object) -> str:
    """A path or an id, in which runs of spaces count."""
    if isinstance(value, dict | list):
        raise ValueError(f"expected text, found {str(value)[:40]}")
    return os.fsdecode(value) if isinstance(value, bytes) else str(value).strip()


def _tidy(value: object) -> str | None:
    return None if value is None else " ".join(_name(value).split())


def _text(path: Path) -> str:
    with open_file(path) as file:
        return file.read().decode("utf-8-sig")
