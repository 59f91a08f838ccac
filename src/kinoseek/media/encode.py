"""Write pictures and sound as H.264 and AAC in MP4."""

import contextlib
import itertools
import os
from collections.abc import Iterable, Iterator, Sequence
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np
from av.container import OutputContainer
from av.video.frame import PictureType
from av.video.reformatter import VideoReformatter

from kinoseek.core.types import Floats, Pixels, Size
from kinoseek.media.colour import as_bt709
from kinoseek.media.facts import EXPORT_MARK
from kinoseek.media.pictures import Picture

SOUND_RATE = 48_000
_SILENCE: Floats = np.zeros((2, SOUND_RATE), np.float32)
_TICKS = 120_000  # a second; every usual frame rate, 23.976 included, divides it
_BT709 = _LIMITED_RANGE = 1  # FFmpeg's code points
# B-frames would make the length of a clip whose frames are unevenly spaced come out wrong.
X264_OPTIONS = {"preset": "veryfast", "crf": "18", "bf": "0"}
_PREVIEW_OPTIONS = X264_OPTIONS | {"preset": "superfast", "crf": "26", "g": "30"}  # close keyframes, for scrubbing

Frame = Pixels | av.VideoFrame


class TimedFrame(NamedTuple):
    start: float
    end: float
    frame: Frame


