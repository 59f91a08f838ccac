"""Read hits: from objects, from mappings, or from the lines that `search --json` prints."""

import json
import math
import numbers
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kinoseek.core.errors import UsageError
from kinoseek.core.remote import as_path
from kinoseek.core.textfile import decode_text

# What XML forbids, what ends a line, and the surrogates that stand for bytes that are not text.
_NOT_PLAIN = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff\ufffe\uffff]")


@dataclass(frozen=True, slots=True)
class Wanted:
    """A checked hit. Its texts are `plain`."""

    number: int  # its place in the export, from 1
    path: Path
    start: float
    end: float
    time: float
    query: str
    said: str
    score: float | None
    rank: int | None


def plain(text: str) -> str:
    """One line that any format can hold."""
    return _NOT_PLAIN.sub(lambda found: " " if found[0].isspace() else "\N{REPLACEMENT CHARACTER}", text)


def read_hit(hit: object, number: int, place: str | None = None) -> Wanted:
    place = place or f"Hit {number}"

    def field(name: str) -> Any:
        return hit.get(name) if isinstance(hit, Mapping) else getattr(hit, name, None)

    def figure(name: str) -> float | None:
        if (value := field(name)) is None:
            return None
        if isinstance(value, bool) or not isinstance(value, numbers.Real) or not abs(float(value)) < math.inf:
            raise UsageError(f"{place}: {name} must be a finite number, not {value!r}.")
        return float(value)

    path, start, end, time, rank = field("path"), figure("start"), figure("end"), figure("time"), figure("rank")
    if path is None or start is None or end is None:
        raise UsageError(f"{place} needs a path, a start and an end, as `kinoseek search --json` gives.")
    if not 0 <= start <= end:
        raise UsageError(f"{place} runs from {start:g} to {end:g} s; it must start at 0 or later, and not end earlier.")
    if not _is_path(path):
        raise UsageError(f"{place}: {path!r} is not a path.")
    # A hit that was trimmed may have lost its best frame.
    time = time if time is not None and start <= time <= end else (start + end) / 2
    query, said = (plain(str(field(name) or "")) for name in ("query", "said"))
    path = as_path(path).absolute()
    return Wanted(number, path, start, end, time, query, said, figure("score"), None if rank is None else int(rank))


def read_json_lines(data: bytes, name: str) -> list[Wanted]:
    hits: list[Wanted] = []
    # Not `splitlines`, which also breaks at characters that a JSON string may hold.
    for number, line in enumerate(re.split("\r\n?|\n", decode_text(data, name)), 1):
        if not (line := line.lstrip("\ufeff").strip()):  # files that were joined each bring their mark
            continue
        place = f"Line {number} of {name}"
        try:
            hit = json.loads(line, parse_int=float)
        except (ValueError, RecursionError) as error:
            raise UsageError(
                f"{place} is not JSON by itself. Give one hit a line, as `kinoseek search --json` does."
            ) from error
        hits.append(read_hit(hit, len(hits) + 1, place))
    return hits


def _is_path(value: Any) -> bool:
    try:
        return bool(name := os.fsencode(value)) and b"\0" not in name
    except (TypeError, UnicodeError):
        return False
