"""Pack a file's utterances into Whisper's windows without the pauses between them, and put its words back in time."""

import bisect
import itertools
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from kinoseek.core.types import Floats
from kinoseek.media.audio import Channel, SoundBlock
from kinoseek.models.speech.voice import FRAME_SAMPLES, RATE
from kinoseek.models.speech.whisper.checkpoint import WINDOW_SECONDS
from kinoseek.models.speech.whisper.model import PackedSpeech
from kinoseek.signals.speech.channels import DetectVoice, find_speech, gain_for

_MARGIN_SAMPLES = RATE // 5  # the detector is late for a soft start, and early for a soft end
_MAX_WINDOW_SAMPLES = WINDOW_SECONDS * RATE
_SEAM_FRAMES = 10 * RATE // FRAME_SAMPLES  # at the end of a block, within which to find a pause
_PAUSE_FRAMES = 6


class _Piece(NamedTuple):
    """Unbroken sound within a window. The counts are of samples."""

    in_window: int
    in_file: int
    length: int


class SpeechWindow:
    """Up to 30 seconds of one channel's speech."""

    def __init__(self, channel: Channel) -> None:
        self.channel = channel
        self.length = 0
        self._pieces: list[_Piece] = []
        self._parts: list[Floats] = []

    def append(self, in_file: int, samples: Floats) -> None:
        if self._pieces and self._pieces[-1].in_file + self._pieces[-1].length == in_file:
            last = self._pieces.pop()
            self._pieces.append(last._replace(length=last.length + len(samples)))
        else:
            self._pieces.append(_Piece(self.length, in_file, len(samples)))
        self._parts.append(samples.copy())  # a view would hold on to its whole block
        self.length += len(samples)

    def take_speech(self) -> PackedSpeech:
        """The sound, which the window then no longer holds."""
        samples = np.concatenate(self._parts)
        self._parts.clear()
        for piece in self._pieces:  # Whisper passes over a quiet speaker next to a loud one
            sound = samples[piece.in_window : piece.in_window + piece.length]
            sound *= gain_for(sound)
        return PackedSpeech(samples, [piece.in_window / RATE for piece in self._pieces[1:]])

    def span_in_file(self, start: float, end: float) -> tuple[float, float]:
        """Where a word of the window was said. It is held within the piece that has most of it."""
        middle = (start + end) / 2 * RATE
        piece = self._pieces[bisect.bisect_right(self._pieces, middle, key=lambda piece: piece.in_window) - 1]
        offsets = np.clip([start * RATE - piece.in_window, end * RATE - piece.in_window], 0, piece.length)
        return float(piece.in_file + offsets[0]) / RATE, float(piece.in_file + offsets[1]) / RATE


def windows_of(blocks: Iterable[SoundBlock], detect_voice: DetectVoice) -> Iterator[tuple[float, list[SpeechWindow]]]:
    """For each block, the time reached and the windows that it has filled."""
    filling: dict[Channel, SpeechWindow] = {}
    reached = 0.0
    for block in _cut_at_pauses(blocks):
        utterances, sounds = find_speech(block.channels, detect_voice)
        full = []
        for channel, samples in sounds.items():
            runs = [(found.first, found.after) for found in utterances if found.channel == channel]
            for first, after in _with_margins(runs, len(samples)):
                if channel in filling and filling[channel].length + after - first > _MAX_WINDOW_SAMPLES:
                    full.append(filling.pop(channel))
                filling.setdefault(channel, SpeechWindow(channel)).append(
                    block.first_sample + first, samples[first:after]
                )
        reached = (block.first_sample + _length(block)) / RATE
        yield reached, full
    yield reached, list(filling.values())


def _with_margins(runs: list[tuple[int, int]], length: int) -> list[list[int]]:
    """From frames to samples. A short pause stays whole, and is shared by the runs on its two sides."""
    spans = [
        [max(first * FRAME_SAMPLES - _MARGIN_SAMPLES, 0), min(after * FRAME_SAMPLES + _MARGIN_SAMPLES, length)]
        for first, after in runs
    ]
    for before, following in itertools.pairwise(spans):
        if following[0] - before[1] < _MARGIN_SAMPLES:
            before[1] = following[0] = (before[1] + following[0]) // 2
    return spans


def _cut_at_pauses(blocks: Iterable[SoundBlock]) -> Iterator[SoundBlock]:
    """The same sound, but each block ends where it is quiet rather than within a word."""
    rest: SoundBlock | None = None
    for block in blocks:
        if rest and rest.first_sample + _length(rest) == block.first_sample:
            block = _joined(rest, block)
        elif rest:
            yield rest
        cut = _last_pause(block)
        if cut:
            yield SoundBlock(block.first_sample, {key: samples[:cut] for key, samples in block.channels.items()})
        rest = SoundBlock(block.first_sample + cut, {key: samples[cut:] for key, samples in block.channels.items()})
    if rest:
        yield rest


def _last_pause(block: SoundBlock) -> int:
    """A sample near the end, or 0 for a short block."""
    seam_end = _length(block) - _length(block) % FRAME_SAMPLES
    seam_start = seam_end - _SEAM_FRAMES * FRAME_SAMPLES
    if seam_start < _MAX_WINDOW_SAMPLES:
        return 0
    seams = np.nan_to_num([samples[seam_start:seam_end] for samples in block.channels.values()])
    power = np.square(seams, dtype=np.float64).reshape(len(seams), _SEAM_FRAMES, -1).sum(axis=(0, 2))
    quietest = int(np.convolve(power, np.ones(_PAUSE_FRAMES), "valid").argmin())
    return seam_start + (quietest + _PAUSE_FRAMES // 2) * FRAME_SAMPLES


def _joined(first: SoundBlock, second: SoundBlock) -> SoundBlock:
    def samples_of(block: SoundBlock, channel: Channel) -> Floats:
        return block.channels[channel] if channel in block.channels else np.zeros(_length(block), np.float32)

    channels = first.channels.keys() | second.channels.keys()
    joined = {
        channel: np.concatenate([samples_of(first, channel), samples_of(second, channel)]) for channel in channels
    }
    return SoundBlock(first.first_sample, joined)


def _length(block: SoundBlock) -> int:
    return len(next(iter(block.channels.values())))
