"""Users' own data: tables, WebDataset shards, and folders of classes."""

import datetime
import itertools
import json
import math
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from kinoseek.core.errors import DatasetError
from kinoseek.data.readers.annotation import Annotation, Record, column_name
from kinoseek.data.readers.finder import Finder
from kinoseek.data.readers.table import Row, split_name
from kinoseek.media.files import open_file, shard_members
from kinoseek.media.find import MEDIA_SUFFIXES, walk

_COLUMNS = {  # each field's names, in order of preference
    "path": (
        "path",
        "file",
        "filename",
        "file_name",
        "filepath",
        "file_path",
        "video_path",
        "image_path",
        "video",
        "image",
    ),
    "caption": ("caption", "captions", "text", "sentence", "description"),
    "label": ("label", "class"),
    "start": ("start", "start_time", "start_s", "start_(s)"),
    "end": ("end", "end_time", "end_s", "end_(s)"),
    "source": ("source",),
    "split": ("split",),
}


def is_table_header(names: set[str]) -> bool:
    return bool(names & {*_COLUMNS["path"]} and names & {*_COLUMNS["caption"], *_COLUMNS["label"]})


def seconds(value: Any, decimal_comma: bool = False) -> float:
    """From 75.5, "75,5" or "00:01:15.5"."""
    if isinstance(value, datetime.timedelta):
        return value.total_seconds()
    text = str(value).strip()
    if re.fullmatch(r"[1-9]\d{0,2},\d{3}", text) and not decimal_comma:
        raise ValueError(f"{text!r} could have a decimal comma or a thousands separator; write it with a point")
    if not re.fullmatch(r"(\d+:){0,2}\+?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?", text):
        raise ValueError(f"{text!r} is not a time; write seconds, or HH:MM:SS.mmm")
    return sum(float(part) * 60**power for power, part in enumerate(text.replace(",", ".").split(":")[::-1]))


def table_rows(file: Annotation, finder: Finder) -> Iterator[Row]:
    for record in file.records(is_table_header):
        if any(not _is_blank(value) for value in record.values()):
            if (written := _field(record, "path")) is None:
                raise ValueError("the path is empty")
            yield from _rows_of(record, finder.by_path(str(written).strip()), file.decimal_comma)


def shard_rows(shards: list[Path]) -> Iterator[Row]:
    """A sample is a media file, with a .txt caption, a .cls label, or a .json of a table's fields."""
    for shard in shards:
        samples: dict[str, dict[str, Path]] = {}
        for name in shard_members(shard):
            path = shard / name
            key, _, ending = path.name.partition(".")
            if key:
                samples.setdefault(str(path.with_name(key)), {})[ending.lower().rpartition(".")[2]] = path
        for key, files in samples.items():
            try:
                media = next((path for ending, path in files.items() if f".{ending}" in MEDIA_SUFFIXES), None)
                if media is None:
                    raise ValueError("it has no video or photo")
                facts = json.loads(_text(files["json"])) if "json" in files else {}
                # A span in the metadata tells where the clip was cut from; the member is the clip itself.
                record = {
                    column_name(k): v
                    for k, v in facts.items()
                    if column_name(k) not in (*_COLUMNS["start"], *_COLUMNS["end"])
                }
                if "txt" in files:
                    record["caption"] = _text(files["txt"])
                if "cls" in files:
                    record.setdefault("label", _text(files["cls"]))
                yield from _rows_of(record, media)
            except (ValueError, AttributeError) as error:
                raise DatasetError(f"{key}: {error}.") from error


def class_folder_rows(folder: Path) -> Iterator[Row]:
    """`LABEL/file` or `SPLIT/LABEL/file`."""
    for path in sorted(walk(folder)):
        *folders, name = path.relative_to(folder).parts
        split = folders.pop(0) if len(folders) > 1 and split_name(folders[0]) in ("train", "val", "test") else None
        if name.startswith("._"):
            continue
        if not folders:
            raise DatasetError(f"{path} is in no class folder. Give a table of captions, or one folder a class.")
        yield Row(path, label=folders[0], split=split)


def _rows_of(record: Record, path: Path, decimal_comma: bool = False) -> Iterator[Row]:
    start, end = (_field(record, name) for name in ("start", "end"))
    start = 0.0 if start is None else seconds(start, decimal_comma)
    end = math.inf if end in (None, math.inf) else seconds(end, decimal_comma)
    if start == end == 0:  # how hits and curated tables give a photo
        end = math.inf
    if end <= start:
        raise ValueError(f"the end ({end:g} s) is not after the start ({start:g} s)")
    given = _field(record, "caption")
    captions = [_tidy(text) for text in (given if isinstance(given, list) else [given]) if not _is_blank(text)]
    label, source, split = (_tidy(_field(record, name)) for name in ("label", "source", "split"))
    if not captions and label is None:
        raise ValueError("it has neither a caption nor a label")
    for caption in captions or itertools.repeat(None, 1):
        yield Row(path, caption, start, end, label, source, split)


def _field(record: Record, field: str) -> Any:
    value = next((record[name] for name in _COLUMNS[field] if name in record), None)
    return None if _is_blank(value) else value


def _is_blank(value: Any) -> bool:
    return value is None or value != value or (isinstance(value, str) and not value.strip())


def _tidy(value: Any) -> str | None:
    if isinstance(value, dict | list):
        raise ValueError(f"expected text, found {str(value)[:40]}")
    return None if value is None else " ".join(str(value).split())


def _text(path: Path) -> str:
    with open_file(path) as file:
        return file.read().decode("utf-8-sig")