def even_size(width: int, height: int, scale: float = 1.0) -> Size:
    """The scaled size, rounded down to the even sides that H.264 needs."""
    return max(2, round(width * scale) // 2 * 2), max(2, round(height * scale) // 2 * 2)


def frame_of(picture: Picture, size: Size) -> Frame:
    """A picture for the encoder, by the quickest way that keeps the colours."""
    return picture.render_yuv(*size) if picture.render_yuv else picture.render(*size, "bicubic")


def write_video(path: Path, frames: Iterable[Pixels], rate: int | Fraction) -> None:
    """Write footage of a steady rate, without sound. Unlike an export, it can be indexed."""
    timed = (TimedFrame(float(n / rate), float((n + 1) / rate), frame) for n, frame in enumerate(frames))
    write_timed(path, timed, rate, (), is_export=False)


def write_timed(
    path: Path,
    frames: Iterable[TimedFrame],
    rate: int | Fraction,
    tracks: Sequence[Iterable[Floats]],
    *,
    preview: bool = False,
    is_export: bool = True,
) -> None:
    """Write a movie of the first frame's size, whose sides must be even. Each sound track is stereo."""
    frames = iter(frames)
    first = next(frames)
    with new_movie(path, _size_of(first.frame), rate, len(tracks), preview=preview, is_export=is_export) as movie:
        movie.add(itertools.chain([first], frames), tracks)


def _size_of(frame: Frame) -> Size:
    if isinstance(frame, av.VideoFrame):
        return frame.width, frame.height
    return frame.shape[1], frame.shape[0]


@contextlib.contextmanager
def new_movie(
    path: Path, size: Size, rate: int | Fraction, track_count: int, *, preview: bool = False, is_export: bool = True
) -> Iterator["Movie"]:
    """Open a movie for writing. A `preview` is rougher, and has its index first so that it plays while it loads."""
    options = {"movflags": "+faststart"} if preview else {}
    # To move the index, FFmpeg reads the file again by name: so no buffer, and no name that looks like a URL.
    with (
        open(os.path.abspath(path), "wb", buffering=0 if preview else -1) as file,
        av.open(file, "w", format="mp4", container_options=options) as container,
    ):
        if is_export:
            container.metadata["comment"] = EXPORT_MARK
        movie = Movie(container, size, rate, track_count, _PREVIEW_OPTIONS if preview else X264_OPTIONS)
        yield movie
        movie.flush()


class Movie:
    """A file that is being written, in one or more parts."""

    def __init__(
        self, container: OutputContainer, size: Size, rate: int | Fraction, track_count: int, options: dict[str, str]
    ) -> None:
        self._picture_writer = PictureWriter(container, size, rate, options)
        self._sound_writers = [_SoundWriter(container) for _ in range(track_count)]

    def add(self, frames: Iterable[TimedFrame], tracks: Sequence[Iterable[Floats]]) -> None:
        """Append frames, whose times count from the start of the file.

        Sound is cut or padded to their length, so no error adds up from part to part.
        """
        for writer, blocks in itertools.zip_longest(self._sound_writers, tracks):
            writer.play(blocks or ())
        for timed in frames:
            self._picture_writer.write(timed)
            for writer in self._sound_writers:
                writer.write_until(timed.end)

    def flush(self) -> None:
        self._picture_writer.flush()
        for writer in self._sound_writers:
            writer.flush()


class PictureWriter:
    """The H.264 track of a movie, in BT.709."""

    def __init__(self, container: OutputContainer, size: Size, rate: int | Fraction, options: dict[str, str]) -> None:
        self._container = container
        self._size = size
        self._stream = _add_picture_stream(container, size, rate, options)
        self._reformatter = VideoReformatter()
        self._durations: dict[int | None, int] = {}  # of the frames that the encoder still holds, by their time
        self._last_tick = -1

    def write(self, timed: TimedFrame) -> None:
        frame = timed.frame
        if not isinstance(frame, av.VideoFrame):
            frame = as_bt709(self._reformatter, av.VideoFrame.from_ndarray(frame, "rgb24"), *self._size)
        tick = max(self._last_tick + 1, round(timed.start * _TICKS))
        frame.pts = tick
        frame.time_base = Fraction(1, _TICKS)
        frame.pict_type = PictureType.NONE  # or the encoder would copy the source's frame types
        self._durations[tick] = max(1, round(timed.end * _TICKS) - tick)
        self._last_tick = tick
        self._encode(frame)

    def flush(self) -> None:
        self._encode(None)

    def _encode(self, frame: av.VideoFrame | None) -> None:
        for packet in self._stream.encode(frame):
            packet.duration = self._durations.pop(packet.pts)
            self._container.mux(packet)


class _SoundWriter:
    """One stereo track of a movie, which keeps pace with the picture."""

    def __init__(self, container: OutputContainer) -> None:
        self._container = container
        self._stream = container.add_stream("aac", SOUND_RATE, layout="stereo")
        self._samples_written = 0
        self.play(())

    def play(self, blocks: Iterable[Floats]) -> None:
        """Take what follows from these blocks, and silence after them."""
        self._blocks = itertools.chain(blocks, itertools.repeat(_SILENCE))
        self._rest = _SILENCE[:, :0]

    def write_until(self, time: float) -> None:
        samples_due = round(time * SOUND_RATE)
        while self._samples_written < samples_due:
            block = self._rest if self._rest.size else next(self._blocks)
            room = samples_due - self._samples_written
            self._rest = block[:, room:]
            frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(block[:, :room]), "fltp", "stereo")
            frame.sample_rate = SOUND_RATE
            frame.pts = self._samples_written
            self._container.mux(self._stream.encode(frame))
            self._samples_written += frame.samples

    def flush(self) -> None:
        self._container.mux(self._stream.encode())


def _add_picture_stream(
    container: OutputContainer, size: Size, rate: int | Fraction, options: dict[str, str]
) -> av.VideoStream:
    stream = container.add_stream("libx264", rate, options=dict(options))
    stream.width, stream.height = size
    stream.pix_fmt = "yuv420p"
    codec = stream.codec_context
    codec.time_base = stream.time_base = Fraction(1, _TICKS)
    codec.colorspace = codec.color_primaries = codec.color_trc = _BT709
    codec.color_range = _LIMITED_RANGE
    codec.thread_type = "AUTO"  # by frames; PyAV's default cuts each frame into slices
    return stream
