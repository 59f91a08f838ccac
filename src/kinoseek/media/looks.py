"""Plan looks: the frames to decode so that nothing is missed and little is decoded."""

from collections.abc import Iterator

from kinoseek.media.decode import Decoder
from kinoseek.media.packets import Slot

_CHEAP_PIXELS = 5_000_000  # decoding this many costs a small part of one embedding
_MAX_CHEAP_FRAME_PIXELS = _CHEAP_PIXELS // 20
_CHEAP_LOOK_SECONDS = 0.3  # between looks, along frames that are decoded anyway
_MIN_KEYFRAME_STEP = 0.45  # as a share of the gap: an earlier keyframe would add little to the last look


def plan_looks(
    slots: Iterator[Slot], decoder: Decoder, gap: float, start: float, end: float
) -> Iterator[tuple[Slot, bool]]:
    """Each slot to decode, and whether it is a keyframe that is decoded without the frames after it."""
    following = next(slots, None)
    if following is None:
        return
    unseen_from = max(start, following.time) - gap / 2  # so the first look comes within half a gap
    waiting: list[Slot] = []
    looked = False
    while following is not None:
        waiting.append(following)
        following = next(slots, None)
        reached = min(end, waiting[-1].until)
        while waiting:
            if looked and decoder.is_idle(waiting[0]):  # the last look still stands
                unseen_from = waiting.pop(0).until
                continue
            if reached < unseen_from + gap and following is not None:
                break
            needed = reached >= unseen_from + gap or not looked
            chosen, alone = _choose(waiting, decoder, unseen_from + gap * _MIN_KEYFRAME_STEP, needed)
            if not chosen:
                return
            yield from ((slot, alone) for slot in chosen)
            unseen_from = chosen[-1].until
            looked = True
            del waiting[: waiting.index(chosen[-1]) + 1]


def _choose(waiting: list[Slot], decoder: Decoder, earliest: float, needed: bool) -> tuple[list[Slot], bool]:
    """A keyframe from `earliest` on, if that spares real decoding; else a run that ends at the last change."""
    if len(waiting) * decoder.pixels > _CHEAP_PIXELS or decoder.pixels > _MAX_CHEAP_FRAME_PIXELS:
        keys = [slot for slot in waiting if slot.key]
        if keys:
            decoder.skip_to(keys[-1])
            if keys[-1].time >= earliest:
                return keys[-1:], True
            waiting = waiting[waiting.index(keys[-1]) :]
        if not needed:
            return [], False
    while len(waiting) > 1 and decoder.is_idle(waiting[-1]):
        waiting = waiting[:-1]
    run = waiting[-1:]
    for slot in reversed(waiting):
        if slot.time <= run[-1].time - _CHEAP_LOOK_SECONDS:
            run.append(slot)
    return run[::-1], False
