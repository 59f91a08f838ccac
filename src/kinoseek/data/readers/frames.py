"""Decode some frames of a clip, for training."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from kinoseek.core.types import Clip
from kinoseek.media.opening import Media
from kinoseek.media.pictures import Picture
from kinoseek.media.sampling import clip_times, segment_bounds

Pick = Callable[[int], Sequence[int]]  # given how many frames there are, the numbers of some, in rising order


def picked_pictures(media: Media, clip: Clip, pick: Pick) -> Iterator[Picture]:
    times = clip_times(media, clip)
    return media.at(times[number] for number in pick(len(times)))


def random_frames(length: int, count: int, rng: np.random.Generator) -> list[int]:
    """One frame of each segment, its last included. A short clip repeats its last frame."""
    bounds = segment_bounds(length, count)
    return np.pad(rng.integers(bounds[:-1], bounds[1:]), (0, count + 1 - len(bounds)), "edge").tolist()
