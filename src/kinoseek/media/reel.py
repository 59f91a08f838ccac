"""Join spans of any videos, photos and sound files into one movie of a steady size and rate."""

import contextlib
import itertools
from collections.abc import Generator, Iterator
from fractions import Fraction
from typing import TypeVar

import av
import numpy as np

from kinoseek.core.errors import MediaError
from kinoseek.core.patience import Check
from kinoseek.core.types import Clip, Floats, Pixels, Size
from kinoseek.media.cancelling import open_checked_media
from kinoseek.media.encode import Frame, Movie, TimedFrame, even_size, frame_of
from kinoseek.media.facts import ROUNDING
from kinoseek.media.opening import Media
from kinoseek.media.photo import Photo
from kinoseek.media.pictures import Picture
from kinoseek.media.tracks import mixed_tracks
from kinoseek.media.video import Video

Part = TypeVar("Part")
_SOURCE_FAULTS = (MediaError, OSError, av.FFmpegError)
_ROUNDING_PIXELS = 2


class Reel:
    """A movie to which clips are appended."""

    def __init__(self, movie: Movie, size: Size, rate: Fraction, check: Check) -> None:
        self._movie = movie
        self._size = size
        self._rate = rate
        self._check = check
        self._faults: list[Exception] = []
        self.frame_count = 0

    def append(self, clip: Clip, with_sound: bool) -> Exception | None:
        """Returns the source's fault, if any. What was read before it stays in; a fault of the output is raised."""
        self._faults = []
        tracks = [self._until_fault(self._sound(clip))] if with_sound else []
        with contextlib.closing(self._until_fault(self._frames(clip))) as frames:
            self._movie.add(map(self._timed, frames), tracks)
        return self._faults[0] if self._faults else None

    def _timed(self, frame: Frame) -> TimedFrame:
        self._check()
        start = self.frame_count / self._rate
        self.frame_count += 1
        return TimedFrame(float(start), float(self.frame_count / self._rate), frame)

    def _frames(self, clip: Clip) -> Iterator[Frame]:
        count = max(1, round((clip.end - clip.start) * self._rate))
        with open_checked_media(clip.path, self._check) as media:
            if not isinstance(media, Video | Photo):
                yield from itertools.repeat(self._black(), count)
                return
            shown = None
            for picture in self._pictures(media, clip, count):
                if picture is not shown:
                    frame = self._fitted(picture)
                    shown = picture
                yield frame

    def _pictures(self, media: Media, clip: Clip, count: int) -> Iterator[Picture]:
        """Whatever the rates, the first and the last are the clip's own first and last frames."""
        first = clip.start + ROUNDING
        last = max(first, clip.end - ROUNDING)
        between = (clip.start + float((number + 0.5) / self._rate) for number in range(1, count - 1))
        pictures = media.at(itertools.chain([first], between, [last]))
        if count > 1:
            yield from pictures
            return
        opening, closing = pictures
        yield opening
        if closing is not opening:
            yield closing

    def _sound(self, clip: Clip) -> Iterator[Floats]:
        with open_checked_media(clip.path, self._check) as media:
            tracks = [] if isinstance(media, Photo) else mixed_tracks(clip, media.container, self._check)
        yield from itertools.chain.from_iterable(tracks)

    def _fitted(self, picture: Picture) -> Frame:
        """The whole picture, between black bars if its shape differs."""
        width, height = self._size
        scale = min(width / picture.width, height / picture.height)
        inner_width, inner_height = even_size(picture.width, picture.height, scale)
        if width - inner_width <= _ROUNDING_PIXELS and height - inner_height <= _ROUNDING_PIXELS:
            return frame_of(picture, self._size)
        top = (height - inner_height) // 2
        left = (width - inner_width) // 2
        pixels = picture.render(inner_width, inner_height, "bicubic")
        canvas = self._black()
        canvas[top : top + inner_height, left : left + inner_width] = pixels
        return canvas

    def _black(self) -> Pixels:
        width, height = self._size
        return np.zeros((height, width, 3), np.uint8)

    def _until_fault(self, parts: Iterator[Part]) -> Generator[Part, None, None]:
        try:
            yield from parts
        except _SOURCE_FAULTS as fault:
            self._faults.append(fault)
