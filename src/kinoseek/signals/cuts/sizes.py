"""What the sizes of packets say of cuts.

A frame after a cut cannot be predicted from those before it. So an encoder either makes it a keyframe, off its usual
beat, or spends about as many bytes on the next anchor (a frame that is not a B-frame) as on a keyframe.
"""

import numpy as np
from numpy.typing import NDArray

from kinoseek.core.types import Integers
from kinoseek.media.scanning import FrameTable
from kinoseek.signals.cuts.network import Measurements

_NEAR_ANCHORS, _FAR_ANCHORS = 3, 11
_NEAR_KEYS = 3
_HEADER_BYTES, _NOISE_SHARE = 30, 0.003  # added to each size, so that nearly empty packets do not seem to jump
_DEFAULT_KEY_INTERVALS = (12, 15, 128, 250)  # in frames, of MPEG-2, VP9 and x264; others use whole seconds
_MAX_GROUP = 8
_EVIDENT_FACTOR = 3.0
_EVIDENT_KEY_SHARE = 0.3

Values = NDArray[np.float64]


def group_numbers(table: FrameTable) -> Integers:
    """For each frame, the number of its group: an anchor, with the B-frames shown just before it."""
    return np.cumsum(table.is_anchor) - table.is_anchor


def measure_sizes(table: FrameTable) -> Measurements:
    """For each frame. The table's last frame must be an anchor."""
    typical_key_bytes = table.sizes[table.is_key].mean() if table.is_key.any() else table.sizes.max()
    log_sizes = np.log(table.sizes + _HEADER_BYTES + _NOISE_SHARE * typical_key_bytes)
    anchors = np.flatnonzero(table.is_anchor)
    groups = group_numbers(table)
    of_groups = _against_anchors(table, log_sizes, anchors)
    of_groups |= _against_keys(table, log_sizes, anchors)
    of_groups |= _against_groups(table, log_sizes, anchors)
    rows = np.arange(len(table))
    previous_anchors = np.append(-1, anchors)[groups]
    return {
        **{name: values[groups] for name, values in of_groups.items()},
        "is an anchor": table.is_anchor,
        "is first in its group": rows == previous_anchors + 1,
        "frames to the anchor": np.minimum(anchors[groups] - rows, _MAX_GROUP),
        "size against the anchor": log_sizes - log_sizes[anchors[groups]],
        "size against the previous frame": np.diff(log_sizes, prepend=log_sizes[0]),
        "every frame is a keyframe": np.full(len(table), table.is_key.all()),
    }


def activity_of(sizes: Measurements) -> Values:
    """For each frame, the logarithm of how large predicted frames get on its calmer side, as a share of a keyframe.

    It tells a cut between two still shots from footage that moves in jerks, such as a low rate shown at a high one.
    """
    against_largest = np.maximum(sizes["size against the largest before"], sizes["size against the largest after"])
    against_keys = (sizes["size against the keyframe before"] + sizes["size against the keyframe after"]) / 2
    return against_keys - against_largest


def is_evident_jump(sizes: Measurements) -> NDArray[np.bool_]:
    """For each frame, whether its anchor is a good part of a keyframe, and far larger than all those on one side."""
    above_one_side = np.maximum(sizes["size against the largest before"], sizes["size against the largest after"])
    above_adjacent = np.minimum(sizes["size against the anchor before"], sizes["size against the anchor after"])
    against_a_key = np.maximum(sizes["size against the keyframe before"], sizes["size against the keyframe after"])
    stands_out = np.minimum(above_one_side, above_adjacent) > np.log(_EVIDENT_FACTOR)
    return stands_out & (against_a_key > np.log(_EVIDENT_KEY_SHARE)) & ~sizes["is a keyframe"]


def _neighbours(values: Values, among: Integers, rows: Integers, count: int) -> tuple[Values, Values]:
    """The values of the `count` rows of `among` before each of `rows`, and of those after it. The nearest comes first.

    Where there are none on one side, those of the other stand in.
    """
    if not len(among):
        own = np.repeat(values[rows, None], count, axis=1)
        return own, own
    steps = np.arange(count)
    before = np.searchsorted(among, rows, side="left")[:, None] - 1 - steps
    after = np.searchsorted(among, rows, side="right")[:, None] + steps
    last = len(among) - 1
    before_or_after = np.where(before >= 0, before, after).clip(0, last)
    after_or_before = np.where(after <= last, after, before).clip(0, last)
    return values[among[before_or_after]], values[among[after_or_before]]


