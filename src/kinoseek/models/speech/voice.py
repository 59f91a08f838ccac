"""Silero's voice detector, run from the ONNX file in its package."""

import importlib.util
from pathlib import Path

import numpy as np

from kinoseek.core.cores import usable_cores
from kinoseek.core.errors import ModelError
from kinoseek.core.types import Floats
from kinoseek.models.runtimes.cpu import FLOAT32, core
from kinoseek.models.speech.runtime import compile_graph, infer

RATE = 16_000  # samples a second, for Whisper too
FRAME_SAMPLES = 512
_CONTEXT_SAMPLES = 64  # of the frame before
_STATE_SHAPE = (1, 1, 128)
_FRAMES_A_RUN = 256


class VoiceDetector:
    """Gives the probability of speech in each frame. Any number of threads may call it."""

    def __init__(self) -> None:
        graph = core().read_model(_model_file())
        graph.reshape({"input": [_FRAMES_A_RUN, _CONTEXT_SAMPLES + FRAME_SAMPLES]})
        self._compiled = compile_graph(graph, FLOAT32, streams=usable_cores(), fuse=False)

    def __call__(self, samples: Floats) -> Floats:
        count = -(-len(samples) // FRAME_SAMPLES)
        padding = -len(samples) % (_FRAMES_A_RUN * FRAME_SAMPLES)
        padded = np.pad(samples, (_CONTEXT_SAMPLES, padding))
        frames = np.lib.stride_tricks.sliding_window_view(padded, _CONTEXT_SAMPLES + FRAME_SAMPLES)[::FRAME_SAMPLES]
        request = self._compiled.create_infer_request()
        state = [np.zeros(_STATE_SHAPE, np.float32)] * 2
        probabilities = np.empty(len(frames), np.float32)
        for first in range(0, len(frames), _FRAMES_A_RUN):
            part = slice(first, first + _FRAMES_A_RUN)
            found, *following = infer(request, frames[part].copy(), *state)
            probabilities[part] = found.ravel()
            state = [array.astype(np.float32) for array in following]
        return probabilities[:count]


def _model_file() -> Path:
    package = importlib.util.find_spec("silero_vad")  # importing it would import torch
    if package is None or package.origin is None:
        raise ModelError("Recognising speech needs the silero-vad package. Install kinoseek again.")
    return Path(package.origin).with_name("data") / "silero_vad_16k_sequence.onnx"
