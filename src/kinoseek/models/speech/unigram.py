"""SentencePiece's unigram tokenizer over a mapped table, as that library takes a third of a second to load one."""

import functools
import json
import math
import unicodedata
from pathlib import Path

import numpy as np
import xxhash

from kinoseek.core.arrays import load_array

_WORD_START = "\u2581"
_MAX_PIECE_LETTERS = 16
_UNKNOWN_SCORE = -30.0  # below that of any piece
_SPACES = dict.fromkeys([0x200B, 0x200C, 0x200E, 0x200F, 0xFEFF, 0xFFFD, ord(_WORD_START)], " ")
_CONTROLS = dict.fromkeys([*range(1, 9), *range(14, 32), 0x7F])


class UnigramTokenizer:
    """Splits each word into the pieces whose scores add up to the most."""

    def __init__(self, folder: Path) -> None:
        self._hashes = load_array(folder / "piece_hashes.npy", mapped=True)
        self._ids = load_array(folder / "piece_ids.npy", mapped=True)
        self._scores = load_array(folder / "piece_scores.npy", mapped=True)
        special = json.loads((folder / "special_tokens.json").read_bytes())
        self._start: int = special["<s>"]
        self._end: int = special["</s>"]
        self._unknown: int = special["<unk>"]
        self._split = functools.lru_cache(maxsize=100_000)(self._best_pieces)

    @staticmethod
    def convert(source: Path, out: Path) -> None:
        """Write the tables, from a model's `tokenizer.json`."""
        description = json.loads((source / "tokenizer.json").read_bytes())
        special = {token["content"]: token["id"] for token in description["added_tokens"]}
        vocabulary = description["model"]["vocab"]
        ids = np.array([number for number, (piece, _) in enumerate(vocabulary) if piece not in special], np.int32)
        hashes = _hashes_of([vocabulary[number][0] for number in ids])
        order = hashes.argsort()
        np.save(out / "piece_hashes.npy", hashes[order])
        np.save(out / "piece_ids.npy", ids[order])
        np.save(out / "piece_scores.npy", np.array([score for _, score in vocabulary], np.float32))
        (out / "special_tokens.json").write_text(json.dumps(special), "utf-8")

    def encode(self, text: str, max_tokens: int) -> list[int]:
        valid = text.encode("utf-8", "replace").decode()  # a shell can pass bytes that are not text
        normal = unicodedata.normalize("NFKC", valid).translate(_SPACES | _CONTROLS)
        words = normal[: max_tokens * _MAX_PIECE_LETTERS].split()
        tokens = [token for word in words for token in self._split(_WORD_START + word)]
        return [self._start, *tokens[: max_tokens - 2], self._end]

    def _best_pieces(self, word: str) -> list[int]:
        spans = [(first, after) for after in range(1, len(word) + 1) for first in _starts_before(after)]
        hashes = _hashes_of([word[first:after] for first, after in spans])
        places = np.minimum(self._hashes.searchsorted(hashes), len(self._hashes) - 1)
        ids = np.where(self._hashes[places] == hashes, self._ids[places], self._unknown)
        scores = np.where(ids == self._unknown, _UNKNOWN_SCORE, self._scores[ids])

        totals = [0.0] + [-math.inf] * len(word)
        last_pieces: dict[int, tuple[int, int]] = {}  # the start and the id of the piece that ends at each place
        for (first, after), token, score in zip(spans, ids.tolist(), scores.tolist(), strict=True):
            is_possible = token != self._unknown or after - first == 1
            if is_possible and totals[first] + score > totals[after]:
                totals[after] = totals[first] + score
                last_pieces[after] = (first, token)

        tokens: list[int] = []
        place = len(word)
        while place:
            place, token = last_pieces[place]
            if token != self._unknown or tokens[-1:] != [token]:  # unknown letters in a row count as one
                tokens.append(token)
        return tokens[::-1]


def _starts_before(after: int) -> range:
    return range(max(0, after - _MAX_PIECE_LETTERS), after)


def _hashes_of(pieces: list[str]) -> np.typing.NDArray[np.uint64]:
    return np.array([xxhash.xxh3_64_intdigest(piece.encode()) for piece in pieces], np.uint64)
