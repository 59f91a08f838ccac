"""Join spans of any videos and photos into one movie of a steady size and rate."""

import itertools
from collections.abc import Callable, Iterator
from fractions import Fraction
from typing import TypeVar

import av
import numpy as np

from kinoseek.core.errors import MediaError
from kinoseek.core.types import Clip, Floats
from kinoseek.media.audio import sound
from kinoseek.media.encode import SOUND_RATE, Frame, Movie, Size, TimedFrame, even_size, frame_of
from kinoseek.media.files import open_file
from kinoseek.media.opening import open_media
from kinoseek.media.pictures import Picture

T = TypeVar("T")


class Reel:
    def __init__(self, movie: Movie, size: Size, rate: Fraction) -> None:
        self._movie, self._size, self._rate = movie, size, rate
        self.frames = 0

    def append(self, clip: Clip, with_sound: bool) -> Exception | None:
        """Returns the source's fault, if any. What was read before it stays in; a fault of the output is raised."""
        faults: list[Exception] = []
        heard = _until_fault(_sound(clip), faults.append) if with_sound else ()
        # Sound is cut or padded to the frames of each part, so no error adds up along the reel.
        silence = itertools.repeat(np.zeros((2, SOUND_RATE), np.float32))
        self._movie.add(_until_fault(self._timed(clip), faults.append), itertools.chain(heard, silence))
        return faults[0] if faults else None

    def _timed(self, clip: Clip) -> Iterator[TimedFrame]:
        count, last = max(1, round((clip.end - clip.start) * self._rate)), None
        with open_media(clip.path) as media:
            for picture in media.at(clip.start + (n + 0.5) / self._rate for n in range(count)):
                if picture is not last:
                    frame, last = self._fitted(picture), picture
                self.frames += 1
                yield TimedFrame(float((self.frames - 1) / self._rate), float(self.frames / self._rate), frame)

    def _fitted(self, picture: Picture) -> Frame:
        """The whole picture, between black bars if its shape differs."""
        width, height = self._size
        scale = min(width / picture.width, height / picture.height)
        inner_width, inner_height = even_size(picture.width, picture.height, scale)
        if width - inner_width <= 2 and height - inner_height <= 2:  # only rounding
            return frame_of(picture, self._size)
        canvas = np.zeros((height, width, 3), np.uint8)
        top, left = (height - inner_height) // 2, (width - inner_width) // 2
        canvas[top : top + inner_height, left : left + inner_width] = picture.render(
            inner_width, inner_height, "bicubic"
        )
        return canvas


def _sound(clip: Clip) -> Iterator[Floats]:
    with open_file(clip.path) as file:
        yield from sound(file, SOUND_RATE, 2, clip.start, clip.end)


def _until_fault(items: Iterator[T], on_fault: Callable[[Exception], None]) -> Iterator[T]:
    try:
        yield from items
    except (MediaError, OSError, av.FFmpegError) as error:
        on_fault(error)
