"""A video's sound, on the same clock as its picture."""

import math
from collections.abc import Iterator
from typing import BinaryIO

import av
import numpy as np

from kinoseek.core.types import Floats
from kinoseek.media.clock import clock_may_jump, is_clock_jump, is_steady
from kinoseek.media.packets import open_container

_DRIFT_SECONDS = 0.05  # timestamps wobble by less than this
_BLOCK_SECONDS = 10
_LEAD_SECONDS = 2  # a seek goes by the picture, and sound may be stored ahead of it


def sound_stream(container: av.container.InputContainer) -> av.AudioStream | None:
    """The first that can be decoded."""
    return next((stream for stream in container.streams.audio if stream.codec_context), None)


def sound(file: BinaryIO, rate: int, channels: int, start: float = 0.0, end: float = math.inf) -> Iterator[Floats]:
    """Consecutive (channels, samples) blocks from `start` on, with silence in any gap."""
    with open_container(file) as container:
        if (stream := sound_stream(container)) is None:
            return
        origin = (container.start_time or 0) / av.time_base
        may_jump = clock_may_jump(container)
        if start > _LEAD_SECONDS and is_steady(container):
            container.seek(int((start - _LEAD_SECONDS + origin) * av.time_base))
        given, wanted, expected = 0, (end - start) * rate, None  # counts are of samples from `start`
        for time, samples in _decoded(container, stream, rate, "mono" if channels == 1 else "stereo"):
            time = (expected or 0.0) if time is None else time - origin
            if expected is not None and may_jump and is_clock_jump(time - expected):
                origin, time = origin + time - expected, expected
            if expected is not None and abs(time - expected) < _DRIFT_SECONDS:
                time = expected
            at, expected = round((time - start) * rate), time + samples.shape[1] / rate
            while given < min(at, wanted):
                given += (count := math.ceil(min(at - given, wanted - given, _BLOCK_SECONDS * rate)))
                yield np.zeros((channels, count), np.float32)
            if given >= wanted:
                return
            if (part := samples[:, given - at : math.ceil(min(samples.shape[1], wanted - at))]).size:
                given += part.shape[1]
                yield part


def _decoded(
    container: av.container.InputContainer, stream: av.AudioStream, rate: int, layout: str
) -> Iterator[tuple[float | None, Floats]]:
    resampler, form = None, None
    for packet in container.demux(stream):
        try:
            frames = stream.decode(packet)
        except av.FFmpegError:  # damage leaves a gap, which becomes silence
            continue
        for frame in frames:
            if resampler is None or form != (frame.format.name, frame.layout.name, frame.rate):  # broadcasts change
                resampler, form = (
                    av.AudioResampler("fltp", layout, rate),
                    (frame.format.name, frame.layout.name, frame.rate),
                )
            for resampled in resampler.resample(frame):
                yield resampled.time, resampled.to_ndarray().astype(np.float32, copy=False)
