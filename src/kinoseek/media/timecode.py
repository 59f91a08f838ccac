"""Frame rates and SMPTE timecode. Drop-frame skips labels, never frames, so that 29.97 keeps up with the clock."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction

_LABEL = re.compile(r"(\d\d)[:;.]([0-5]\d)[:;.]([0-5]\d)([:;.,])(\d{2,3})")
_NTSC = Fraction(1000, 1001)
# The rates that every editing program offers for a sequence.
SEQUENCE_RATES = (
    24 * _NTSC,
    Fraction(24),
    Fraction(25),
    30 * _NTSC,
    Fraction(30),
    Fraction(50),
    60 * _NTSC,
    Fraction(60),
)
_STANDARD_RATES = (
    *SEQUENCE_RATES,
    48 * _NTSC,
    Fraction(48),
    Fraction(100),
    120 * _NTSC,
    Fraction(120),
    240 * _NTSC,
    Fraction(240),
)
_RATE_TOLERANCE = 0.01
_EVEN_TOLERANCE = 0.001
_UNEVEN_RATIO = 1.2  # of the finest spacing of a video's frames to their average


@dataclass(frozen=True, slots=True)
class Timebase:
    """A way to label frames: their rate, and whether labels are dropped."""

    rate: Fraction
    drop: bool = False

    @property
    def labels_per_second(self) -> int:
        return max(1, round(self.rate))

    @property
    def _dropped(self) -> int:
        """Labels left out at the start of each minute but every tenth."""
        return self.labels_per_second // 15 if self.drop else 0

    def frame(self, hours: int, minutes: int = 0, seconds: int = 0, frames: int = 0) -> int:
        """The number of the frame that has this label."""
        minutes += 60 * hours
        labels = (60 * minutes + seconds) * self.labels_per_second + frames
        return labels - self._dropped * (minutes - minutes // 10)

    def split(self, frame: int) -> tuple[int, int, int, int]:
        """The hours, minutes, seconds and frames of a frame's label, which wraps at midnight."""
        tens_of_minutes, rest = divmod(frame % self.frame(24), self.frame(0, 10))
        short_minutes = max(0, rest - self._dropped) // self.frame(0, 1)
        seconds, frames = divmod(rest + self._dropped * short_minutes, self.labels_per_second)
        hours, minutes = divmod(10 * tens_of_minutes + seconds // 60, 60)
        return hours, minutes, seconds % 60, frames

    def label(self, frame: int) -> str:
        hours, minutes, seconds, frames = self.split(frame)
        separator = ";" if self.drop else ":"
        return f"{hours:02}:{minutes:02}:{seconds:02}{separator}{frames:02}"

    def at_rate(self, rate: Fraction) -> "Timebase":
        """The same clock for frames of another rate."""
        return Timebase(rate, self.drop and can_drop(rate))


def can_drop(rate: Fraction) -> bool:
    """Drop-frame is a way of numbering, so phones also use it at exactly 30 and 60."""
    return round(rate) > 0 and round(rate) % 30 == 0


def parse_timecode(label: str, rate: Fraction) -> tuple[Timebase, int] | None:
    """How a label counts, and its frame. None if it is not a label."""
    found = _LABEL.fullmatch(label.strip())
    if found is None:
        return None
    hours, minutes, seconds, separator, frames = found.groups()
    timebase = Timebase(rate, drop=separator != ":" and can_drop(rate))
    return timebase, timebase.frame(int(hours), int(minutes), int(seconds), int(frames))


def standard_rate(rate: Fraction) -> Fraction:
    """The standard rate that a file means by 2997/100 or 29.917. One that is near none stays as it is."""
    nearest = min(_STANDARD_RATES, key=lambda standard: abs(standard - rate))
    return nearest if abs(rate / nearest - 1) < _RATE_TOLERANCE else rate


def nominal_rate(finest: Fraction, average: Fraction | None, typical: Callable[[], Fraction | None]) -> Fraction:
    """The rate at which an editor counts a video's frames. Where they are unevenly spaced, it is fine enough for most.

    `finest` is the rate of a grid that all frames lie on; for a phone's uneven 30 frames a second it may be 120.
    `typical` gives the rate of the usual gap between frames, and is called only where that is needed.
    """
    average = average or finest
    if finest > average * _UNEVEN_RATIO:
        if standard_rate(average) in _STANDARD_RATES:
            return standard_rate(average)
        if finest > max(SEQUENCE_RATES):
            return _standard_rate_from(max(average, typical() or average))
    is_even = abs(average / finest - 1) < _EVEN_TOLERANCE
    fits_a_sequence = any(rate % finest == 0 for rate in SEQUENCE_RATES)
    return standard_rate(finest) if is_even or fits_a_sequence else _standard_rate_from(finest)


def _standard_rate_from(rate: Fraction) -> Fraction:
    """The standard rate that is near, else the next above."""
    rate = standard_rate(rate)
    return min((standard for standard in _STANDARD_RATES if standard >= rate), default=rate)
