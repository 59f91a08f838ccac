"""Synthetic speech, at 16 kHz."""

import functools
import subprocess
import wave

import numpy as np

RATE = 16_000
WEATHER = "Good morning. It is a beautiful day in the city."
DINNER = "We are going to have dinner with my family tomorrow."


@functools.cache
def spoken(text, voice="en-us"):
    sound = subprocess.run(["espeak-ng", "-s", "140", "-v", voice, "--stdout", text], check=True, capture_output=True)
    resampling = ["ffmpeg", "-v", "error", "-i", "-", "-ar", str(RATE), "-f", "f32le", "-"]
    samples = subprocess.run(resampling, input=sound.stdout, check=True, capture_output=True).stdout
    return np.trim_zeros(np.frombuffer(samples, np.float32)) / 2


def placed(seconds, *parts):
    """Silence of this length, with each (time, samples) added."""
    sound = np.zeros(round(seconds * RATE), np.float32)
    for time, samples in parts:
        sound[round(time * RATE) :][: len(samples)] += samples
    return sound


def noise(seconds, level, seed=0):
    return np.random.default_rng(seed).normal(0, level, round(seconds * RATE)).astype(np.float32)


def save_wav(path, *channels):
    with wave.open(str(path), "wb") as file:
        file.setparams((len(channels), 2, RATE, 0, "NONE", ""))
        file.writeframes((np.stack(channels, axis=1) * 32767).astype("<i2").tobytes())
    return path
