"""Write pictures, and sound, as H.264 and AAC in MP4."""

import contextlib
import itertools
import os
from collections.abc import Iterable, Iterator
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from av.video.frame import PictureType
from av.video.reformatter import VideoReformatter

from kinoseek.core.types import Floats, Pixels
from kinoseek.media.colour import as_bt709
from kinoseek.media.pictures import Picture

SOUND_RATE = 48_000
_TICKS = 120_000  # a second; every usual frame rate, 23.976 included, divides it
# B-frames would make the length of a clip whose frames are unevenly spaced come out wrong.
X264_OPTIONS = {"preset": "veryfast", "crf": "18", "bf": "0"}
_PREVIEW_OPTIONS = X264_OPTIONS | {"preset": "superfast", "crf": "26", "g": "30"}  # close keyframes, for scrubbing

Frame = Pixels | av.VideoFrame
Timed = tuple[float, float, Frame]  # a frame, after the span that it is shown for
Size = tuple[int, int]


def even_size(width: int, height: int, scale: float = 1.0) -> Size:
    """H.264 takes only even sides."""
    return max(2, round(width * scale) // 2 * 2), max(2, round(height * scale) // 2 * 2)


def frame_of(picture: Picture, size: Size) -> Frame:
    """By the quickest way that keeps the colours."""
    return picture.render_yuv(*size) if picture.render_yuv else picture.render(*size, "bicubic")


def write_video(path: Path, frames: Iterable[Pixels], rate: int | Fraction) -> None:
    """At a steady rate, without sound."""
    write_timed(path, ((float(n / rate), float((n + 1) / rate), frame) for n, frame in enumerate(frames)), rate, ())


def write_timed(
    path: Path, frames: Iterable[Timed], rate: int | Fraction, sound: Iterable[Floats], *, preview: bool = False
) -> None:
    """Sides must be even; sound is stereo."""
    frames, sound = iter(frames), iter(sound)
    first, heard = next(frames), list(itertools.islice(sound, 1))
    frame = first[2]
    size = (frame.width, frame.height) if isinstance(frame, av.VideoFrame) else (frame.shape[1], frame.shape[0])
    with new_movie(path, size, rate, bool(heard), preview=preview) as movie:
        movie.add(itertools.chain([first], frames), itertools.chain(heard, sound))


@contextlib.contextmanager
def new_movie(
    path: Path, size: Size, rate: int | Fraction, has_sound: bool, *, preview: bool = False
) -> Iterator["Movie"]:
    """A `preview` is rougher, and has its index first so that it plays while it loads."""
    options = {"movflags": "+faststart"} if preview else {}
    # To move the index, FFmpeg reads the file again by name: so no buffer, and no name that looks like a URL.
    with (
        open(os.path.abspath(path), "wb", buffering=0 if preview else -1) as file,
        av.open(file, "w", format="mp4", container_options=options) as container,
    ):
        yield (movie := Movie(container, size, rate, has_sound, _PREVIEW_OPTIONS if preview else X264_OPTIONS))
        movie.flush()


class Movie:
    """A file that is being written, in one or more parts."""

    def __init__(
        self,
        container: av.container.OutputContainer,
        size: Size,
        rate: int | Fraction,
        has_sound: bool,
        options: dict[str, str],
    ) -> None:
        self._container, self._size = container, size
        self._video = video = container.add_stream("libx264", rate, options=dict(options))
        video.width, video.height = size
        video.pix_fmt, codec = "yuv420p", video.codec_context
        codec.time_base = video.time_base = Fraction(1, _TICKS)
        codec.colorspace = codec.color_primaries = codec.color_trc = codec.color_range = 1  # BT.709, limited
        codec.thread_type = "AUTO"  # by frames; PyAV's default cuts each frame into slices
        self._audio = container.add_stream("aac", SOUND_RATE, layout="stereo") if has_sound else None
        self._reformatter = VideoReformatter()
        self._lengths: dict[int | None, int] = {}
        self._tick, self._samples = -1, 0

    def add(self, frames: Iterable[Timed], sound: Iterable[Floats]) -> None:
        """Times count from the start of the file. Sound that outlasts the frames is dropped."""
        sound = iter(sound)
        block = next(sound, None)
        for start, end, frame in frames:
            self._show(start, end, frame)
            while self._audio and block is not None and (room := round(end * SOUND_RATE) - self._samples) > 0:
                part = av.AudioFrame.from_ndarray(np.ascontiguousarray(block[:, :room]), "fltp", "stereo")
                part.sample_rate, part.pts = SOUND_RATE, self._samples
                self._container.mux(self._audio.encode(part))
                self._samples += part.samples
                block = block[:, room:] if block.shape[1] > room else next(sound, None)

    def flush(self) -> None:
        self._encode(None)
        if self._audio:
            self._container.mux(self._audio.encode())

    def _show(self, start: float, end: float, frame: Frame) -> None:
        if not isinstance(frame, av.VideoFrame):
            frame = as_bt709(self._reformatter, av.VideoFrame.from_ndarray(frame, "rgb24"), *self._size)
        frame.pts = self._tick = max(self._tick + 1, round(start * _TICKS))
        frame.time_base = Fraction(1, _TICKS)
        frame.pict_type = PictureType.NONE  # or the encoder would copy the source's frame types
        self._lengths[self._tick] = max(1, round(end * _TICKS) - self._tick)
        self._encode(frame)

    def _encode(self, frame: av.VideoFrame | None) -> None:
        for packet in self._video.encode(frame):
            packet.duration = self._lengths.pop(packet.pts)
            self._container.mux(packet)
