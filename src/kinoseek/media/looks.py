"""Plan looks: the frames to decode so that nothing is missed and little is decoded."""

import itertools
import statistics
from collections import deque
from collections.abc import Iterator

from kinoseek.media.decode import Decoder
from kinoseek.media.packets import Slot

_CHEAP_PIXELS = 5_000_000  # decoding this many costs a small part of one embedding
_MAX_CHEAP_FRAME_PIXELS = _CHEAP_PIXELS // 20
_CHEAP_LOOK_SECONDS = 0.3  # between looks, along frames that are decoded anyway
_LARGE_PIXELS = 500_000
_STEADY_FACTOR = 2  # between packets' sizes
_MIN_KEYFRAME_STEP = 0.45  # as a share of the gap: an earlier keyframe would add little to the last look


class _Upcoming:
    """The slots after the last look. They are read only as far as is asked."""

    def __init__(self, slots: Iterator[Slot]) -> None:
        self._unread = slots
        self._read: deque[Slot] = deque()

    def first(self) -> Slot | None:
        if not self._read:
            self._read.extend(itertools.islice(self._unread, 1))
        return self._read[0] if self._read else None

    def through(self, time: float) -> list[Slot]:
        """Up to the one that is on screen just before a time, or to the last."""
        for count, slot in enumerate(self._read, 1):
            if slot.until >= time:
                return list(itertools.islice(self._read, count))
        for slot in self._unread:
            self._read.append(slot)
            if slot.until >= time:
                break
        return list(self._read)

    def pass_over(self, last: Slot) -> None:
        while self._read.popleft() is not last:
            pass


def plan_looks(
    slots: Iterator[Slot], decoder: Decoder, gap: float, start: float, end: float, *, from_first: bool = False
) -> Iterator[tuple[Slot, bool]]:
    """Each slot to decode, and whether it is a keyframe that is decoded without the frames after it.

    The first look comes within half a gap, or with `from_first` on the first frame.
    """
    upcoming = _Upcoming(slots)
    first = upcoming.first()
    if first is None:
        return
    unseen_from = max(start, first.time) - (gap if from_first else gap / 2)
    has_looked = False
    while following := upcoming.first():
        if has_looked and decoder.is_idle(following):  # the last look still stands
            last = following
        else:
            waiting = upcoming.through(unseen_from + gap)
            is_needed = not has_looked or min(end, waiting[-1].until) >= unseen_from + gap
            if _is_cheap(waiting, decoder):
                chosen, alone = _spaced(_to_last_change(waiting, decoder)), False
            else:
                key = next((slot for slot in reversed(waiting) if slot.key), None)
                if key:
                    decoder.skip_to(key)
                    waiting = waiting[waiting.index(key) :]
                alone = key is not None and key.time >= unseen_from + gap * _MIN_KEYFRAME_STEP
                if not (alone or is_needed):
                    return
                chosen = waiting[:1] if alone else _along(waiting, upcoming, decoder, gap)
            yield from ((slot, alone) for slot in chosen)
            has_looked = True
            last = chosen[-1]
        unseen_from = last.until
        upcoming.pass_over(last)


def _is_cheap(slots: list[Slot], decoder: Decoder) -> bool:
    return decoder.pixels <= _MAX_CHEAP_FRAME_PIXELS and len(slots) * decoder.pixels <= _CHEAP_PIXELS


def _to_last_change(run: list[Slot], decoder: Decoder) -> list[Slot]:
    count = len(run)
    while count > 1 and decoder.is_idle(run[count - 1]):
        count -= 1
    return run[:count]


def _along(waiting: list[Slot], upcoming: _Upcoming, decoder: Decoder, gap: float) -> list[Slot]:
    """The looks along a run that must be decoded. Large frames are worth sparing."""
    run = _to_last_change(waiting, decoder)
    return _spaced(_anchors(_shortened(run, upcoming, gap)) if decoder.pixels > _LARGE_PIXELS else run)


def _shortened(run: list[Slot], upcoming: _Upcoming, gap: float) -> list[Slot]:
    """A run need not go on once the next keyframe is less than a gap away, if nothing stirs before that."""
    ahead = upcoming.through(run[-1].until + gap)
    key = next((slot for slot in ahead if slot.key and slot.time > run[-1].time), None)
    if key is None:
        return run
    anchors = _anchors(ahead[ahead.index(run[0]) : ahead.index(key)])
    spared = [slot for slot in anchors if slot.until + gap > key.time]
    if not spared or spared[0].time > run[-1].time or not _is_steady(spared[1:], key):
        return run
    return run[: run.index(spared[0]) + 1]


def _is_steady(anchors: list[Slot], key: Slot) -> bool:
    """Whether the sizes show no cut, flash or whip pan. Without a look near those, cuts would be misjudged."""
    sizes = [slot.packet.size for slot in anchors] or [0]
    return max(sizes) <= _STEADY_FACTOR * statistics.median(sizes) <= key.packet.size


def _anchors(run: list[Slot]) -> list[Slot]:
    """The run without its B-frames, most of which need not be decoded to reach its last frame."""
    anchors = run[-1:]
    for slot in reversed(run):
        if slot.number < anchors[-1].number:
            anchors.append(slot)
    return anchors[::-1]


def _spaced(run: list[Slot]) -> list[Slot]:
    """The last frame of a run, and looks at even steps back from it."""
    looks = run[-1:]
    for slot in reversed(run):
        if slot.time <= looks[-1].time - _CHEAP_LOOK_SECONDS:
            looks.append(slot)
    return looks[::-1]
