"""Tokenizers over whole words, and word2vec files."""

import gzip
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO

import numpy as np
import tokenizers

from kinoseek.core.errors import ModelError
from kinoseek.core.types import Floats
from kinoseek.models.tokenizer import TextRules, Tokenizer

PAD, UNKNOWN, START, END = SPECIAL_IDS = range(4)
MAX_WORDS = 500_000  # the files are sorted by frequency; GoogleNews' other 2.5 million are mostly names
WORD = r"[\w']+"


def word_tokenizer(words: Sequence[str], rules: TextRules) -> Tokenizer:
    """A tokenizer in which word n has the id `len(SPECIAL_IDS) + n`."""
    names = [f"<{special}>" for special in SPECIAL_IDS]
    model = tokenizers.models.WordLevel({word: n for n, word in enumerate([*names, *words])}, names[UNKNOWN])
    engine = tokenizers.Tokenizer(model)
    engine.pre_tokenizer = tokenizers.pre_tokenizers.Split(tokenizers.Regex(WORD), "removed", invert=True)
    return Tokenizer(rules, engine.to_str().encode())


def read_word2vec(path: Path, length: int) -> tuple[Tokenizer, Floats]:
    """Read a binary (.bin) or text file, gzipped or not. Letter case counts, and unknown words are dropped."""
    try:
        with (gzip.open if path.suffix == ".gz" else open)(path, "rb") as file:
            count, dim = map(int, file.readline().split())
            entries = _entries(file, dim, binary=".bin" in path.suffixes)
            found = dict(entry for _, entry in zip(range(min(count, MAX_WORDS)), entries, strict=False))
        vectors = np.array([*np.zeros((len(SPECIAL_IDS), dim)), *found.values()], np.float32)
    except (ValueError, EOFError, gzip.BadGzipFile) as error:
        raise ModelError(f"{path} is not a whole word2vec file: {error}") from error
    rules = TextRules(engine="tokenizers", length=length, prefix=(), suffix=(), pad=PAD, cleaning="none", drop=UNKNOWN)
    return word_tokenizer(list(found), rules), vectors


def _entries(file: IO[bytes] | gzip.GzipFile, dim: int, binary: bool) -> Iterator[tuple[str, Floats]]:
    while True:
        word = bytearray()
        for byte in iter(lambda: file.read(1), b" "):
            if not byte:
                raise EOFError("it ends early")
            word += byte
        vector = np.frombuffer(file.read(4 * dim), "<f4") if binary else np.array(file.readline().split(), np.float32)
        yield word.decode(errors="replace").strip(), vector
