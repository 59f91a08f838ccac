"""Pick frames of a clip by the segment rule that the papers share."""

import math

import numpy as np

from kinoseek.errors import MediaError
from kinoseek.media.opening import Media
from kinoseek.types import Framing, Integers, Pixels


def segment_bounds(length: int, count: int) -> Integers:
    """Segment k holds frames `bounds[k]` to `bounds[k + 1] - 1`. A short clip has fewer segments."""
    count = min(count, length)
    return np.arange(count + 1) * length // count


def midpoints(length: int, count: int) -> Integers:
    """The middle frame of each segment. A short clip repeats its last frame."""
    bounds = segment_bounds(length, count)
    return np.pad((bounds[:-1] + bounds[1:] - 1) // 2, (0, count + 1 - len(bounds)), "edge")


def clip_times(media: Media, start: float = 0.0, end: float = math.inf) -> list[float]:
    if not (times := media.frame_times(start, end)):
        raise MediaError(f"it has no frames from {start:g} s on")
    return times


def read_frames(media: Media, times: list[float], framing: Framing) -> Pixels:
    """(frames, size, size, 3), for times in any order."""
    distinct = sorted(set(times))
    frames = dict(zip(distinct, (picture.framed(framing) for picture in media.at(distinct)), strict=True))
    return np.stack([frames[time] for time in times])


def read_midpoints(
    media: Media, count: int, framing: Framing, start: float = 0.0, end: float = math.inf
) -> Pixels:
    """A photo gives one frame, never a repeated still."""
    times = clip_times(media, start, end)
    return read_frames(
        media, [times[n] for n in midpoints(len(times), count if len(times) > 1 else 1)], framing
    )
