"""Pick frames of a clip by the segment rule that the papers share."""

import numpy as np

from kinoseek.core.errors import MediaError
from kinoseek.core.types import Clip, Framing, Integers, Pixels
from kinoseek.media.opening import Media


def segment_bounds(length: int, count: int) -> Integers:
    """Segment k holds frames `bounds[k]` to `bounds[k + 1] - 1`. A short clip has fewer segments."""
    count = min(count, length)
    return np.arange(count + 1) * length // count


def midpoints(length: int, count: int) -> Integers:
    """The middle frame of each segment. A short clip repeats its last frame."""
    bounds = segment_bounds(length, count)
    middles = (bounds[:-1] + bounds[1:] - 1) // 2
    return np.pad(middles, (0, count - len(middles)), "edge")


def strided_views(length: int, count: int, stride: int) -> Integers:
    """(views, count): the first frame of each segment, then the same shifted by `stride` frames, and so on."""
    starts = segment_bounds(length, count)[:-1]
    offsets = np.arange(0, max(1, length // (count + 1)), stride)
    return np.pad(starts, (0, count - len(starts)), "edge") + offsets[:, None]


def clip_times(media: Media, clip: Clip) -> list[float]:
    """When each frame of a clip appears. There is at least one."""
    times = [time for time in media.frame_times(clip.start, clip.end) if not clip.skips(time)]
    if not times:
        raise MediaError(f"it has no frames from {clip.start:g} s on")
    return times


def read_frames(media: Media, times: list[float], framing: Framing) -> Pixels:
    """(frames, size, size, 3), for times in any order."""
    distinct = sorted(set(times))
    frames = dict(zip(distinct, (picture.framed(framing) for picture in media.at(distinct)), strict=True))
    return np.stack([frames[time] for time in times])
