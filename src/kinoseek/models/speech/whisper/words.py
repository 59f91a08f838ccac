"""From decoded tokens to words, each at the time where the model looked as it wrote it."""

import itertools
import math
from dataclasses import dataclass

import numpy as np

from kinoseek.core.types import Floats, Integers
from kinoseek.models.speech.whisper.checkpoint import POSITION_SECONDS, Checkpoint
from kinoseek.models.speech.whisper.decoding import Hypothesis

_UNSPACED_LANGUAGES = frozenset({"zh", "ja", "th", "lo", "my", "yue"})
_SPACE = "Ġ"  # as GPT-2 spells that byte
_REACH = 25  # positions that a token may extend to each side of its peak of attention


@dataclass(frozen=True, slots=True)
class HeardWord:
    """A word with its punctuation, in seconds from the start of its window."""

    start: float
    end: float
    text: str  # starts with a space if one belongs before it


def words_of(hypothesis: Hypothesis, checkpoint: Checkpoint) -> list[HeardWord]:
    from tokenizers.decoders import ByteLevel

    tokens = hypothesis.tokens
    decoder = ByteLevel()

    def spell(steps: list[int]) -> str:
        return decoder.decode([checkpoint.pieces[tokens[step]] for step in steps])

    groups: list[list[int]] = []  # the steps of each word
    for step, token in enumerate(tokens):
        starts_word = not groups or checkpoint.pieces[token].startswith(_SPACE)
        if not starts_word and hypothesis.language in _UNSPACED_LANGUAGES:
            is_whole = not spell(groups[-1]).endswith("\N{REPLACEMENT CHARACTER}")
            starts_word = is_whole and not _is_punctuation(spell([step]))
        if starts_word:
            groups.append([])
        groups[-1].append(step)

    spans = _token_spans(np.array(hypothesis.attention))[1:]
    words = []
    for steps in groups:
        spoken = [step for step in steps if not _is_punctuation(spell([step]))] or steps[:1]
        start = float(spans[spoken[0], 0]) * POSITION_SECONDS
        end = float(spans[spoken[-1], 1]) * POSITION_SECONDS
        words.append(HeardWord(start, end, spell(steps)))
    return words


def _is_punctuation(text: str) -> bool:
    return not any(letter.isalnum() or letter == "\N{REPLACEMENT CHARACTER}" for letter in text)


def _token_spans(attention: Floats) -> Integers:
    """The first position of each token and that after its last, from (tokens, positions) attention."""
    attention = np.pad(attention, [(0, 0), (0, max(0, len(attention) - attention.shape[1]))])  # a position for each
    scores = attention / np.maximum(np.linalg.norm(attention, axis=0), 1e-9)
    edges = [*_monotonic_starts(scores), attention.shape[1]]
    spans = []
    for row, (first, after) in zip(attention, itertools.pairwise(edges), strict=True):
        # The path has to cover the whole window, also any speech that the model passed over.
        peak = first + int(row[first:after].argmax())
        spans.append((max(first, peak - _REACH), min(after, peak + _REACH)))
    return np.array(spans, np.int64)


def _monotonic_starts(scores: Floats) -> list[int]:
    """Give each row a run of columns, in order, so that their scores add up to the most. Returns where each starts."""
    totals = np.cumsum(scores, axis=1, dtype=np.float64)
    best = totals[0]  # with the rows so far ending at each column
    entries = np.full(scores.shape, -math.inf)  # the worth of starting a row at each column, less its own total
    for row in range(1, len(scores)):
        entries[row, 1:] = best[:-1] - totals[row, :-1]
        best = totals[row] + np.maximum.accumulate(entries[row])
    starts = [0] * len(scores)
    after = scores.shape[1]
    for row in range(len(scores) - 1, 0, -1):
        starts[row] = int(entries[row, :after].argmax())
        after = starts[row]
    return starts
