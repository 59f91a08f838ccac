"""A span of any of a file's sound tracks: by itself, mixed with the others, or as a WAV file."""

import math
from collections.abc import Iterator, Sequence
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer

from kinoseek.core.errors import MediaError
from kinoseek.core.patience import Check
from kinoseek.core.types import Clip, Floats
from kinoseek.media.audio import seek_before, sound, sound_streams
from kinoseek.media.cancelling import open_checked_file
from kinoseek.media.clock import is_steady
from kinoseek.media.encode import SOUND_RATE
from kinoseek.media.facts import EXPORT_MARK
from kinoseek.media.packets import open_container

# The codec that holds a decoder's samples without loss, by their format.
_WAVE_CODECS = {"u8": "pcm_s16le", "s16": "pcm_s16le", "s32": "pcm_s24le"}


def separate_tracks(clip: Clip, container: InputContainer, check: Check) -> list[Iterator[Floats]]:
    """Each track in stereo. `container` is the clip's open file; only its headers are read."""
    return [_stereo(clip, number, check) for number in range(_track_count(container))]


def mixed_tracks(clip: Clip, container: InputContainer, check: Check) -> list[Iterator[Floats]]:
    """One stereo track, or none. Tracks in another language than the first are dubs, so they are left out."""
    languages = [stream.language for stream in sound_streams(container)][: _track_count(container)]
    tracks = [_stereo(clip, number, check) for number, language in enumerate(languages) if language == languages[0]]
    return [_mix(tracks)] if len(tracks) > 1 else tracks


def write_wave(clip: Clip, path: Path, check: Check, time_reference: int | None = None) -> None:
    """Write a recording's span with all its channels, at its own rate and depth.

    `time_reference` is the span's start in samples since midnight, as a Broadcast Wave gives it.
    """
    options = {"rf64": "auto", "write_bext": "0" if time_reference is None else "1"}
    with (
        open_checked_file(clip.path, check) as source,
        open_container(source) as container,
        open(path, "xb") as file,
        av.open(file, "w", format="wav", container_options=options) as wave,
    ):
        wave.metadata["comment"] = EXPORT_MARK
        if time_reference is not None:
            wave.metadata["time_reference"] = str(time_reference)
        stream = sound_streams(container)[0]
        codec = _WAVE_CODECS.get(stream.format.packed.name, "pcm_f32le")
        output = wave.add_stream(codec, stream.rate, layout=stream.layout.name)
        assert isinstance(output, av.AudioStream)
        is_empty = True
        for frame in _frames(container, stream, clip, f"osr={stream.rate}:osf={output.format.name}"):
            check()
            frame.pts = None
            wave.mux(output.encode(frame))
            is_empty = False
        if is_empty:
            raise MediaError("no sound can be decoded in this span")
        wave.mux(output.encode())


def _track_count(container: InputContainer) -> int:
    """Where the clock restarts, as in joined broadcasts, only the first track can be kept in step."""
    count = len(sound_streams(container))
    return min(count, 1) if is_steady(container) is False else count


def _stereo(clip: Clip, number: int, check: Check) -> Iterator[Floats]:
    with open_checked_file(clip.path, check) as file:
        if number == 0:
            yield from sound(file, SOUND_RATE, 2, clip.start, clip.end)
            return
        with open_container(file) as container:
            stream = sound_streams(container)[number]
            for frame in _frames(container, stream, clip, f"osr={SOUND_RATE}:osf=fltp:ochl=stereo"):
                yield frame.to_ndarray().astype(np.float32, copy=False)


def _frames(container: InputContainer, stream: av.AudioStream, clip: Clip, form: str) -> Iterator[av.AudioFrame]:
    """A span of a track, exact to the sample and with silence in any gap. `form` holds options of `aresample`."""
    origin = (container.start_time or 0) / av.time_base
    lead_in = seek_before(container, clip.start)
    graph = None
    for frame in _decoded(container, stream):
        if graph is None:
            graph = _trimming_graph(frame, origin + lead_in, origin + clip.start, origin + clip.end, form)
        try:
            graph.push(frame)
            yield from _pulled(graph)
        except (av.EOFError, av.ArgumentError):  # the span's end, or a change of format in a broadcast
            return


def _decoded(container: InputContainer, stream: av.AudioStream) -> Iterator[av.AudioFrame]:
    for packet in container.demux(stream):
        try:
            frames = stream.decode(packet)
        except av.FFmpegError:  # damage leaves a gap
            continue
        yield from frames


def _trimming_graph(first: av.AudioFrame, lead_in: float, start: float, end: float, form: str) -> av.filter.Graph:
    graph = av.filter.Graph()
    time_base = first.time_base or Fraction(1, first.rate)
    until = f":end={end:.6f}" if end < math.inf else ""
    graph.link_nodes(
        graph.add_abuffer(
            sample_rate=first.rate, format=first.format.name, layout=first.layout.name, time_base=time_base
        ),
        graph.add("aresample", f"{form}:async=1:first_pts={round(lead_in * first.rate)}"),
        graph.add("atrim", f"start={start:.6f}{until}"),
        graph.add("abuffersink"),
    ).configure()
    return graph


def _pulled(graph: av.filter.Graph) -> Iterator[av.AudioFrame]:
    while True:
        try:
            frame = graph.pull()
        except av.BlockingIOError:
            return
        assert isinstance(frame, av.AudioFrame)
        yield frame


def _mix(tracks: Sequence[Iterator[Floats]]) -> Iterator[Floats]:
    """The sum, as an editor's timeline plays it. Blocks differ in length, so each track's rest is carried over."""
    rests = {track: np.zeros((2, 0), np.float32) for track in tracks}
    while True:
        for track in [track for track, rest in rests.items() if not rest.size]:
            block = next(track, None)
            if block is None:
                del rests[track]
            else:
                rests[track] = block
        if not rests:
            return
        length = min(rest.shape[1] for rest in rests.values())
        yield np.sum([rest[:, :length] for rest in rests.values()], axis=0).clip(-1, 1)
        rests = {track: rest[:, length:] for track, rest in rests.items()}
