"""A stage that hands a run of each clip's frames to a function in the main process."""

import threading
from collections.abc import Callable
from typing import Self

import numpy as np

from kinoseek.core.errors import MediaError
from kinoseek.core.portable import Portable, resident
from kinoseek.core.types import Clip, Framing, Pixels
from kinoseek.media.opening import Media
from kinoseek.media.sampling import clip_times
from kinoseek.pipeline.stage import Tick


def run_of_frames(times: list[float], rate: float | None, fewest: int, most: int) -> list[float]:
    """The times of up to `most` frames from the middle of a clip, `rate` a second or else one after another.

    A clip that is too short for the `fewest` is slowed down.
    """
    step = max(1.0, (len(times) - 1) / (times[-1] - times[0]) / rate) if rate and times[-1] > times[0] else 1.0
    count = min(most, int((len(times) - 1) / step + 1.01))  # a file's times are rounded
    if count < fewest:
        return [times[number] for number in np.linspace(0, len(times) - 1, fewest).round().astype(int)]
    first = max(0, int((len(times) - 1 - step * (count - 1)) / 2))
    return [times[min(first + round(step * number), len(times) - 1)] for number in range(count)]


class FrameRunStage(Portable):
    """Cuts a square from the centre of each frame of `run_of_frames`. `name` stands for what is made of them."""

    in_flight = 2

    def __init__(self, name: str, size: int, rate: float | None, fewest: int, most: int) -> None:
        self.key = f"{name} {size} {rate} {fewest} {most}"
        self._framing = Framing(size, crop=1.0, interpolation="bicubic")
        self._run = (rate, fewest, most)
        self._turn = threading.Lock()

    def using(self, function: Callable[[Pixels], bytes]) -> Self:
        """Name the function. It stays in the main process, and is given one clip at a time."""
        self._function = function
        return self

    def __call__(self, media: Media, clip: Clip, tick: Tick) -> Callable[[], bytes]:
        if media.info.kind == "photo":
            raise MediaError("it is a photo, and a video is needed")
        frames = []
        for picture in media.at(run_of_frames(clip_times(media, clip), *self._run)):
            tick(picture.time)
            frames.append(picture.framed(self._framing))
        return lambda: self._apply(np.stack(frames))

    @resident
    def _apply(self, frames: Pixels) -> bytes:
        with self._turn:
            return self._function(frames)
