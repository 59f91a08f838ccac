"""Read hits: from objects, from mappings, or from the lines that `search --json` prints."""

import json
import math
import numbers
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from kinoseek.core.errors import UsageError
from kinoseek.core.fields import field_of, file_name_of
from kinoseek.core.remote import as_path
from kinoseek.core.textfile import decode_text

# What XML forbids, what ends a line, and the surrogates that stand for bytes that are not text.
_NOT_PLAIN = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff\ufffe\uffff]")
_MAX_NUMBER = 1e300  # a whole number beyond this would overflow a float


class BadHitError(Exception):
    """A hit lacks a field, or has a wrong one."""


class HitEvidence(NamedTuple):
    """Why a hit matched, in the words of whichever signal found it."""

    kind: str
    time: float | None
    text: str

    def __str__(self) -> str:
        return f"{self.kind}: {self.text}" if self.text else self.kind


class HitMarker(NamedTuple):
    """What someone logged about a span of the hit's file."""

    start: float
    end: float
    text: str


@dataclass(frozen=True, slots=True, kw_only=True)
class CheckedHit:
    """A hit whose fields are known to be sound. Its texts are `plain`."""

    number: int  # its place in the export, from 1
    path: Path
    start: float
    end: float
    time: float  # of its best frame
    asset: str
    query: str
    said: str
    score: float | None
    confidence: float | None
    rank: int | None
    evidence: tuple[HitEvidence, ...]
    note: str
    tags: tuple[str, ...]
    rating: int | None
    markers: tuple[HitMarker, ...]

    @property
    def logged(self) -> str:
        """The rating, tags and note as one line."""
        rating = "" if self.rating is None else f"Rating {self.rating}"
        return "; ".join(filter(None, [rating, ", ".join(self.tags), self.note]))


def plain(text: str) -> str:
    """One line that any format can hold."""
    return _NOT_PLAIN.sub(lambda found: " " if found[0].isspace() else "\N{REPLACEMENT CHARACTER}", text)


def check_hit(hit: object, number: int) -> CheckedHit:
    """Raises `BadHitError`. Fields that are not known are passed over."""
    path = path_of(hit)
    start = _number(hit, "start")
    end = _number(hit, "end")
    if field_of(hit, "path") is None or start is None or end is None:
        raise BadHitError("it needs a path, a start and an end, as `kinoseek search --json` gives")
    if path is None:
        raise BadHitError(f"{field_of(hit, 'path')!r} is not a path")
    if not 0 <= start <= end:
        raise BadHitError(f"it runs from {start:g} to {end:g} s; it must start at 0 or later, and not end earlier")
    time = _number(hit, "time")
    if time is None or not start <= time <= end:  # a hit that was trimmed may have lost its best frame
        time = start + (end - start) / 2
    return CheckedHit(
        number=number,
        path=path,
        start=start,
        end=end,
        time=time,
        asset=_text(hit, "asset"),
        query=_text(hit, "query"),
        said=_text(hit, "said"),
        score=_number(hit, "score"),
        confidence=_number(hit, "confidence"),
        rank=_whole_number(hit, "rank"),
        evidence=tuple(map(_evidence, _items(hit, "evidence"))),
        note=_text(hit, "note"),
        tags=tuple(plain(str(tag)) for tag in _items(hit, "tags")),
        rating=_whole_number(hit, "rating"),
        markers=tuple(map(_marker, _items(hit, "markers"))),
    )


def path_of(hit: object) -> Path | None:
    """A hit's path, if it has one that could name a file."""
    name = file_name_of(field_of(hit, "path"))
    return as_path(name).absolute() if name else None


def read_json_lines(data: bytes, name: str) -> list[object]:
    """One value for each line that is not blank. Whether it is a hit is left to the export."""
    hits = []
    # Not `splitlines`, which also breaks at characters that a JSON string may hold.
    for number, line in enumerate(re.split("\r\n?|\n", decode_text(data, name)), 1):
        line = line.lstrip("\ufeff").strip()  # files that were joined each bring their mark
        if not line:
            continue
        try:
            hits.append(json.loads(line, parse_int=float))
        except (ValueError, RecursionError) as error:
            raise UsageError(
                f"Line {number} of {name} is not JSON by itself. Give one hit a line, as `kinoseek search --json` does."
            ) from error
    return hits


def _evidence(item: object) -> HitEvidence:
    return HitEvidence(_text(item, "kind"), _number(item, "time"), _text(item, "text"))


def _marker(item: object) -> HitMarker:
    start = _number(item, "start")
    if start is None:
        raise BadHitError("each of its markers needs a start")
    end = _number(item, "end")
    return HitMarker(start, start if end is None else max(start, end), _text(item, "text"))


def _text(record: object, name: str) -> str:
    return plain(str(field_of(record, name) or ""))


def _number(record: object, name: str) -> float | None:
    value = field_of(record, name)
    if value is None:
        return None
    if isinstance(value, numbers.Real) and not isinstance(value, bool) and abs(value) < _MAX_NUMBER:  # type: ignore[operator]
        return float(value)
    raise BadHitError(f"its {name} must be a finite number, not {value!r}")


def _whole_number(record: object, name: str) -> int | None:
    value = _number(record, name)
    return None if value is None else math.floor(value)


def _items(record: object, name: str) -> Iterable[object]:
    value = field_of(record, name)
    if value is None:
        return ()
    if isinstance(value, str | bytes | Mapping) or not isinstance(value, Iterable):
        raise BadHitError(f"its {name} must be a list, not {value!r}")
    return value
