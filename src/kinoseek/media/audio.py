"""The sound of a file, on the same clock as its picture."""

import contextlib
import math
from collections.abc import Generator, Iterator, Sequence
from typing import BinaryIO, NamedTuple, TypeVar, cast

import av
import numpy as np
from av.container import InputContainer

from kinoseek.core.types import Floats
from kinoseek.media.clock import clock_may_jump, is_clock_jump, is_steady
from kinoseek.media.packets import open_container

AnyStream = TypeVar("AnyStream", bound=av.stream.Stream)

_DRIFT_SECONDS = 0.05  # timestamps wobble by less than this
_SILENCE_SECONDS = 10  # the most that one block of silence holds
_MAX_LAG_SECONDS = 10  # by which one stream is stored behind another
_LEAD_SECONDS = 2  # a seek goes by the picture, and sound may be stored ahead of it


class Channel(NamedTuple):
    """One channel of one of a file's sound streams."""

    stream: int
    number: int


class SoundBlock(NamedTuple):
    """A stretch of every channel that has sound in it. All have the same length."""

    first_sample: int  # counted from the start of playback
    channels: dict[Channel, Floats]


class _Chunk(NamedTuple):
    time: float
    samples: Floats  # (channels, samples)


@contextlib.contextmanager
def reading_again(file: BinaryIO) -> Iterator[InputContainer]:
    """A second container over an open file, after which the first finds the file where it left it."""
    position = file.tell()
    try:
        with open_container(file) as container:
            yield container
    finally:
        if not file.closed:
            file.seek(position)


def packets_of(container: InputContainer, streams: Sequence[AnyStream]) -> "Iterator[av.Packet[AnyStream]]":
    """The packets of these streams only. Where the format allows it, the others' bytes are not even read."""
    wanted = {stream.index for stream in streams}
    for stream in container.streams:
        if stream.index not in wanted:
            stream.discard = av.stream.Discard.all
    if wanted:
        yield from cast("Iterator[av.Packet[AnyStream]]", container.demux(list(wanted)))


def sound_streams(container: InputContainer) -> list[av.AudioStream]:
    """The tracks that can be decoded."""
    return [stream for stream in container.streams.audio if stream.codec_context and stream.channels]


def sound_stream(container: InputContainer) -> av.AudioStream | None:
    """The first that can be decoded."""
    return next(iter(sound_streams(container)), None)


def seek_before(container: InputContainer, time: float) -> float:
    """Seek early enough to hear all from a time of playback on. Returns the time that was sought."""
    sought = max(0.0, time - _LEAD_SECONDS)
    if sought:
        container.seek(int(sought * av.time_base) + (container.start_time or 0))
    return sought


def sound(file: BinaryIO, rate: int, channels: int, start: float = 0.0, end: float = math.inf) -> Iterator[Floats]:
    """The first stream in mono or stereo: consecutive (channels, samples) blocks, with silence in any gap."""
    with open_container(file) as container:
        stream = sound_stream(container)
        if stream is None:
            return
        decoder = _StreamDecoder(container, rate, "mono" if channels == 1 else "stereo")
        if is_steady(container):
            seek_before(container, start)
        wanted = (end - start) * rate  # this and the other counts are of samples from `start`
        given = 0
        for packet in container.demux(stream):
            for time, samples in decoder.decode(packet):
                position = round((time - start) * rate)
                while given < min(position, wanted):
                    count = math.ceil(min(position - given, wanted - given, _SILENCE_SECONDS * rate))
                    given += count
                    yield np.zeros((channels, count), np.float32)
                if given >= wanted:
                    return
                part = samples[:, given - position : math.ceil(min(samples.shape[1], wanted - position))]
                if part.size:
                    given += part.shape[1]
                    yield part


def every_channel(file: BinaryIO, rate: int, block_seconds: int) -> Generator[SoundBlock, None, None]:
    """All channels of all streams, unmixed, from one pass over the file. Blocks without sound are left out."""
    pending = _PendingBlocks(block_seconds * rate)
    with reading_again(file) as container:
        streams = sound_streams(container)
        decoders = {stream.index: _StreamDecoder(container, rate, None) for stream in streams}
        for packet in packets_of(container, streams):
            for time, samples in decoders[packet.stream.index].decode(packet):
                position = round(time * rate)
                pending.put(packet.stream.index, position, samples)
                yield from pending.take_before(position - _MAX_LAG_SECONDS * rate)
    yield from pending.take_before(math.inf)


class _StreamDecoder:
    """Decodes one stream, and gives each chunk its time of playback. With no `layout`, no channels are mixed."""

    def __init__(self, container: InputContainer, rate: int, layout: str | None) -> None:
        self._rate = rate
        self._layout = layout
        self._origin = (container.start_time or 0) / av.time_base
        self._clock_may_jump = clock_may_jump(container)
        self._expected_time: float | None = None
        self._resamplers: dict[tuple[str, str, int], av.AudioResampler] = {}

    def decode(self, packet: "av.Packet[av.AudioStream]") -> list[_Chunk]:
        try:
            frames = [resampled for frame in packet.decode() for resampled in self._resampler(frame).resample(frame)]
        except av.FFmpegError:  # damage leaves a gap, which becomes silence
            return []
        chunks = []
        for frame in frames:
            plane = cast(bytes, frame.planes[0])  # read in place, which is much quicker than `to_ndarray`
            interleaved = np.frombuffer(plane, np.float32, frame.samples * frame.layout.nb_channels)
            chunks.append(_Chunk(self._time_of(frame), interleaved.reshape(frame.samples, -1).T.copy()))
        return chunks

    def _resampler(self, frame: av.AudioFrame) -> av.AudioResampler:
        form = (frame.format.name, frame.layout.name, frame.rate)
        if form not in self._resamplers:  # a broadcast changes its form between programmes
            self._resamplers = {form: av.AudioResampler("flt", self._layout, self._rate)}
        return self._resamplers[form]

    def _time_of(self, frame: av.AudioFrame) -> float:
        expected = self._expected_time
        time = (expected or 0.0) if frame.time is None else frame.time - self._origin
        if expected is not None and self._clock_may_jump and is_clock_jump(time - expected):
            self._origin += time - expected
            time = expected
        if expected is not None and abs(time - expected) < _DRIFT_SECONDS:
            time = expected
        self._expected_time = time + frame.samples / self._rate
        return time


class _PendingBlocks:
    """The blocks that some stream may still add to."""

    def __init__(self, length: int) -> None:
        self._length = length
        self._blocks: dict[int, dict[Channel, Floats]] = {}  # by the block's first sample
        self._filled: dict[int, int] = {}  # how many samples of each

    def put(self, stream: int, position: int, samples: Floats) -> None:
        if position < 0:
            samples = samples[:, -position:]
            position = 0
        while samples.size:
            offset = position % self._length
            first_sample = position - offset
            count = min(samples.shape[1], self._length - offset)
            channels = self._blocks.setdefault(first_sample, {})
            for number, row in enumerate(samples):
                channel = Channel(stream, number)
                if channel not in channels:
                    channels[channel] = np.zeros(self._length, np.float32)
                channels[channel][offset : offset + count] = row[:count]
            self._filled[first_sample] = max(self._filled.get(first_sample, 0), offset + count)
            samples = samples[:, count:]
            position += count

    def take_before(self, position: float) -> Iterator[SoundBlock]:
        for first_sample in sorted(self._blocks):
            if first_sample + self._length <= position:
                filled = self._filled.pop(first_sample)
                channels = self._blocks.pop(first_sample)
                yield SoundBlock(first_sample, {channel: samples[:filled] for channel, samples in channels.items()})
