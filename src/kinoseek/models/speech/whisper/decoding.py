"""Choose the tokens of a batch of windows greedily.

Timestamp tokens are switched off: with them, Whisper leaves out a last sentence that may have been cut short.
"""

import math
import threading
from concurrent.futures import CancelledError

import numpy as np

from kinoseek.core.types import Floats
from kinoseek.models.speech.voice import RATE
from kinoseek.models.speech.whisper.checkpoint import POSITION_SECONDS, POSITIONS, Checkpoint
from kinoseek.models.speech.whisper.network import Batch

_MIN_LOOP_TOKENS = 32  # people repeat themselves too, but not for this long
_MIN_LOOP_TURNS = 3
_MAX_LOOP_PERIOD = 60
_LIKELY_LANGUAGE_LOG_ODDS = 2.0  # a few words with an accent may pass for any language


class Hypothesis:
    """The text of one window so far, and where in the sound the model looked as it chose each token."""

    def __init__(self, checkpoint: Checkpoint, sample_count: int, likely_language: str | None = None) -> None:
        self._checkpoint = checkpoint
        self._positions = min(POSITIONS, math.ceil(sample_count / RATE / POSITION_SECONDS))
        self._likely_language = likely_language
        self._steps = 0
        self._prompt = [checkpoint.start_token, *checkpoint.task_tokens]
        self.tokens: list[int] = []
        self.attention: list[Floats] = []  # of the prompt's last step but one, of each token, and of the end
        self.language = "en"
        self.is_finished = False

    @property
    def last_token(self) -> int:
        return self._prompt[self._steps] if self._steps < len(self._prompt) else self.tokens[-1]

    def advance(self, logits: Floats, attention: Floats) -> None:
        checkpoint = self._checkpoint
        if self._steps == 0 and checkpoint.languages:
            self._prompt.insert(1, self._detect_language(logits))
        self._steps += 1
        if self._steps >= len(self._prompt) - 1:
            self.attention.append(attention[: self._positions].copy())
        if self._steps < len(self._prompt):
            return
        logits[checkpoint.suppressed] = -np.inf
        token = int(logits[: checkpoint.end_token + 1].argmax())
        if token == checkpoint.end_token or self._steps >= checkpoint.max_tokens:
            self.is_finished = True
            return
        self.tokens.append(token)
        surplus = _looped_tokens(self.tokens)
        if surplus:  # greedy decoding may repeat a phrase until the tokens run out
            del self.tokens[-surplus:]
            del self.attention[len(self.tokens) + 2 :]
            self.is_finished = True

    def _detect_language(self, logits: Floats) -> int:
        languages = self._checkpoint.languages
        is_likely = np.array([name == self._likely_language for name in languages.values()])
        tokens = list(languages)
        best = tokens[int((logits[tokens] + _LIKELY_LANGUAGE_LOG_ODDS * is_likely).argmax())]
        self.language = languages[best]
        return best


def decode(batch: Batch, hypotheses: list[Hypothesis], stopping: threading.Event) -> None:
    """Advance the hypothesis of each row until all are finished."""
    while True:
        if stopping.is_set():
            raise CancelledError
        logits, attention = batch.step([hypothesis.last_token for hypothesis in hypotheses])
        for row, hypothesis in enumerate(hypotheses):
            hypothesis.advance(logits[row], attention[row])
        unfinished = [row for row, hypothesis in enumerate(hypotheses) if not hypothesis.is_finished]
        if not unfinished:
            return
        if len(unfinished) < len(hypotheses):
            # The last rows fill the holes, as moving a row is dear.
            rows = [unfinished.pop() if hypotheses[row].is_finished else row for row in range(len(unfinished))]
            batch.keep(rows)
            hypotheses = [hypotheses[row] for row in rows]


def _looped_tokens(text: list[int]) -> int:
    """How many tokens at the end only repeat the phrase before them, if they are a loop."""
    for period in range(1, min(_MAX_LOOP_PERIOD, len(text) // _MIN_LOOP_TURNS) + 1):
        if text[-1] == text[-1 - period]:
            length = max(_MIN_LOOP_TOKENS, _MIN_LOOP_TURNS * period)
            if length <= len(text) and text[-length:-period] == text[period - length :]:
                return length - period
    return 0
