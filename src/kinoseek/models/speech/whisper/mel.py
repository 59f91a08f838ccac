"""The log-mel spectrogram that Whisper takes."""

import functools

import numpy as np

from kinoseek.core.types import Floats
from kinoseek.models.speech.voice import RATE
from kinoseek.models.speech.whisper.checkpoint import POSITIONS

FRAMES = 2 * POSITIONS
_FFT_SAMPLES = 400
_HOP_SAMPLES = 160
_MIN_POWER = 1e-10
_DECADES = 8  # of power that are kept below the peak
_HANN = np.hanning(_FFT_SAMPLES + 1)[:-1].astype(np.float32)
# Slaney's mel scale is linear up to the knee, and logarithmic above it.
_KNEE_HERTZ = 1000
_KNEE_MEL = 15
_LOG_STEP = np.log(6.4) / 27


def log_mel(samples: Floats, bins: int) -> Floats:
    """(bins, FRAMES) for one window of sound, as if silence filled it up."""
    padded = np.pad(np.pad(samples, (0, _FFT_SAMPLES)), (_FFT_SAMPLES // 2, 0), "reflect")
    frames = np.lib.stride_tricks.sliding_window_view(padded, _FFT_SAMPLES)[::_HOP_SAMPLES][:FRAMES]
    spectrum = np.fft.rfft(frames * _HANN)
    power = np.ascontiguousarray((spectrum.real**2 + spectrum.imag**2).T)
    energies = np.zeros((bins, FRAMES), np.float32)
    for row, (first, weights) in enumerate(_filters(bins)):  # a matrix product would wake BLAS's spinning threads
        energies[row, : len(frames)] = (power[first : first + len(weights)] * weights[:, None]).sum(axis=0)
    levels = np.log10(np.maximum(energies, _MIN_POWER))
    return (np.maximum(levels, levels.max() - _DECADES) + 4) / 4


@functools.cache
def _filters(bins: int) -> list[tuple[int, Floats]]:
    """Triangles of equal area, each as its first frequency bin and its weights."""
    mels = np.linspace(0, _KNEE_MEL + np.log(RATE / 2 / _KNEE_HERTZ) / _LOG_STEP, bins + 2)
    corners = _KNEE_HERTZ * np.where(mels < _KNEE_MEL, mels / _KNEE_MEL, np.exp(_LOG_STEP * (mels - _KNEE_MEL)))
    frequencies = np.fft.rfftfreq(_FFT_SAMPLES, 1 / RATE)
    filters = []
    for low, peak, high in np.lib.stride_tricks.sliding_window_view(corners, 3):
        weights = np.interp(frequencies, [low, peak, high], [0, 2 / (high - low), 0]).astype(np.float32)
        filters.append((int(np.argmax(weights > 0)), np.trim_zeros(weights)))
    return filters
