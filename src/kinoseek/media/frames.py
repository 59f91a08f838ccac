"""When each frame of a video is shown, and its number, from the packets alone."""

import bisect
import contextlib
import itertools
from dataclasses import dataclass
from typing import BinaryIO

from kinoseek.media.packets import Slot, Timeline

_REORDER_DEPTH = 17  # H.264 and HEVC hold back at most 16 frames
_MAX_COUNTED_BYTES = 64_000_000  # a file that has no table of its frames is read from the top if it is this small
_TOLERANCE = 1e-4


@dataclass(frozen=True, slots=True)
class FrameEdges:
    """Frame `i` of a run is on screen from `edges[i]` until `edges[i + 1]`."""

    edges: list[float]
    first_number: int | None  # counted from 0 at the file's first; None where only reading all of it would tell


def frame_edges(file: BinaryIO, start: float, end: float, duration: float) -> FrameEdges:
    """The frames on screen from `start` to `end`, or the nearest one. `duration` is what an earlier reading found."""
    timeline = Timeline(file)
    with contextlib.ExitStack() as stack:
        stack.callback(lambda: timeline.container.close())  # seeking may open another
        timeline.trust_length(duration)
        from_the_top = not _has_table(timeline) and (timeline.container.size or 0) <= _MAX_COUNTED_BYTES
        slots = timeline.slots(0.0 if from_the_top else start)
        first = next(slots, None)
        if first is None:
            return FrameEdges([0.0, duration], 0)
        skipped = 0 if from_the_top or start <= 0 else _count_before(timeline, first)
        times: list[float] = []
        beyond = 0
        for slot in itertools.chain([first], slots):
            if not slot.packet.is_discard:
                times.append(max(0.0, slot.time))
                beyond += slot.time >= end
            if beyond > _REORDER_DEPTH:
                break
        edges = sorted(times)
        if not beyond:
            edges.append(round(timeline.end, 6))
    low = max(0, min(bisect.bisect_right(edges, start + _TOLERANCE), len(edges) - 1) - 1)
    high = max(low + 1, bisect.bisect_left(edges, end - _TOLERANCE))
    return FrameEdges(edges[low : high + 1], None if skipped is None else skipped + low)


def _has_table(timeline: Timeline) -> bool:
    """MP4 and QuickTime list every frame in their header, unless they are fragmented."""
    return timeline.container.format.name.startswith("mov") and timeline.stream.frames > 0


def _count_before(timeline: Timeline, slot: Slot) -> int | None:
    """How many frames that are shown come before a packet in the file."""
    if not _has_table(timeline):
        return None
    count = 0
    for entry in timeline.stream.index_entries:
        if entry.timestamp == slot.packet.dts:
            return count
        count += not entry.is_discard
    return None
