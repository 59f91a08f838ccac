"""Passages: runs of lines that are long enough to mean something, and the track that holds them with their vectors."""

import re
import struct
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kinoseek.core.types import Floats
from kinoseek.media.cues import Cue
from kinoseek.signals.speech.phrasing import ends_sentence

DIM = 384
RECORD = np.dtype([("start", "<f4"), ("end", "<f4"), ("text_bytes", "<u4"), ("vector", "i1", DIM)])
Records = NDArray[np.void]

# Lengths are in bytes of UTF-8, which track meaning better than letters or words across scripts.
_MIN_BYTES = 12
_STEP_BYTES = 30  # between the starts of two passages within a sentence
_FULL_BYTES = 70
_MAX_BYTES = 600
_MAX_PAUSE_SECONDS = 0.9
_MAX_COMMA_SECONDS = 3.0
_SOUND_EFFECT = re.compile(r"\[[^\[\]]*\]|\([^()]*\)|[♪♫]")
_HEADER = struct.Struct("<qq")  # the location, and the number of passages


class Passage(NamedTuple):
    start: float
    end: float
    text: str


class StoredPassages(NamedTuple):
    location: int  # whose sidecar has the lines, or `EVERY_LOCATION`
    records: Records
    texts: NDArray[np.uint8]  # in UTF-8, one after the other


def passages_of(lines: Sequence[Cue]) -> list[Passage]:
    """A short sentence is one passage. A long one, or text without punctuation, gives several that overlap."""
    passages = []
    for sentence in _sentences(lines):
        sizes = [len(line.text.encode()) + 1 for line in sentence]
        offsets = np.cumsum([0, *sizes])
        first = 0
        while True:
            after = min(int(offsets.searchsorted(offsets[first] + _FULL_BYTES)), len(sentence))
            run = sentence[first:after]
            text = " ".join(line.text for line in run)[:_MAX_BYTES]
            if len(text.encode()) >= _MIN_BYTES:
                passages.append(Passage(run[0].start, max(line.end for line in run), text))
            if after == len(sentence):
                break
            first = int(offsets.searchsorted(offsets[first] + _STEP_BYTES))
    return passages


def _sentences(lines: Sequence[Cue]) -> list[list[Passage]]:
    sentences: list[list[Passage]] = []
    last: Passage | None = None
    for line in lines:
        text = " ".join(_SOUND_EFFECT.sub(" ", line.text).split())
        if not text:
            continue
        if last is None or not _runs_on(last.text, line.start - last.end, text):
            sentences.append([])
        last = Passage(line.start, line.end, text)
        sentences[-1].append(last)
    return sentences


def _runs_on(before: str, pause: float, text: str) -> bool:
    """Whether a line goes on with the sentence before it. Subtitles often lack their full stops."""
    if before.endswith(","):
        return pause <= _MAX_COMMA_SECONDS
    first_word = text.partition(" ")[0]
    has_capital = first_word.istitle() and len(first_word) > 1 and not first_word.startswith(("I'", "I\u2019"))
    return pause <= _MAX_PAUSE_SECONDS and not has_capital and not ends_sentence(before)


def _quantised(vectors: Floats) -> NDArray[np.int8]:
    """Each row at the full range of int8. Only its direction counts."""
    peaks = np.maximum(np.abs(vectors).max(axis=-1, keepdims=True), 1e-12)
    return np.rint(vectors * (127 / peaks)).astype(np.int8)


def pack_passages(location: int, passages: Sequence[Passage], vectors: Floats) -> bytes:
    """A header, a record for each passage, and then their texts."""
    texts = [passage.text.encode() for passage in passages]
    records = np.zeros(len(passages), RECORD)
    records["start"] = [passage.start for passage in passages]
    records["end"] = [passage.end for passage in passages]
    records["text_bytes"] = [len(text) for text in texts]
    records["vector"] = _quantised(vectors)
    return b"".join([_HEADER.pack(location, len(passages)), records.tobytes(), *texts])


def unpack_passages(data: bytes) -> StoredPassages:
    location, count = _HEADER.unpack_from(data)
    records = np.frombuffer(data, RECORD, count, _HEADER.size)
    return StoredPassages(location, records, np.frombuffer(data, np.uint8, offset=_HEADER.size + records.nbytes))
