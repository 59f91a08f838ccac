"""Timed lines of text, and the bytes that they are stored as. Importing this loads no decoder."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

Origin = Literal["sidecar", "embedded", "speech"]


@dataclass(frozen=True, slots=True)
class Word:
    """One word with its punctuation, and when it is said."""

    start: float
    end: float
    text: str


@dataclass(frozen=True, slots=True)
class Cue:
    """One line of a transcript. It has `words` if their times are known."""

    start: float
    end: float
    text: str
    origin: Origin
    words: tuple[Word, ...] = ()


def pack_cues(cues: Iterable[Cue]) -> bytes:
    """No cues give no bytes."""
    rows = []
    for cue in cues:
        row: list[object] = [cue.start, cue.end, cue.text, cue.origin]
        if cue.words:
            row.append([(word.start, word.end, word.text) for word in cue.words])
        rows.append(row)
    return json.dumps(rows, separators=(",", ":")).encode() if rows else b""


def unpack_cues(data: bytes) -> list[Cue]:
    cues = []
    for start, end, text, origin, *more in json.loads(data or b"[]"):
        words = tuple(Word(*word) for word in more[0]) if more else ()
        cues.append(Cue(start, end, text, origin, words))
    return cues
