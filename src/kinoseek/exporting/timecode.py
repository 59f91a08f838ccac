"""SMPTE timecode. Drop-frame skips labels, never frames, so that 29.97 keeps up with the clock."""

import re
from dataclasses import dataclass
from fractions import Fraction

_LABEL = re.compile(r"(\d\d)[:;.]([0-5]\d)[:;.]([0-5]\d)([:;.,])(\d{2,3})")


@dataclass(frozen=True, slots=True)
class Counting:
    """A way to label frames."""

    rate: Fraction
    drop: bool = False

    @property
    def _second(self) -> int:
        return max(1, round(self.rate))

    @property
    def _skipped(self) -> int:
        """Labels left out at the start of each minute but every tenth."""
        return self._second // 15 if self.drop else 0

    def frame(self, hours: int, minutes: int = 0, seconds: int = 0, frames: int = 0) -> int:
        minutes += 60 * hours
        return (60 * minutes + seconds) * self._second + frames - self._skipped * (minutes - minutes // 10)

    def label(self, frame: int) -> str:
        """Wraps at midnight."""
        tens, rest = divmod(frame % self.frame(24), self.frame(0, 10))
        short_minutes = max(0, rest - self._skipped) // self.frame(0, 1)
        seconds, frames = divmod(rest + self._skipped * short_minutes, self._second)
        hours, minutes = divmod(10 * tens + seconds // 60, 60)
        return f"{hours:02}:{minutes:02}:{seconds % 60:02}{';' if self.drop else ':'}{frames:02}"


def read_timecode(label: str | None, rate: Fraction) -> tuple[Counting, int]:
    """How a label counts, and its frame. Anything but a label starts at zero."""
    if not (found := _LABEL.fullmatch((label or "").strip())):
        return Counting(rate), 0
    can_drop = rate % Fraction(30000, 1001) == 0
    counting = Counting(rate, can_drop and found[4] != ":")
    return counting, counting.frame(*map(int, found.group(1, 2, 3, 5)))
