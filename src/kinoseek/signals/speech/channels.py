"""Find the speech in a block of sound: on whichever channel it is clearest, and only once.

Channels that hold the same waveform are added up first. A voice detector then hears each of the others. Where several
microphones took the same speech, the patterns in their spectra agree, and only the clearest is kept.
"""

import functools
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from kinoseek.core.types import Floats
from kinoseek.media.audio import Channel
from kinoseek.models.speech.voice import FRAME_SAMPLES, RATE

DetectVoice = Callable[[Floats], Floats]  # from samples to the probability of speech in each frame

_SILENT_PEAK = 2e-4  # 74 dB below full scale
_USUAL_PEAK = 0.75
_MAX_GAIN = 30
_MIN_STEREO_CORRELATION = 0.6
_MIN_COPY_CORRELATION = 0.95  # between two streams

_START_PROBABILITY = 0.5
_END_PROBABILITY = 0.35
_MIN_PAUSE_FRAMES = 4
_MIN_SPEECH_FRAMES = 8
_MAX_SPEECH_FRAMES = 28 * RATE // FRAME_SAMPLES

_BAND_EDGES = np.unique(np.geomspace(6, 128, 21).astype(int))  # in bins of 31.25 Hz
_MIN_PATTERN_CORRELATION = 0.4  # different speech stays under 0.25
_MIN_PATTERN_FRAMES = 64
_MAX_DELAY_FRAMES = 8  # a wireless or USB microphone lags behind the others
_MAX_NEW_FRAMES = 16  # that an utterance may add to others, and still count as their echo
_MAIN_CHANNEL_DECIBELS = 6  # by which another must be clearer, so that near equals do not take turns


@dataclass(frozen=True, slots=True)
class Utterance:
    """Speech without a pause on one channel, in frames from the start of its block."""

    channel: Channel
    first: int
    after: int


class _Source:
    """A channel, or the sum of several that hold the same waveform."""

    def __init__(self, channel: Channel, samples: Floats) -> None:
        self.channel = channel
        self.samples = samples

    @functools.cached_property
    def bands(self) -> Floats:
        """The (frames, bands) power in the range of speech."""
        frames = np.pad(self.samples, (0, -len(self.samples) % FRAME_SAMPLES)).reshape(-1, FRAME_SAMPLES)
        power = np.abs(np.fft.rfft(frames * np.hanning(FRAME_SAMPLES).astype(np.float32))) ** 2
        return np.add.reduceat(power, _BAND_EDGES, axis=1)[:, :-1]

    @functools.cached_property
    def noise(self) -> float:
        power = self.bands.sum(axis=1)
        return max(float(np.quantile(power, 0.05)), 1e-5 * float(power.max()), 1e-12)

    def clarity(self, utterance: Utterance) -> float:
        """Decibels above the channel's noise."""
        power = float(self.bands[utterance.first : utterance.after].sum(axis=1).mean())
        return 10 * np.log10(1 + power / self.noise)

    def pattern(self, first: int, after: int) -> Floats:
        """How the spectrum changes, whatever the gain, sign and tone of the microphone. Of length one."""
        bands = self.bands[first:after]
        levels = np.log(bands + 0.05 * bands.mean(axis=0) + 1e-12)
        levels -= levels.mean(axis=0)
        levels -= 0.5 * levels.mean(axis=1, keepdims=True)  # any two voices share some of their loudness by chance
        return levels / max(float(np.linalg.norm(levels)), 1e-6)


def find_speech(
    channels: dict[Channel, Floats], detect_voice: DetectVoice
) -> tuple[list[Utterance], dict[Channel, Floats]]:
    """The utterances in order, and the samples of their channels at a usual loudness."""
    sources = {source.channel: source for source in _distinct_sources(channels)}
    utterances = [
        Utterance(channel, first, after)
        for channel, source in sources.items()
        for first, after in voiced_runs(detect_voice(source.samples))
    ]
    if len({utterance.channel for utterance in utterances}) > 1:
        utterances = _without_echoes(utterances, sources)
    utterances.sort(key=lambda utterance: utterance.first)
    return utterances, {channel: source.samples for channel, source in sources.items()}