def _against_anchors(table: FrameTable, log_sizes: Values, anchors: Integers) -> Measurements:
    predicted = anchors if table.is_key.all() else anchors[~table.is_key[anchors]]
    before, after = _neighbours(log_sizes, predicted, anchors, _FAR_ANCHORS)
    size = log_sizes[anchors]
    measurements: Measurements = {}
    for side, sizes in (("before", before), ("after", after)):
        measurements[f"size against the anchor {side}"] = size - sizes[:, 0]
        measurements[f"size against the largest just {side}"] = size - sizes[:, :_NEAR_ANCHORS].max(1)
        measurements[f"size against the largest {side}"] = size - sizes.max(1)
        measurements[f"size against the mean {side}"] = size - sizes.mean(1)
        # Where every frame is a keyframe, a cut shows as a step that is small but larger than the usual ones.
        measurements[f"step to the anchor {side}"] = np.log(np.abs(size - sizes[:, 0]) + 0.003)
        measurements[f"usual step {side}"] = np.log(np.abs(np.diff(sizes[:, :5])).mean(1) + 0.003)
    shift = before[:, :_NEAR_ANCHORS].mean(1) - after[:, :_NEAR_ANCHORS].mean(1)
    measurements["shift of level"] = np.abs(shift)
    return measurements


def _against_keys(table: FrameTable, log_sizes: Values, anchors: Integers) -> Measurements:
    keys = np.flatnonzero(table.is_key)
    size = log_sizes[anchors]
    size_before, size_after = _neighbours(log_sizes, keys, anchors, 1)
    is_key = table.is_key[anchors]

    # How the interval that ends at each keyframe compares with the others. It is zero at every other frame.
    intervals = np.zeros(len(table))
    intervals[keys[1:]] = np.diff(keys)
    interval = intervals[anchors]
    has_interval = interval > 0
    has_others = has_interval & (len(keys) > 2)
    others = np.hstack(_neighbours(intervals, keys[1:], anchors, _NEAR_KEYS))
    is_like_other = np.abs(others - interval[:, None]) <= 0.04 * interval[:, None]
    rate = max(1, round((len(table) - 1) / max(table.times[-1] - table.times[0], 1e-3)))
    is_default = np.isin(interval, _DEFAULT_KEY_INTERVALS) | (interval % rate == 0)
    is_off_beat = has_interval & ~is_default & ~(has_others & (is_like_other.mean(1) > 0.4))
    return {
        "is a keyframe": is_key,
        "is off the beat": is_off_beat,
        # An encoder that makes keyframes at cuts leaves few cuts without one.
        "share of keyframes off the beat": np.full(len(anchors), is_off_beat.sum() / (has_interval.sum() + 1)),
        "follows a keyframe": np.append(False, is_key[:-1]),
        "precedes a keyframe": np.append(is_key[1:], False),
        "size against the keyframe before": size - size_before[:, 0],
        "size against the keyframe after": size - size_after[:, 0],
        "step from the keyframe before": np.where(is_key, np.abs(size - size_before[:, 0]), 0),
        "share of like intervals": np.where(has_others, is_like_other.mean(1), 0),
        "interval is shorter than another": has_others & (interval < 0.96 * others.max(1)),
        "interval is a default": has_interval & is_default,
    }


def _against_groups(table: FrameTable, log_sizes: Values, anchors: Integers) -> Measurements:
    """An encoder that chooses its B-frames puts few round a cut. Where it does not choose, those at a cut are large."""
    lengths = np.diff(anchors, prepend=-1)
    numbers = np.arange(len(anchors))
    length_before, length_after = _neighbours(np.log(lengths), numbers, numbers, _NEAR_ANCHORS)
    b_sums = np.bincount(group_numbers(table), np.where(table.is_anchor, 0, log_sizes))
    b_size = b_sums / np.maximum(lengths - 1, 1)
    has_b_frames = lengths > 1
    b_before, b_after = _neighbours(b_size, numbers[has_b_frames], numbers, 1)
    return {
        "length of the group": np.log(lengths),
        "length of the group before": length_before[:, 0],
        "length of the group after": length_after[:, 0],
        "mean length of groups nearby": (length_before.mean(1) + length_after.mean(1)) / 2,
        "B-frames against those before": np.where(has_b_frames, b_size - b_before[:, 0], 0),
        "B-frames against those after": np.where(has_b_frames, b_size - b_after[:, 0], 0),
    }
