"""A hit placed on the frames of its source."""

import bisect
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple

from kinoseek.core.errors import MediaError
from kinoseek.core.types import Clip
from kinoseek.exporting.hits import CheckedHit, plain
from kinoseek.media.facts import ROUNDING, Facts

PHOTO_SECONDS = 3

FrameTimes = Callable[[float, float], Sequence[float]]  # when each frame that is shown within a span appears


class TimelineMarker(NamedTuple):
    """A marker within a select. Frames count as the select's do, and a point has a length of 0."""

    frame: int
    length: int
    text: str


@dataclass(frozen=True, slots=True)
class PlacedSelect:
    """A run of frames, as an editor counts them: from the source's first picture, at its nominal rate.

    `clip` is the same span in the source's own times, which differ where its rate varies.
    """

    hit: CheckedHit
    facts: Facts
    clip: Clip
    first: int
    count: int
    is_offline: bool = False

    @property
    def is_photo(self) -> bool:
        return self.facts.kind == "photo"

    @property
    def has_picture(self) -> bool:
        return self.facts.kind != "sound"

    @property
    def name(self) -> str:
        return plain(self.clip.path.name)

    @property
    def rate(self) -> Fraction:
        return self.facts.frame_rate

    @property
    def seconds(self) -> Fraction:
        return self.count / self.rate

    @property
    def available(self) -> int:
        """The number of frames in the source."""
        return self.count if self.is_photo else _frame_count(self.facts)

    @property
    def timecodes(self) -> tuple[str, str] | None:
        """In, and Out: the first frame that is left out. None for a photo, and where the rate is not known."""
        if self.facts.timecode_at(0.0) is None:
            return None
        return self.facts.timecode_of(self.first), self.facts.timecode_of(self.first + self.count)

    @property
    def markers(self) -> list[TimelineMarker]:
        """The best frame under its query, the evidence that has words, and all that was logged."""
        hit = self.hit
        spans = [(hit.time, hit.time, hit.query), (self.clip.start, self.clip.start, hit.logged)]
        for evidence in hit.evidence:
            time = hit.time if evidence.time is None else evidence.time
            if evidence.text:
                spans.append((time, time, str(evidence)))
        spans += [marker for marker in hit.markers if self._touches(marker.start, marker.end)]
        return [self._marker(start, end, text) for start, end, text in spans if text]

    def frames_at(self, rate: Fraction) -> int:
        """Its length in a sequence. Rounded down, unless that loses its last frame and the source has more to give."""
        exact = self.seconds * rate
        if self.is_photo:
            return round(exact)
        length = math.floor(exact)
        shows_last_frame = (length - 1) / rate >= (self.count - 1) / self.rate
        can_be_longer = math.ceil(exact) / rate <= (self.available - self.first) / self.rate
        return max(1, math.ceil(exact) if can_be_longer and not shows_last_frame else length)

    def _touches(self, start: float, end: float) -> bool:
        if self.is_photo:
            return True
        return start < self.clip.end - ROUNDING and (end > self.clip.start + ROUNDING or start >= self.clip.start)

    def _marker(self, start: float, end: float, text: str) -> TimelineMarker:
        if self.is_photo:
            return TimelineMarker(0, 0, text)
        after = self.first + self.count
        frame = min(max(_frame_at(start, self.facts), self.first), after - 1)
        length = min(_frame_from(end, self.facts), after) - frame if end > start else 0
        return TimelineMarker(frame, max(0, length), text)


def place(hit: CheckedHit, facts: Facts, handles: float, frame_times: FrameTimes | None = None) -> PlacedSelect:
    """Take every frame that the hit and its handles touch, as far as the source goes.

    Without `frame_times`, as for an offline file, frames are taken to be evenly spaced.
    """
    if facts.kind == "photo":
        return PlacedSelect(hit, facts, Clip(hit.path, 0.0, PHOTO_SECONDS), 0, round(PHOTO_SECONDS * facts.frame_rate))
    if hit.start >= facts.end:
        raise MediaError(f"the hit starts at {hit.start:g} s, but the file ends at {facts.end:g} s")
    start = max(hit.start - handles, facts.start)
    end = max(min(hit.end + handles, facts.end), start)
    step = float(1 / facts.frame_rate)
    frame_times = frame_times or _even_frame_times(facts)
    at_in = min(start + ROUNDING, facts.end - ROUNDING)
    first_frame = _frame_shown(at_in, facts, frame_times)
    last_frame = _frame_shown(max(end - ROUNDING, at_in), facts, frame_times)

    # An editor shows for each of its frames the picture that is on screen as that frame begins.
    available = _frame_count(facts)
    first = min(max(_frame_from(first_frame.time, facts), _frame_at(start, facts)), available - 1)
    after = max(_frame_from(end, facts), _frame_from(last_frame.time, facts) + 1)
    after = min(after, _frame_from(last_frame.until, facts), available)

    # A frame that is held for long, as in a screen recording, is not taken whole.
    clip = Clip(hit.path, max(first_frame.time, start - step), last_frame.until)
    return PlacedSelect(hit, facts, clip, first, max(1, after - first))


class _ShownFrame(NamedTuple):
    time: float
    until: float  # at most a nominal frame after the time asked for


def _frame_shown(time: float, facts: Facts, frame_times: FrameTimes) -> _ShownFrame:
    reach = min(time + float(1 / facts.frame_rate) + ROUNDING, facts.end)
    times = frame_times(max(0.0, time - ROUNDING), reach)
    if not times:
        raise MediaError(f"there is no frame at {time:.3f} s")
    following = max(1, bisect.bisect_right(times, time))
    return _ShownFrame(times[following - 1], times[following] if following < len(times) else reach)


def _even_frame_times(facts: Facts) -> FrameTimes:
    def frame_times(start: float, end: float) -> list[float]:
        count = _frame_count(facts)
        first = min(max(0, math.floor((start - facts.start) * facts.frame_rate)), count - 1)
        times = [facts.start + float(frame / facts.frame_rate) for frame in range(first, min(first + 4, count))]
        return [times[0], *(time for time in times[1:] if time < end)]

    return frame_times


def _frame_count(facts: Facts) -> int:
    frames = (facts.end - facts.start) * facts.frame_rate
    return max(1, math.floor(frames + ROUNDING) if facts.kind == "sound" else round(frames))


def _frame_at(time: float, facts: Facts) -> int:
    """The editor's frame that covers a time."""
    return math.floor((min(max(time, 0.0), facts.end) - facts.start + ROUNDING) * facts.frame_rate)


def _frame_from(time: float, facts: Facts) -> int:
    """The editor's first frame that begins at a time or later."""
    return math.ceil((min(max(time, 0.0), facts.end) - facts.start - ROUNDING) * facts.frame_rate)
