"""Recognise speech with Whisper, leaving silence empty."""

import threading
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any

import numpy as np

from kinoseek.core.errors import ModelError
from kinoseek.core.portable import Portable
from kinoseek.core.types import Clip, Floats
from kinoseek.media.audio import sound
from kinoseek.media.files import open_file
from kinoseek.media.opening import Media
from kinoseek.media.subtitles import Cue, pack_cues
from kinoseek.models.encoder import best_torch_setting
from kinoseek.models.naming import ModelRef, files_of
from kinoseek.pipeline.stage import Tick

DEFAULT_SPEECH_MODEL = "openai/whisper-base"
_RATE = 16_000
_BLOCK_SAMPLES = 600 * _RATE  # bounds memory, at the price of one split word in ten minutes
_WINDOW_SECONDS = 30  # what Whisper takes


class SpeechStage(Portable):
    """Whisper invents words for silence, tones and noise, so it hears only what a voice detector passes."""

    in_flight = 0

    def __init__(self, model: ModelRef) -> None:
        self._ref, self.key = model, f"speech/1 {model.revision}"
        self._one_at_a_time = threading.Lock()

    def __call__(self, media: Media, clip: Clip, tick: Tick) -> Callable[[], bytes]:
        cues: list[Cue] = []
        with open_file(clip.path) as file, self._one_at_a_time:
            for number, block in enumerate(_blocks(sound(file, _RATE, 1)) if media.info.kind == "video" else ()):
                for first, last in _voiced_windows(block):
                    tick(offset := (number * _BLOCK_SAMPLES + first) / _RATE)
                    cues += self._recognise(block[first:last], offset)
        return lambda: pack_cues(cues)

    @cached_property
    def _whisper(self) -> tuple[Any, Any, Any]:
        import transformers

        try:
            device, dtype = best_torch_setting()
            model = transformers.WhisperForConditionalGeneration.from_pretrained(
                folder := files_of(self._ref), dtype=dtype
            )
            return (
                model.to(device),
                transformers.WhisperFeatureExtractor.from_pretrained(folder),
                transformers.AutoTokenizer.from_pretrained(folder),
            )
        except Exception as error:  # each file format has its own error types
            raise ModelError(f"{self._ref.name} cannot be loaded as a Whisper model: {error}") from error

    def _recognise(self, samples: Floats, offset: float) -> Iterator[Cue]:
        model, extractor, tokenizer = self._whisper
        heard = extractor(samples, sampling_rate=_RATE, return_tensors="pt", return_attention_mask=True).to(
            model.device
        )
        output = model.generate(
            heard.input_features.to(model.dtype),
            attention_mask=heard.attention_mask,
            return_timestamps=True,
            return_segments=True,
        )
        for segment in output["segments"][0]:
            start, end = float(segment["start"]), min(float(segment["end"]), len(samples) / _RATE)
            if (
                text := " ".join(tokenizer.decode(segment["tokens"], skip_special_tokens=True).split())
            ) and start < end:
                yield Cue(round(offset + start, 3), round(offset + end, 3), text, "speech")


def _blocks(parts: Iterator[Floats]) -> Iterator[Floats]:
    held, count = [], 0
    for part in parts:
        held.append(part[0])
        if (count := count + part.shape[1]) >= _BLOCK_SAMPLES:
            joined = np.concatenate(held)
            yield joined[:_BLOCK_SAMPLES]
            held, count = [joined[_BLOCK_SAMPLES:]], count - _BLOCK_SAMPLES
    if count:
        yield np.concatenate(held)


def _voiced_windows(samples: Floats) -> list[list[int]]:
    """Runs of speech, joined across short pauses up to Whisper's length."""
    import torch

    threads = torch.get_num_threads()
    import silero_vad

    torch.set_num_threads(threads)  # importing it sets them to one

    runs = silero_vad.get_speech_timestamps(
        torch.from_numpy(samples),
        silero_vad.load_silero_vad(),
        max_speech_duration_s=_WINDOW_SECONDS - 1,
        speech_pad_ms=200,
    )
    windows: list[list[int]] = []
    for run in runs:
        if (
            windows
            and run["end"] - windows[-1][0] <= _WINDOW_SECONDS * _RATE
            and run["start"] - windows[-1][1] < 2 * _RATE
        ):
            windows[-1][1] = run["end"]
        else:
            windows.append([run["start"], run["end"]])
    return windows
