"""Divide a long video into sections that can be read each on its own.

The division depends on the file alone, so a result does not depend on how many workers shared it.
"""

import itertools
import math
from typing import NamedTuple

from kinoseek.media.clock import is_steady
from kinoseek.media.identity import BLOCK_BYTES
from kinoseek.media.packets import MAX_SECONDS, Timeline
from kinoseek.media.steadiness import SteadinessTrial

SECTION_SECONDS = 45.0  # and up to twice as many; each seam costs about one more embedding and 3 s of decoding
_MIN_SECONDS = 15.0  # at a high bit rate
_USUAL_BYTES = 128_000_000
_MANY_SECTIONS = 8
_MIN_HALF_SECONDS = 30.0
_MIN_RATE = 4  # frames a second; with fewer, a seam's margin holds too few of them to judge a cut by
_MAX_SECTIONS = 256  # each opens the file again, and so reads its whole index
_READ_AHEAD_SECONDS = 2.0  # of the decoder, and of the sound that lies between the pictures


class Section(NamedTuple):
    """A video from the keyframe at or before `start` to the one at or before `end`."""

    start: float
    end: float
    blocks: range  # of the file, that reading it will need
    stands_alone: bool = True  # else it is quick to reach only for whoever has read those before it


def sections_of(timeline: Timeline, margin: float) -> list[Section]:
    """None at all for a video that is short, slow or cannot be sought in. Each goes `margin` seconds past its end.

    A broadcast stream has no index, and is sought in on trial: see `Video.confirm_sections`.
    """
    duration = timeline.stated_duration
    size = timeline.container.size or 0
    count = _section_count(duration, size) if timeline.rate >= _MIN_RATE else 1
    format_name = timeline.container.format.name
    if count > 1 and format_name == "mpegts" and is_steady(timeline.container) is not False:
        timeline.trial = SteadinessTrial()
        edges = [*(duration * number / count for number in range(count)), math.inf]
        guessed_blocks = range(2 * size // count // BLOCK_BYTES)
        return [Section(start, end, guessed_blocks, stands_alone=False) for start, end in itertools.pairwise(edges)]
    if count == 1 or not format_name.startswith(("mov", "matroska")):
        return []
    if format_name.startswith("matroska"):
        timeline.load_index()
    index = timeline.stream.index_entries

    def entry_at(time: float, *, backward: bool) -> tuple[float, int]:
        """The time and place of the keyframe before a time, or of any frame after it."""
        stamp = int((time + timeline.origin) / timeline.tick)
        found = index.search_timestamp(stamp, backward=backward, any_frame=not backward)
        if found < 0:
            return -math.inf, size
        return index[found].timestamp * timeline.tick - timeline.origin, index[found].pos

    # The last two of many are halved, so that the workers finish together.
    is_tapered = count >= _MANY_SECTIONS and duration / count / 2 >= _MIN_HALF_SECONDS
    places = sorted([*range(count), *([count - 1.5, count - 0.5] if is_tapered else [])])
    seams = []
    for earlier, time in itertools.pairwise(duration * place / count for place in places):
        key_time, start_byte = entry_at(time, backward=True)
        _, end_byte = entry_at(max(key_time, 0) + margin + _READ_AHEAD_SECONDS, backward=False)
        if key_time > (earlier + time) / 2 and end_byte < size:  # else keyframes are too rare, or the file is cut short
            seams.append((time, start_byte, end_byte))
    sections = [
        Section(start, end, _blocks_between(start_byte, end_byte, size), stands_alone=not timeline.is_fragmented)
        for (start, start_byte, _), (end, _, end_byte) in itertools.pairwise(
            [(0.0, 0, 0), *seams, (math.inf, size, size)]
        )
    ]
    return sections if seams else []


def _section_count(duration: float, size: int) -> int:
    """A power of two, which most numbers of cores share evenly."""
    count = 1
    while count < _MAX_SECTIONS and duration <= MAX_SECONDS:
        shortest = _MIN_SECONDS if size / count > _USUAL_BYTES else SECTION_SECONDS
        if duration / count < 2 * shortest:
            break
        count *= 2
    return count


def _blocks_between(start_byte: int, end_byte: int, size: int) -> range:
    """With one to spare on each side."""
    return range(max(0, start_byte // BLOCK_BYTES - 1), min(end_byte // BLOCK_BYTES + 2, math.ceil(size / BLOCK_BYTES)))
