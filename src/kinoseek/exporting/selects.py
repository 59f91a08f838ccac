"""A hit placed on the frames of its source, and the size and rate that suit a run of them."""

import math
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import TypeVar

from kinoseek.core.errors import MediaError
from kinoseek.core.types import Clip
from kinoseek.exporting.hits import Wanted, plain
from kinoseek.exporting.source import Source
from kinoseek.exporting.timecode import Counting, read_timecode
from kinoseek.media.facts import ROUNDING

PHOTO_SECONDS = 3
_FOR_PHOTOS = (1920, 1080), Counting(Fraction(25))  # where there is no video to follow

T = TypeVar("T", bound=Hashable)


@dataclass(frozen=True, slots=True)
class Select:
    """Frames count from the source's first picture. A photo is a run of frames at one a second."""

    hit: Wanted
    source: Source
    counting: Counting
    first: int
    count: int
    available: int  # frames in the source
    origin: int = 0  # the source's start timecode, as a frame

    @property
    def is_photo(self) -> bool:
        return self.source.rate is None

    @property
    def name(self) -> str:
        return plain(self.source.path.name)

    @property
    def seconds(self) -> Fraction:
        return self.count / self.counting.rate

    @property
    def clip(self) -> Clip:
        start = self.source.start + self.first / self.counting.rate
        return Clip(self.source.path, start, start + self.seconds)

    @property
    def source_in(self) -> int:
        return self.origin + self.first

    @property
    def best(self) -> int:
        """The hit's best frame, counted like `source_in`."""
        frame = _frame_at(self.hit.time, self.source, self.counting.rate)
        return self.origin + min(max(frame, self.first), self.first + self.count - 1)

    @property
    def timecodes(self) -> tuple[str, str]:
        """In, and out: the first frame that is left out."""
        return self.counting.label(self.source_in), self.counting.label(self.source_in + self.count)

    def frames_at(self, rate: Fraction) -> int:
        """Its length on a timeline. Rounded down, so as not to run past the end of the source."""
        return max(1, round(self.seconds * rate) if self.is_photo else math.floor(self.seconds * rate))


def place(hit: Wanted, source: Source, handles: float) -> Select:
    """Every frame that the hit and its handles touch, as far as the source goes."""
    if (rate := source.rate) is None:
        return Select(hit, source, Counting(Fraction(1)), 0, PHOTO_SECONDS, PHOTO_SECONDS)
    if hit.start >= source.end:
        raise MediaError(f"the hit starts at {hit.start:g} s, but the picture ends at {source.end:g} s")
    available = max(1, round((source.end - source.start) * rate))
    first = min(max(0, _frame_at(max(0.0, hit.start - handles), source, rate)), available - 1)
    after = min(math.ceil((min(hit.end + handles, source.end) - source.start - ROUNDING) * rate), available)
    counting, origin = read_timecode(source.timecode, rate)
    return Select(hit, source, counting, first, max(1, after - first), available, origin)


def sequence_settings(selects: Sequence[Select]) -> tuple[tuple[int, int], Counting]:
    """The size and the rate that most of the running time has already."""
    if not (videos := [select for select in selects if not select.is_photo]):
        return _FOR_PHOTOS
    rate = _prevailing(videos, lambda select: select.counting.rate)
    counting = _prevailing([select for select in videos if select.counting.rate == rate], lambda s: s.counting)
    return _prevailing(videos, lambda select: (select.source.width, select.source.height)), counting


def _prevailing(selects: Sequence[Select], trait: Callable[[Select], T]) -> T:
    seconds: Counter[T] = Counter()
    for select in selects:
        seconds[trait(select)] += round(select.seconds * 1000)
    return seconds.most_common(1)[0][0]


def _frame_at(time: float, source: Source, rate: Fraction) -> int:
    return math.floor((min(time, source.end) - source.start + ROUNDING) * rate)
