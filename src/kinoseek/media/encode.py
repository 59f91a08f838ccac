"""Write pictures and sound as H.264 and AAC in MP4."""

import contextlib
import itertools
import os
from collections.abc import Callable, Iterable, Iterator
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np
from av.container import OutputContainer
from av.video.frame import PictureType
from av.video.reformatter import VideoReformatter

from kinoseek.core.types import Floats, Pixels
from kinoseek.media.colour import as_bt709
from kinoseek.media.facts import EXPORT_MARK
from kinoseek.media.pictures import Picture

SOUND_RATE = 48_000
_TICKS = 120_000  # a second; every usual frame rate, 23.976 included, divides it
_BT709 = _LIMITED_RANGE = 1  # FFmpeg's code points
# B-frames would make the length of a clip whose frames are unevenly spaced come out wrong.
X264_OPTIONS = {"preset": "veryfast", "crf": "18", "bf": "0"}
_PREVIEW_OPTIONS = X264_OPTIONS | {"preset": "superfast", "crf": "26", "g": "30"}  # close keyframes, for scrubbing

Frame = Pixels | av.VideoFrame
Size = tuple[int, int]
Check = Callable[[], object]  # called often during long work, which it cancels by raising


class TimedFrame(NamedTuple):
    start: float
    end: float
    frame: Frame


def never_cancel() -> None:
    pass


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
    sound: Iterable[Floats],
    *,
    preview: bool = False,
    is_export: bool = True,
) -> None:
    """Write a movie of the first frame's size, whose sides must be even. Sound is stereo."""
    frames = iter(frames)
    first = next(frames)
    sound = iter(sound)
    heard = list(itertools.islice(sound, 1))
    with new_movie(path, _size_of(first.frame), rate, bool(heard), preview=preview, is_export=is_export) as movie:
        movie.add(itertools.chain([first], frames), itertools.chain(heard, sound))


def _size_of(frame: Frame) -> Size:
    if isinstance(frame, av.VideoFrame):
        return frame.width, frame.height
    return frame.shape[1], frame.shape[0]


@contextlib.contextmanager
def new_movie(
    path: Path, size: Size, rate: int | Fraction, has_sound: bool, *, preview: bool = False, is_export: bool = True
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
        movie = Movie(container, size, rate, has_sound, _PREVIEW_OPTIONS if preview else X264_OPTIONS)
        yield movie
        movie.flush()


class Movie:
    """A file that is being written, in one or more parts."""

    def __init__(
        self, container: OutputContainer, size: Size, rate: int | Fraction, has_sound: bool, options: dict[str, str]
    ) -> None:
        self._container = container
        self._size = size
        self._video = _add_picture_stream(container, size, rate, options)
        self._audio = container.add_stream("aac", SOUND_RATE, layout="stereo") if has_sound else None
        self._reformatter = VideoReformatter()
        self._durations: dict[int | None, int] = {}  # of the frames that the encoder still holds, by their time
        self._last_tick = -1
        self._samples = 0

    def add(self, frames: Iterable[TimedFrame], sound: Iterable[Floats]) -> None:
        """Append frames, whose times count from the start of the file. Sound that outlasts them is dropped."""
        sound = iter(sound)
        block = next(sound, None) if self._audio else None
        for timed in frames:
            self._add_frame(timed)
            samples_due = round(timed.end * SOUND_RATE)
            while block is not None and self._samples < samples_due:
                room = samples_due - self._samples
                self._add_samples(block[:, :room])
                block = block[:, room:] if block.shape[1] > room else next(sound, None)

    def flush(self) -> None:
        self._encode(None)
        if self._audio:
            self._container.mux(self._audio.encode())

    def _add_samples(self, samples: Floats) -> None:
        assert self._audio is not None
        frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(samples), "fltp", "stereo")
        frame.sample_rate = SOUND_RATE
        frame.pts = self._samples
        self._container.mux(self._audio.encode(frame))
        self._samples += frame.samples

    def _add_frame(self, timed: TimedFrame) -> None:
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

    def _encode(self, frame: av.VideoFrame | None) -> None:
        for packet in self._video.encode(frame):
            packet.duration = self._durations.pop(packet.pts)
            self._container.mux(packet)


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
