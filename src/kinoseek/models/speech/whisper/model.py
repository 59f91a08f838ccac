"""Transcribe windows of speech from any number of threads, in shared batches."""

import contextlib
import dataclasses
import itertools
import threading
from collections import deque
from collections.abc import Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from typing import NamedTuple

from kinoseek.core.errors import KinoseekError, ModelError
from kinoseek.core.types import Floats, Span
from kinoseek.models.naming import ModelRef, files_of
from kinoseek.models.runtimes.devices import best_gpu
from kinoseek.models.speech.voice import RATE
from kinoseek.models.speech.whisper.checkpoint import Checkpoint
from kinoseek.models.speech.whisper.decoding import Hypothesis, decode
from kinoseek.models.speech.whisper.mel import log_mel
from kinoseek.models.speech.whisper.network import Network
from kinoseek.models.speech.whisper.words import HeardWord, words_of

_MIN_SKIPPED_SECONDS = 2.0
_MAX_RETRIES = 2


class _Request(NamedTuple):
    samples: Floats
    answer: Future[list[HeardWord]]


class Whisper:
    """A loaded Whisper model. Each window is at most 30 seconds of speech without long pauses."""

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

    def transcribe(self, windows: list[Floats], retries: int = _MAX_RETRIES) -> list[list[HeardWord]]:
        """The words of each window.

        Speech that the model passes over, as it may when the speaker or the language changes, is heard again alone.
        """
        found = self._hear(windows)
        skipped = [
            (number, span)
            for number, (samples, words) in enumerate(zip(windows, found, strict=True))
            for span in _skipped_spans(words, len(samples) / RATE)
        ]
        if skipped and retries:
            parts = [windows[number][round(start * RATE) : round(end * RATE)] for number, (start, end) in skipped]
            for (number, (offset, _)), words in zip(skipped, self.transcribe(parts, retries - 1), strict=True):
                moved = [dataclasses.replace(word, start=word.start + offset, end=word.end + offset) for word in words]
                found[number] = sorted([*found[number], *moved], key=lambda word: word.start)
        return found

    def _hear(self, windows: list[Floats]) -> list[list[HeardWord]]:
        if self._stopping.is_set():
            raise CancelledError
        requests = [_Request(samples, Future()) for samples in windows]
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
                batch.add(log_mel(taken[0].samples, checkpoint.mel_bins))
                for request in waiting:
                    taken.append(request)
                    batch.add(log_mel(request.samples, checkpoint.mel_bins))
                hypotheses = [Hypothesis(checkpoint, len(request.samples)) for request in taken]
                decode(batch, hypotheses, self._stopping)
            found = [words_of(hypothesis, checkpoint) for hypothesis in hypotheses]
        except Exception as error:  # handed to whoever waits, and no fault of their file
            for request in taken:
                request.answer.set_exception(ModelError(f"The speech model failed: {error}"))
        else:
            for request, words in zip(taken, found, strict=True):
                request.answer.set_result(words)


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
