"""Text to token ids, without the seconds that importing transformers takes."""

import dataclasses
import html
import json
import math
import re
import string
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np

from kinoseek.core import atomic
from kinoseek.core.types import Integers

_SENTENCE_END = re.compile(r"(?<=[.!?;])\s+")
_VICLIP_MARKS = str.maketrans("-/", "  ", ",.'!?\"()*#:;~")
_CLEANINGS: dict[str, Callable[[str], str]] = {
    "none": lambda text: text,
    "lower": str.lower,
    "lower_no_punctuation": lambda text: text.lower().translate(str.maketrans("", "", string.punctuation)),
    "viclip": lambda text: html.unescape(text).lower().replace("<person>", "person").translate(_VICLIP_MARKS),
}


def canonical(text: str) -> str:
    """One spelling for texts that read the same: accents are composed, and bytes that are not text are replaced."""
    return unicodedata.normalize("NFC", text.encode("utf-8", "replace").decode())


@dataclass(frozen=True, kw_only=True)
class TextRules:
    """How a model wants its text cleaned, and its ids laid out in a row."""

    engine: Literal["sentencepiece", "tokenizers"]
    length: int  # every row is padded to this
    prefix: Sequence[int]
    suffix: Sequence[int]
    pad: int
    cleaning: str = "lower"
    drop: int | None = None  # the id of unknown words, where those are left out


class Tokenizer:
    """Turns texts into rows of ids. `vocabulary` is a SentencePiece model, or a slower `tokenizers` JSON file."""

    def __init__(self, rules: TextRules, vocabulary: bytes) -> None:
        self.rules = rules
        self._vocabulary = vocabulary
        self._room = rules.length - len(rules.prefix) - len(rules.suffix)

    @classmethod
    def load(cls, folder: Path) -> "Tokenizer":
        rules = TextRules(**json.loads((folder / "text_rules.json").read_text("utf-8")))
        return cls(rules, (folder / "vocabulary.model").read_bytes())

    def save(self, folder: Path) -> None:
        atomic.write_bytes(folder / "text_rules.json", json.dumps(dataclasses.asdict(self.rules)).encode())
        atomic.write_bytes(folder / "vocabulary.model", self._vocabulary)

    def with_rules(self, **changes: Any) -> "Tokenizer":
        return Tokenizer(dataclasses.replace(self.rules, **changes), self._vocabulary)

    def truncated(self, texts: Sequence[str]) -> Integers:
        """One row a text, as training needs."""
        return self._padded([self._tokens(text)[: self._room] for text in texts])

    def is_too_long(self, text: str) -> bool:
        return len(self._tokens(text)) > self._room

    def rows(self, texts: Sequence[str]) -> tuple[Integers, Integers]:
        """Rows of ids, and each text's first row. A text that is too long takes several, so none is lost."""
        parts = [self._parts(text) for text in texts]
        starts = np.cumsum([0, *map(len, parts)], dtype=np.int64)
        return self._padded([part for text in parts for part in text]), starts[:-1]

    def _padded(self, parts: list[list[int]]) -> Integers:
        ids = np.full((len(parts), self.rules.length), self.rules.pad, np.int64)
        for row, part in zip(ids, parts, strict=True):
            tokens = [*self.rules.prefix, *part, *self.rules.suffix]
            row[: len(tokens)] = tokens
        return ids

    def _parts(self, text: str) -> list[list[int]]:
        """A text's ids in runs that each fit a row, split between sentences where possible."""
        tokens = self._tokens(text)
        if len(tokens) <= self._room:
            return [tokens]
        packed = [""]
        for sentence in _SENTENCE_END.split(text):
            joined = f"{packed[-1]} {sentence}"
            if packed[-1] and self.is_too_long(joined):
                packed.append(sentence)
            else:
                packed[-1] = joined
        parts = []
        for tokens in filter(None, map(self._tokens, packed)):
            pieces = math.ceil(len(tokens) / self._room)
            parts += [piece.tolist() for piece in np.array_split(tokens, pieces)]
        return parts

    def _tokens(self, text: str) -> list[int]:
        cleaned = _CLEANINGS[self.rules.cleaning](canonical(text))
        tokens = self._encode(" ".join(cleaned.split()))
        return [token for token in tokens if token != self.rules.drop]

    @cached_property
    def _encode(self) -> Callable[[str], list[int]]:
        if self.rules.engine == "sentencepiece":
            import sentencepiece

            return sentencepiece.SentencePieceProcessor(model_proto=self._vocabulary).encode

        import tokenizers

        engine = tokenizers.Tokenizer.from_buffer(self._vocabulary)
        engine.no_truncation()
        engine.no_padding()
        engine.encode_special_tokens = True  # "[SEP]" in a query is text, not a command
        return lambda text: engine.encode(text, add_special_tokens=False).ids
