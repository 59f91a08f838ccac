"""The size and rate of the sequence, or reel, that a run of selects goes into."""

from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from fractions import Fraction
from typing import NamedTuple, TypeVar

from kinoseek.exporting.selects import PlacedSelect
from kinoseek.media.encode import even_size
from kinoseek.media.timecode import SEQUENCE_RATES, Timebase

Trait = TypeVar("Trait", bound=Hashable)

_SIZE_WITHOUT_VIDEO = (1920, 1080)
_RATE_WITHOUT_VIDEO = Fraction(25)


class SequenceSettings(NamedTuple):
    width: int
    height: int
    timebase: Timebase

    @property
    def rate(self) -> Fraction:
        return self.timebase.rate

    @property
    def start_frame(self) -> int:
        """A sequence starts at 01:00:00:00."""
        return self.timebase.frame(hours=1)


def sequence_settings(selects: Sequence[PlacedSelect], max_size: int | None) -> SequenceSettings:
    """The size of the largest video, with its shorter side at most `max_size`, and the prevailing standard rate."""
    videos = [select for select in selects if select.facts.kind == "video"]
    width, height = _largest_size(videos) if videos else _SIZE_WITHOUT_VIDEO
    scale = min(1.0, max_size / max(1, min(width, height))) if max_size else 1.0
    timed = [select for select in videos if select.facts.rate] or [
        select for select in selects if select.facts.timecode
    ]
    return SequenceSettings(*even_size(width, height, scale), _timebase(timed))


def _largest_size(videos: Sequence[PlacedSelect]) -> tuple[int, int]:
    """Upright and wide footage of one area are told apart by their running time."""
    largest = max(select.facts.width * select.facts.height for select in videos)
    candidates = [select for select in videos if select.facts.width * select.facts.height == largest]
    return _prevailing(candidates, lambda select: (select.facts.width, select.facts.height))


def _timebase(selects: Sequence[PlacedSelect]) -> Timebase:
    if not selects:
        return Timebase(_RATE_WITHOUT_VIDEO)
    rate = _prevailing(selects, lambda select: _sequence_rate(select.rate))
    at_that_rate = [select for select in selects if _sequence_rate(select.rate) == rate]
    drop = _prevailing(at_that_rate, lambda select: select.facts.timebase.drop)
    return Timebase(rate, drop and rate % Fraction(30000, 1001) == 0)  # editors offer it at 29.97 and 59.94 only


def _sequence_rate(rate: Fraction) -> Fraction:
    """The nearest standard rate, and if possible one that is a whole multiple or part: 25 for 12.5, 60 for 120."""
    related = [standard for standard in SEQUENCE_RATES if standard % rate == 0 or rate % standard == 0]
    return min(related or SEQUENCE_RATES, key=lambda standard: abs(standard - rate))


def _prevailing(selects: Sequence[PlacedSelect], trait: Callable[[PlacedSelect], Trait]) -> Trait:
    """The value that most of the running time has."""
    milliseconds: Counter[Trait] = Counter()
    for select in selects:
        milliseconds[trait(select)] += round(select.seconds * 1000)
    return milliseconds.most_common(1)[0][0]
