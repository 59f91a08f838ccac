"""What a video's packets show without being decoded, and a reader for single frames among them."""

import math
from array import array
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from kinoseek.core.errors import MediaError
from kinoseek.core.types import Integers
from kinoseek.media.packets import TIME_TOLERANCE, Slot
from kinoseek.media.pictures import Picture

if TYPE_CHECKING:
    from kinoseek.media.video import Video


@dataclass(frozen=True, slots=True)
class FrameTable:
    """One row for each frame, in the order shown."""

    times: NDArray[np.float64]
    sizes: Integers  # in bytes
    is_key: NDArray[np.bool_]
    is_anchor: NDArray[np.bool_]  # not a B-frame: decoded before every frame that is shown after it
    is_ordered: bool = True  # in AVI the sizes come in decoding order, which may be a few frames off
    is_seekable: bool = True

    def __len__(self) -> int:
        return len(self.times)

    def __getitem__(self, rows: slice) -> "FrameTable":
        columns = self.times[rows], self.sizes[rows], self.is_key[rows], self.is_anchor[rows]
        return FrameTable(*columns, self.is_ordered, self.is_seekable)

    def row_at(self, time: float) -> int:
        """The frame on screen at a time."""
        return max(0, int(np.searchsorted(self.times, time + TIME_TOLERANCE)) - 1)


class PacketLog:
    """Notes the packets that go by on their way to the decoder, so that they need not be read again."""

    def __init__(self) -> None:
        self._times = array("d")
        self._sizes = array("q")
        self._numbers = array("q")
        self._keys = array("b")

    def noting(self, slots: Iterator[Slot]) -> Iterator[Slot]:
        latest = -math.inf
        for slot in slots:
            if slot.time > latest:  # a faulty file may give one time to several frames
                latest = slot.time
                self._times.append(slot.time)
                self._sizes.append(slot.packet.size)
                self._numbers.append(slot.number)
                self._keys.append(slot.key)
            yield slot

    def table(self, *, is_ordered: bool, is_seekable: bool) -> FrameTable:
        numbers = np.array(self._numbers)
        first_decoded_from_here = np.minimum.accumulate(numbers[::-1])[::-1]
        return FrameTable(
            times=np.maximum(self._times, 0.0),
            sizes=np.array(self._sizes),
            is_key=np.array(self._keys, bool),
            is_anchor=numbers == first_decoded_from_here,
            is_ordered=is_ordered,
            is_seekable=is_seekable,
        )


class FrameReader:
    """Decodes the frames of a table, reading on where that is quicker than seeking."""

    def __init__(self, video: "Video", table: FrameTable) -> None:
        self._video = video
        self._table = table
        self._keys = np.flatnonzero(table.is_key)
        self._wanted_times: deque[float] = deque()
        self._pictures: Iterator[Picture] | None = None
        self._reached = -1  # the row decoded last

    def starting_row(self, row: int) -> int:
        """The row from which decoding must run to reach this one."""
        position = np.searchsorted(self._keys, row, side="right")
        key = int(self._keys[position - 1]) if position else 0
        return max(key, self._reached + 1) if self._reached < row else key

    def picture(self, row: int) -> Picture | None:
        """None if the frame is lost to damage."""
        time = float(self._table.times[row])
        skips_ahead = self._table.is_seekable and self.starting_row(row) > self._reached + 1
        if self._pictures is None or row <= self._reached or skips_ahead:
            self._pictures = self._video.at(iter(self._wanted_times.popleft, None))
        self._wanted_times.append(time)
        self._reached = row
        try:
            picture = next(self._pictures)
        except MediaError:
            self._pictures = None
            self._wanted_times.clear()
            return None
        return picture if abs(picture.time - time) < TIME_TOLERANCE else None
