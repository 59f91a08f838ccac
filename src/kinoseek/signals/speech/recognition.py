"""Recognise a file's speech with Whisper. It invents words for silence and noise, so it hears only what is voiced."""

import contextlib
import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, wait
from typing import BinaryIO, NamedTuple

from kinoseek.core.cores import usable_cores
from kinoseek.core.portable import resident
from kinoseek.core.types import Clip, Floats
from kinoseek.media.audio import Channel, every_channel
from kinoseek.media.cues import Word, pack_cues
from kinoseek.media.opening import Media
from kinoseek.media.sound import Sound
from kinoseek.media.video import Video
from kinoseek.models.naming import ModelRef
from kinoseek.models.speech.voice import RATE, VoiceDetector
from kinoseek.models.speech.whisper.model import PackedSpeech, Whisper
from kinoseek.models.speech.whisper.words import HeardWord
from kinoseek.pipeline.extractor import Extraction, Extractor, Track
from kinoseek.pipeline.stage import Tick
from kinoseek.signals.speech.phrasing import lines_of
from kinoseek.signals.speech.tracks import TRANSCRIPT, transcript_method
from kinoseek.signals.speech.windows import SpeechWindow, windows_of

_BLOCK_SECONDS = 120
_WINDOWS_A_CORE = 12  # that one file may have waiting, which bounds memory however long it is
_FILES_A_CORE = 4
_MAX_CORES = 8
_TICK_SECONDS = 0.25


class SpeechExtractor(Extractor):
    """Makes a transcript with word times from all of a file's sound channels."""

    kind = TRANSCRIPT

    def __init__(self, model: ModelRef) -> None:
        super().__init__()
        self._ref = model
        self._detector: VoiceDetector | None = None
        self._whisper: Whisper | None = None
        self._loading_detector = threading.Lock()
        self._loading_whisper = threading.Lock()

    def __exit__(self, kind: type[BaseException] | None, *exception: object) -> None:
        super().__exit__(kind, *exception)
        if self._whisper:
            self._whisper.close()
        self._whisper = None

    @property
    def method(self) -> str:
        return transcript_method(self._ref)

    @property
    def in_flight(self) -> int:
        return _FILES_A_CORE * min(usable_cores(), _MAX_CORES)

    def start(self, media: Media, clip: Clip, tick: Tick) -> Extraction:
        return _Listening(self, media, tick)

    @resident
    def detect_voice(self, samples: Floats) -> Floats:
        with self._loading_detector:
            self._detector = self._detector or VoiceDetector()
        return self._detector(samples)

    @resident
    def transcribe(self, windows: list[PackedSpeech]) -> list[list[HeardWord]]:
        with self._loading_whisper:
            if self._is_closed:
                raise CancelledError
            whisper = self._whisper or Whisper(self._ref)
            self._whisper = whisper
        return whisper.transcribe(windows)


class _Sent(NamedTuple):
    """Windows that Whisper has been given."""

    windows: list[SpeechWindow]
    words: Future[list[list[HeardWord]]]


class _Listening(Extraction):
    """Decodes one file's sound, and keeps Whisper supplied with it."""

    def __init__(self, extractor: SpeechExtractor, media: Media, tick: Tick) -> None:
        self._extractor = extractor
        self._media = media
        self._tick = tick
        self._sent: deque[_Sent] = deque()
        self._words: dict[Channel, list[Word]] = {}

    def finish(self) -> Callable[[], Track]:
        if isinstance(self._media, Video | Sound):
            self._send_all(self._media.file)
        return self._track

    def _send_all(self, file: BinaryIO) -> None:
        max_waiting = _WINDOWS_A_CORE * min(usable_cores(), _MAX_CORES)
        senders = ThreadPoolExecutor(max_waiting)  # a call of the model blocks until it has its answer
        try:
            with contextlib.closing(every_channel(file, RATE, _BLOCK_SECONDS)) as blocks:
                for reached, windows in windows_of(blocks, self._extractor.detect_voice):
                    self._tick(reached)
                    if windows:
                        speech = [window.take_speech() for window in windows]
                        self._sent.append(_Sent(windows, senders.submit(self._extractor.transcribe, speech)))
                    while sum(len(sent.windows) for sent in self._sent) > max_waiting:
                        while not wait([self._sent[0].words], _TICK_SECONDS).done:
                            self._tick(reached)
                        self._receive()
        finally:
            senders.shutdown(wait=False)

    def _receive(self) -> None:
        sent = self._sent.popleft()
        for window, heard in zip(sent.windows, sent.words.result(), strict=True):
            words = self._words.setdefault(window.channel, [])
            words += [Word(*window.span_in_file(word.start, word.end), word.text) for word in heard]

    def _track(self) -> Track:
        while self._sent:
            self._receive()
        return Track(self._extractor.kind, self._extractor.method, pack_cues(lines_of(self._words.values())))
