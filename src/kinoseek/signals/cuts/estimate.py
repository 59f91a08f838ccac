"""Estimate where the transitions are from packets and looks alone, with no more decoding."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from kinoseek.core.types import Floats, Integers, Pixels
from kinoseek.media.scanning import FrameTable
from kinoseek.signals.cuts.filmstrip import Filmstrip
from kinoseek.signals.cuts.gaps import NEAR_GAPS, gap_numbers, measure_gaps
from kinoseek.signals.cuts.network import Measurements, probability
from kinoseek.signals.cuts.sizes import activity_of, group_numbers, is_evident_jump, measure_sizes

_CHUNK_SECONDS = 180.0  # bounds the memory that a long video takes
_CONTEXT_SECONDS = 20.0
_EVIDENT_JUMP = 0.35  # the least probability of a cut there
_UNLIKELY = 1e-4
_SIZES_BESIDE_LOOKS = (
    "is a keyframe",
    "is off the beat",
    "every frame is a keyframe",
    "share of like intervals",
    "length of the group",
    "size against the largest before",
    "size against the largest after",
)


class Estimate(NamedTuple):
    """What is known of each frame before any more are decoded."""

    cut: Floats  # the probability that a hard cut comes just before it
    cut_in_gap: Floats  # the probability that its gap holds a hard cut anywhere
    gradual_in_gap: Floats  # the probability that its gap holds the middle of a dissolve or a fade
    change_over_gap: Floats  # in shape, between the looks on either side; infinite where one is missing
    activity: Floats  # see `sizes.activity_of`
    is_off_beat: Floats  # 1 where its anchor is a keyframe that came off the usual beat, else 0


def estimate(table: FrameTable, looks: Mapping[int, Pixels]) -> Estimate:
    """`looks` holds the thumbnail of each frame that was looked at, by its row."""
    look_rows = np.array(sorted(looks))
    result = Estimate(*np.zeros((len(Estimate._fields), len(table)), np.float32))
    chunk_numbers = (table.times - table.times[0]) // _CHUNK_SECONDS
    starts = np.unique(chunk_numbers, return_index=True)[1].tolist()
    for start, end in zip(starts, [*starts[1:], len(table)], strict=True):
        rows = _with_context(table, look_rows, start, end)
        inside = look_rows[(rows.start <= look_rows) & (look_rows < rows.stop)]
        thumbnails = np.stack([looks[row] for row in inside])
        part = _estimate_chunk(table[rows], inside - rows.start, thumbnails)
        for whole, of_chunk in zip(result, part, strict=True):
            whole[start:end] = of_chunk[start - rows.start : end - rows.start]
    result.cut[0] = 0
    return result


def _with_context(table: FrameTable, look_rows: Integers, start: int, end: int) -> slice:
    """The rows from `start` to `end`, with some seconds and some looks on each side, up to an anchor."""
    first_look = np.searchsorted(look_rows, start) - NEAR_GAPS - 1
    last_look = np.searchsorted(look_rows, end) + NEAR_GAPS
    first = look_rows[first_look] if first_look >= 0 else 0
    last = look_rows[last_look] if last_look < len(look_rows) else len(table) - 1
    first = min(first, table.row_at(table.times[start] - _CONTEXT_SECONDS))
    last = max(last, table.row_at(table.times[end - 1] + _CONTEXT_SECONDS))
    return slice(int(first), int(last + np.argmax(table.is_anchor[last:]) + 1))


def _estimate_chunk(table: FrameTable, look_rows: Integers, thumbnails: Pixels) -> Estimate:
    sizes = measure_sizes(table)
    by_sizes = probability("sizes", sizes)
    of_frames, of_gaps = measure_together(table, sizes, by_sizes, look_rows, thumbnails)
    gaps = gap_numbers(look_rows, len(table))
    change_over_gap = np.where(of_gaps["is closed"], of_gaps["shape change"], np.inf).astype(np.float32)
    # The networks doubt a jump that another follows, or between like looks. But a cutaway in a still scene is both.
    groups = group_numbers(table)
    cut = probability("frames", of_frames)
    shortfall = np.maximum(_EVIDENT_JUMP - np.bincount(groups, cut), 0) / np.bincount(groups)
    cut += np.where(is_evident_jump(sizes), shortfall[groups], 0)
    return Estimate(
        cut=cut,
        cut_in_gap=probability("cut_gaps", of_gaps)[gaps],
        gradual_in_gap=probability("gradual_gaps", of_gaps)[gaps],
        change_over_gap=change_over_gap[gaps],
        activity=activity_of(sizes).astype(np.float32),
        is_off_beat=sizes["is off the beat"],
    )


def measure_together(
    table: FrameTable, sizes: Measurements, by_sizes: Floats, look_rows: Integers, thumbnails: Pixels
) -> tuple[Measurements, Measurements]:
    """Measurements of each frame and of each gap. `by_sizes` is the probability of a cut by the sizes alone."""
    gaps = gap_numbers(look_rows, len(table))
    gap_count = len(look_rows) + 1
    frame_counts = np.bincount(gaps, minlength=gap_count).clip(1)
    cuts_in_gap = np.bincount(gaps, by_sizes, gap_count)
    likeliest_in_gap = np.zeros(gap_count, np.float32)
    np.maximum.at(likeliest_in_gap, gaps, by_sizes)
    of_gaps = measure_gaps(Filmstrip(table.times[look_rows], thumbnails))
    of_gaps["frames"] = np.log(frame_counts)
    of_gaps["cuts by sizes"] = np.log(cuts_in_gap + _UNLIKELY)
    of_gaps["likeliest cut by sizes"] = np.log(likeliest_in_gap + _UNLIKELY)
    of_gaps["share of keyframes"] = np.bincount(gaps, table.is_key, gap_count) / frame_counts
    off_beat_keys = np.bincount(gaps, sizes["is off the beat"] & table.is_key, gap_count)
    of_gaps["keyframes off the beat"] = np.minimum(off_beat_keys, 2)
    of_gaps["share of keyframes off the beat"] = np.full(gap_count, sizes["share of keyframes off the beat"][0])
    # Small packets mean little motion, which then cannot explain why two looks differ.
    relative_sizes = np.exp(sizes["size against the keyframe before"] + sizes["size against the anchor"])
    predicted_sizes = np.bincount(gaps, np.where(table.is_key, 0, relative_sizes), gap_count)
    of_gaps["size of predicted frames"] = np.log(predicted_sizes / frame_counts + 0.01)

    groups = group_numbers(table)
    cuts_in_group = np.bincount(groups, by_sizes)[groups]
    of_frames: Measurements = {
        **{name: values[gaps] for name, values in of_gaps.items()},
        **{name: sizes[name] for name in _SIZES_BESIDE_LOOKS},
        "activity": activity_of(sizes),
        "log odds by sizes": np.log(by_sizes + _UNLIKELY) - np.log(1 - by_sizes + _UNLIKELY),
        "cuts in its group": np.log(cuts_in_group + _UNLIKELY),
        "share of its gap's cuts": (by_sizes + _UNLIKELY) / (cuts_in_gap + _UNLIKELY * frame_counts)[gaps],
        "group's share of its gap's cuts": np.minimum(cuts_in_group / (cuts_in_gap[gaps] + _UNLIKELY), 1),
        "cuts in the rest of its gap": np.log(np.maximum(cuts_in_gap[gaps] - cuts_in_group, 0) + 0.01),
    }
    return of_frames, of_gaps
