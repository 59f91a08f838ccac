"""Transcribe windows of speech from any number of threads, in shared batches."""

import contextlib
import dataclasses
import itertools
import threading
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from typing import NamedTuple

from kinoseek.core.errors import KinoseekError, ModelError
from kinoseek.core.types import Floats, Span
from kinoseek.models.naming import ModelRef, files_of
from kinoseek.models.runtimes.devices import best_gpu
from kinoseek.models.speech.voice import RATE
from kinoseek.models.speech.whisper.checkpoint import Checkpoint
from kinoseek.models.speech.whisper.decoding import Hypothesis, decode
from kinoseek.models.speech.whisper.languages import parts_between, spans_by_language
from kinoseek.models.speech.whisper.mel import log_mel
from kinoseek.models.speech.whisper.network import Batch, Network
from kinoseek.models.speech.whisper.words import HeardWord, words_of

_MIN_SKIPPED_SECONDS = 2.0
_MAX_RETRIES = 2


class PackedSpeech(NamedTuple):
    """A window: at most 30 seconds of speech without long pauses."""

    samples: Floats
    joints: Sequence[float] = ()  # the seconds at which a pause was cut out
    likely_language: str | None = None  # that of the speech round it

    @property
    def seconds(self) -> float:
        return len(self.samples) / RATE

    def part(self, start: float, end: float, likely_language: str) -> "PackedSpeech":
        return PackedSpeech(self.samples[round(start * RATE) : round(end * RATE)], (), likely_language)


class _Answer(NamedTuple):
    words: list[HeardWord]
    unheard: list[Span]
    language: str


class _Request(NamedTuple):
    window: PackedSpeech
    answer: Future[_Answer]


class Whisper:
    """A loaded Whisper model."""

    def __init__(self, ref: ModelRef) -> None:
        try:
            self._checkpoint = Checkpoint.read(files_of(ref))
            self._network = _load_network(ref, self._checkpoint)
        except KinoseekError:
            raise
        except Exception as error:  # each file format has its own error types
            raise ModelError(f"{ref.name} cannot be loaded as a Whisper model: {error}") from error
        self._waiting: deque[_Request] = deque()
        self._streams = ThreadPoolExecutor(self._network.streams)
        self._only_stream = threading.Lock()
        self._stopping = threading.Event()

    def close(self) -> None:
        """Cancel all work."""
        self._stopping.set()
        for request in self._take_waiting():
            request.answer.cancel()
        self._streams.shutdown()

    def transcribe(self, windows: Sequence[PackedSpeech], retries: int = _MAX_RETRIES) -> list[list[HeardWord]]:
        """The words of each window.

        Speech that the model passes over, as it may when the speaker changes, is heard again alone. So is each
        language of a window that has several.
        """
        answers = self._hear(windows)
        found = [answer.words for answer in answers]
        unheard = [(number, span) for number, answer in enumerate(answers) for span in answer.unheard]
        if unheard and retries:
            parts = [windows[number].part(*span, answers[number].language) for number, span in unheard]
            for (number, (offset, _)), words in zip(unheard, self.transcribe(parts, retries - 1), strict=True):
                moved = [dataclasses.replace(word, start=word.start + offset, end=word.end + offset) for word in words]
                found[number] = sorted([*found[number], *moved], key=lambda word: word.start)
        return found

    def _hear(self, windows: Sequence[PackedSpeech]) -> list[_Answer]:
        if self._stopping.is_set():
            raise CancelledError
        requests = [_Request(window, Future()) for window in windows]
        self._waiting.extend(requests)
        if self._network.streams == 1:
            with self._only_stream:  # in this thread, which may be the one that has its turn on the GPU
                while not all(request.answer.done() for request in requests):
                    self._run_batch()
        else:
            for _ in requests:
                self._streams.submit(self._run_batch)
        return [request.answer.result() for request in requests]

    def _take_waiting(self) -> Iterator[_Request]:
        """One at a time, so that other threads may take some too."""
        with contextlib.suppress(IndexError):
            while True:
                yield self._waiting.popleft()

    def _run_batch(self) -> None:
        """Each window is encoded before the next is taken, so the streams share out the windows evenly."""
        checkpoint = self._checkpoint
        waiting = itertools.islice(self._take_waiting(), self._network.batch_size)
        taken = list(itertools.islice(waiting, 1))
        if not taken:
            return
        try:
            with self._network.batch() as batch:
                batch.add(log_mel(taken[0].window.samples, checkpoint.mel_bins))
                for request in waiting:
                    taken.append(request)
                    batch.add(log_mel(request.window.samples, checkpoint.mel_bins))
                answers = self._answers(batch, [request.window for request in taken])
        except Exception as error:  # handed to whoever waits, and no fault of their file
            for request in taken:
                request.answer.set_exception(ModelError(f"The speech model failed: {error}"))
        else:
            for request, answer in zip(taken, answers, strict=True):
                request.answer.set_result(answer)

    def _answers(self, batch: Batch, windows: list[PackedSpeech]) -> list[_Answer]:
        checkpoint = self._checkpoint
        parts = [parts_between(window.joints, window.seconds) for window in windows]
        languages = spans_by_language(batch, checkpoint, parts)
        hypotheses = [Hypothesis(checkpoint, len(window.samples), window.likely_language) for window in windows]
        for hypothesis, spans in zip(hypotheses, languages, strict=True):
            hypothesis.is_finished = len(spans) > 1
        decode(batch, hypotheses, self._stopping)
        answers = []
        for window, hypothesis, spans in zip(windows, hypotheses, languages, strict=True):
            words = words_of(hypothesis, checkpoint) if hypothesis.tokens else []
            unheard = spans if len(spans) > 1 else _skipped_spans(words, window.seconds)
            answers.append(_Answer(words, unheard, hypothesis.language))
        return answers


def _load_network(ref: ModelRef, checkpoint: Checkpoint) -> Network:
    if best_gpu():
        from kinoseek.models.speech.whisper.gpu import TorchNetwork

        return TorchNetwork(ref, checkpoint)
    from kinoseek.models.speech.whisper.cpu import CpuNetwork

    return CpuNetwork(ref, checkpoint)


def _skipped_spans(words: list[HeardWord], seconds: float) -> list[Span]:
    if not words:
        return []  # hearing the same again would give the same
    starts = [0.0, *(word.end for word in words)]
    ends = [*(word.start for word in words), seconds]
    return [(start, end) for start, end in zip(starts, ends, strict=True) if end - start >= _MIN_SKIPPED_SECONDS]