def voiced_runs(probabilities: Floats) -> list[tuple[int, int]]:
    """The first frame of each run of speech, and the frame after its last."""
    changes = np.flatnonzero(np.diff(probabilities >= _END_PROBABILITY, prepend=False, append=False))
    runs: list[tuple[int, int]] = []
    for first, after in changes.reshape(-1, 2).tolist():
        sure = probabilities[first:after] >= _START_PROBABILITY
        if sure.any():
            first += int(sure.argmax())
            if runs and first - runs[-1][1] < _MIN_PAUSE_FRAMES:
                first = runs.pop()[0]
            runs.append((first, after))
    parts = []
    for first, after in runs:
        while after - first > _MAX_SPEECH_FRAMES:
            earliest = first + _MAX_SPEECH_FRAMES // 2
            latest = min(first + _MAX_SPEECH_FRAMES, after - _MIN_SPEECH_FRAMES)
            cut = earliest + int(probabilities[earliest:latest].argmin())
            parts.append((first, cut))
            first = cut
        if after - first >= _MIN_SPEECH_FRAMES:
            parts.append((first, after))
    return parts


def gain_for(samples: Floats) -> np.float32:
    """What brings a quiet sound, or one above full scale, to a usual level."""
    peak = max(float(np.abs(samples).max()), _SILENT_PEAK)
    return np.float32(min(np.clip(peak, _USUAL_PEAK, 1) / peak, _MAX_GAIN))


def _distinct_sources(channels: dict[Channel, Floats]) -> list[_Source]:
    sources: list[_Source] = []
    for channel, samples in sorted(channels.items()):
        samples = np.nan_to_num(samples, nan=0, posinf=0, neginf=0)
        if np.ptp(samples) < 2 * _SILENT_PEAK:
            continue
        for source in sources:
            correlation = _correlation(source.samples, samples)
            is_stereo = source.channel.stream == channel.stream and channel.number == 1
            if abs(correlation) >= (_MIN_STEREO_CORRELATION if is_stereo else _MIN_COPY_CORRELATION):
                source.samples = (
                    source.samples + samples if correlation > 0 else source.samples - samples
                ) / np.float32(2)
                break
        else:
            sources.append(_Source(channel, samples))
    for source in sources:
        centred = source.samples - source.samples.mean()
        source.samples = centred * gain_for(centred)
    return sources


def _correlation(one: Floats, other: Floats) -> float:
    """Of the steps from sample to sample, in which speech outweighs hum and wind."""
    one = np.diff(one)
    other = np.diff(other)
    scale = np.sqrt(float(np.square(one).sum()) * float(np.square(other).sum()))
    return float((one * other).sum()) / scale if scale else 0.0


def _without_echoes(utterances: list[Utterance], sources: dict[Channel, _Source]) -> list[Utterance]:
    clarities = {utterance: sources[utterance.channel].clarity(utterance) for utterance in utterances}
    worth = dict.fromkeys(sources, 0.0)
    for utterance, clarity in clarities.items():
        worth[utterance.channel] += clarity * (utterance.after - utterance.first)
    main_channel = max(worth, key=worth.__getitem__)
    for utterance in utterances:
        if utterance.channel == main_channel:
            clarities[utterance] += _MAIN_CHANNEL_DECIBELS

    kept: list[Utterance] = []
    for utterance in sorted(utterances, key=clarities.__getitem__, reverse=True):
        is_new = np.ones(utterance.after - utterance.first, np.bool_)
        for other in kept:
            first = max(utterance.first, other.first - _MAX_DELAY_FRAMES)
            after = min(utterance.after, other.after + _MAX_DELAY_FRAMES)
            overlaps = first < after and other.channel != utterance.channel
            if overlaps and _same_speech(sources[utterance.channel], sources[other.channel], first, after):
                is_new[first - utterance.first : after - utterance.first] = False
        if is_new.all():
            kept.append(utterance)
            continue
        changes = utterance.first + np.flatnonzero(np.diff(is_new, prepend=False, append=False))
        for first, after in changes.reshape(-1, 2).tolist():
            if after - first > _MAX_NEW_FRAMES:
                kept.append(Utterance(utterance.channel, first, after))
    return kept


def _same_speech(one: _Source, other: _Source, first: int, after: int) -> bool:
    # Over a word or two, different speech may agree by chance.
    margin = max(0, _MIN_PATTERN_FRAMES - (after - first)) // 2
    first = max(0, first - margin)
    after = min(len(one.bands), after + margin)
    pattern = one.pattern(first, after)
    delays = range(-min(first, _MAX_DELAY_FRAMES), min(len(one.bands) - after, _MAX_DELAY_FRAMES) + 1)
    correlations = (float((pattern * other.pattern(first + delay, after + delay)).sum()) for delay in delays)
    return any(correlation >= _MIN_PATTERN_CORRELATION for correlation in correlations)
