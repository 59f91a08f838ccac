"""Users' own data: tables, WebDataset shards, and folders of classes."""

import datetime
import functools
import json
import math
import os
import re
from collections.abc import Iterator
from pathlib import Path

from kinoseek.core.errors import DatasetError
from kinoseek.core.types import Span
from kinoseek.data.readers.annotation import Annotation, Record, column_name
from kinoseek.data.readers.finder import Finder
from kinoseek.data.readers.table import PATH_BYTES, SCHEMA, STEPS_KEY, ClipRow, Steps, split_name
from kinoseek.media.endings import MEDIA_SUFFIXES
from kinoseek.media.files import open_file, shard_members
from kinoseek.media.find import walk

_PATH_COLUMNS = ("path", "file", "filename", "file_name", "filepath", "file_path", "video_path", "image_path")
_COLUMNS = {  # each field's names, in order of preference
    "path": (*_PATH_COLUMNS, "video", "image"),
    "caption": ("caption", "captions", "text", "sentence", "description"),
    "label": ("label", "class"),
    "start": ("start", "start_time", "start_s", "start_(s)"),
    "end": ("end", "end_time", "end_s", "end_(s)"),
    "source": ("source",),
    "split": ("split",),
}
_COMMA_OF_EITHER_KIND = re.compile(r"[1-9]\d{0,2},\d{3}")
_TIME = re.compile(r"(\d+:){0,2}\+?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?")


def is_table_header(names: set[str]) -> bool:
    return bool(names & {*_COLUMNS["path"]} and names & {*_COLUMNS["caption"], *_COLUMNS["label"]})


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


def table_rows(file: Annotation, finder: Finder) -> Iterator[ClipRow]:
    has_steps = bool(table_steps(file))  # in any other table, `step` may mean anything
    for record in file.records(is_table_header):
        if all(map(_is_blank, record.values())):
            continue
        written = record.get(PATH_BYTES) or _field(record, "path")
        if written is None:
            raise ValueError("the path is empty")
        path = finder.by_path(_name(written))
        extra = {name: record[name] for name in _extra_columns(tuple(record))}
        step = record.get("step") if has_steps else None
        for row in _rows_of(record, path, file.decimal_comma):
            yield row._replace(gaps=_gaps(record), step=step, extra=extra)


def shard_rows(shards: list[Path]) -> Iterator[ClipRow]:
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
                yield from _sample_rows(files)
            except (ValueError, AttributeError) as error:
                raise DatasetError(f"{sample}: {error}.") from error


def _sample_rows(files: dict[str, Path]) -> Iterator[ClipRow]:
    media = next((path for ending, path in files.items() if f".{ending}" in MEDIA_SUFFIXES), None)
    if media is None:
        raise ValueError("it has no video or photo")
    facts = json.loads(_text(files["json"])) if "json" in files else {}
    record = {column_name(key): value for key, value in facts.items()}
    # A span in the metadata tells where the clip was cut from; the member is the clip itself.
    for name in (*_COLUMNS["start"], *_COLUMNS["end"]):
        record.pop(name, None)
    if "txt" in files:
        record["caption"] = _text(files["txt"])
    if "cls" in files:
        record.setdefault("label", _text(files["cls"]))
    return _rows_of(record, media)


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


def _rows_of(record: Record, path: Path, decimal_comma: bool = False) -> Iterator[ClipRow]:
    start, end = _span(record, decimal_comma)
    given = _field(record, "caption")
    texts = given if isinstance(given, list) else [given]
    captions = [_tidy(text) for text in texts if not _is_blank(text)]
    label = _tidy(_field(record, "label"))
    if not captions and label is None:
        raise ValueError("it has neither a caption nor a label")
    source = _field(record, "source")
    split = _tidy(_field(record, "split"))
    for caption in captions or [None]:
        yield ClipRow(path, caption, start, end, label, None if source is None else _name(source), split)


def _span(record: Record, decimal_comma: bool) -> Span:
    written_start = _field(record, "start")
    written_end = _field(record, "end")
    start = 0.0 if written_start is None else seconds(written_start, decimal_comma)
    end = math.inf if written_end in (None, math.inf) else seconds(written_end, decimal_comma)
    if start == end == 0:  # how hits and curated tables give a photo
        return 0.0, math.inf
    if end <= start:
        raise ValueError(f"the end ({end:g} s) is not after the start ({start:g} s)")
    return start, end


def _gaps(record: Record) -> list[Span]:
    gaps = record.get("gaps")
    return [(seconds(start), seconds(end)) for start, end in gaps] if isinstance(gaps, list) else []


@functools.lru_cache(maxsize=64)
def _extra_columns(names: tuple[str, ...]) -> list[str]:
    """Those that no field is read from."""
    used = {next((name for name in spellings if name in names), "") for spellings in _COLUMNS.values()}
    used |= {"", PATH_BYTES, *SCHEMA.names}
    return [name for name in names if name not in used]


def _field(record: Record, field: str) -> object:
    value = next((record[name] for name in _COLUMNS[field] if name in record), None)
    return None if _is_blank(value) else value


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
