"""Text to token ids, without the seconds that importing transformers takes."""

import dataclasses
import json
import re
import string
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal

import numpy as np

from kinoseek.types import Integers

_SENTENCE_END = re.compile(r"(?<=[.!?;])\s+")
_CLEANINGS: dict[str, Callable[[str], str]] = {
    "none": lambda text: text,
    "lower": str.lower,
    "lower_no_punctuation": lambda text: text.lower().translate(str.maketrans("", "", string.punctuation)),
}


@dataclass(frozen=True, kw_only=True)
class TextRules:
    engine: Literal["sentencepiece", "tokenizers"]
    length: int  # every row is padded to this
    prefix: Sequence[int]
    suffix: Sequence[int]
    pad: int
    cleaning: str = "lower"


class Tokenizer:
    """`vocabulary` is a SentencePiece model, which loads 25 times as fast, or a `tokenizers` JSON file."""

    def __init__(self, rules: TextRules, vocabulary: bytes) -> None:
        self.rules = rules
        self._vocabulary = vocabulary
        self._room = rules.length - len(rules.prefix) - len(rules.suffix)

    @classmethod
    def load(cls, folder: Path) -> "Tokenizer":
        rules = TextRules(**json.loads((folder / "text_rules.json").read_text("utf-8")))
        return cls(rules, (folder / "vocabulary.model").read_bytes())

    def save(self, folder: Path) -> None:
        (folder / "text_rules.json").write_text(json.dumps(dataclasses.asdict(self.rules)), "utf-8")
        (folder / "vocabulary.model").write_bytes(self._vocabulary)

    def is_too_long(self, text: str) -> bool:
        return len(self._tokens(text)) > self._room

    def rows(self, texts: Sequence[str]) -> tuple[Integers, Integers]:
        """Rows of ids, and each text's first row. A text that is too long takes several, so none is lost."""
        parts = [self._parts(text) for text in texts]
        starts = np.cumsum([0, *map(len, parts)], dtype=np.int64)
        ids = np.full((starts[-1], self.rules.length), self.rules.pad, np.int64)
        for row, part in zip(ids, (part for text in parts for part in text), strict=True):
            tokens = [*self.rules.prefix, *part, *self.rules.suffix]
            row[: len(tokens)] = tokens
        return ids, starts[:-1]

    def _parts(self, text: str) -> list[list[int]]:
        if len(tokens := self._tokens(text)) <= self._room:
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
            pieces = -(-len(tokens) // self._room)
            parts += [piece.tolist() for piece in np.array_split(tokens, pieces)]
        return parts

    def _tokens(self, text: str) -> list[int]:
        valid = text.encode("utf-8", "replace").decode()  # a shell can pass bytes that are not text
        return self._encode(" ".join(_CLEANINGS[self.rules.cleaning](valid).split()))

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
