"""Choose by content which of a video's looks deserve an embedding."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from PIL import Image

from kinoseek.core.types import Clip, Framing, Pixels
from kinoseek.media.opening import Media
from kinoseek.media.pictures import Picture
from kinoseek.signals.picture.quality import DEFAULT_QUALITY, PACES, Pace

_CHUNK_SECONDS = 20.0
_WHOLE = Framing(224)
# Distances are mean differences of 7x7 outlines, on a scale of 255.
_UNRELATED = 25.0  # further apart than this, one picture says nothing of the other
_REPEAT_SHARE = 0.08  # of a picture's own range of levels, so that dark footage is judged fairly
_BLANK_RANGE, _GREY_RANGE = 2, 16


class Glance:
    """A look, reduced to what the model and the comparisons need."""

    def __init__(self, picture: Picture, framing: Framing) -> None:
        self.time, self.until = picture.time, picture.until
        self.pixels: Pixels = picture.framed(framing)
        self.aspect = picture.width / picture.height
        is_whole = framing.crop is None and framing.size >= _WHOLE.size
        self.whole = self.pixels if is_whole else picture.framed(_WHOLE)  # for its thumbnail
        small = Image.fromarray(self.pixels).reduce(max(1, framing.size // 56))
        self._cells = np.asarray(small, np.int16)
        self.outline = np.asarray(small.resize((7, 7), Image.Resampling.BOX), np.float32).ravel()
        lows, highs = np.array(small.getextrema()).T
        self._range = (highs - lows).max()
        self.is_blank = bool(self._range <= _BLANK_RANGE and highs.max() - lows.min() <= _GREY_RANGE)

    def repeats(self, other: "Glance") -> bool:
        """No part differs, so a small thing that enters a still scene makes a new picture."""
        return bool(np.abs(self._cells - other._cells).max() <= _REPEAT_SHARE * self._range)


@dataclass(frozen=True, slots=True)
class Chosen:
    glance: Glance
    start: float  # it stands for the picture from here until the next one's start


def choose(media: Media, clip: Clip, framing: Framing, pace: Pace = PACES[DEFAULT_QUALITY]) -> Iterator[Chosen]:
    """Pictures that between them show everything that is on screen for the pace's gap."""
    start = clip.start
    glances: list[Glance] = []
    settled = False  # whether the first of `glances` was chosen with the chunk before
    for picture in media.looks(pace.gap, start, clip.end):
        if glances and picture.time > glances[0].time + _CHUNK_SECONDS and len(glances) > 1:
            kept = _best_cover(glances, start, glances[-1].until, settled, pace)
            yield from _with_starts(glances, kept, start, settled, pace)
            glances, settled = glances[kept[-1] :], True
        glances.append(Glance(picture, framing))
    if glances:
        kept = _best_cover(glances, start, min(clip.end, media.info.duration), settled, pace)
        yield from _with_starts(glances, kept, start, settled, pace)


def _best_cover(glances: list[Glance], start: float, end: float, settled: bool, pace: Pace) -> list[int]:
    """The subset that best stands in for all, at a price for each member, by dynamic programming."""
    times, untils = np.array([(glance.time, glance.until) for glance in glances]).T
    outlines = np.stack([glance.outline for glance in glances])
    seconds = np.diff([times[0], *(untils[:-1] + times[1:]) / 2, max(end, untils[-1])])
    # loss[i, k]: the cost of letting glance i stand in for glance k.
    loss = np.minimum(np.abs(outlines[:, None] - outlines).mean(2), _UNRELATED) * seconds
    best, before = np.full(len(glances), np.inf), [-1] * len(glances)
    for j, glance in enumerate(glances):
        if j == 0 or (not settled and glance.time < start + pace.gap):
            best[j] = loss[j, :j].sum()
        if j > 0:
            low = min(j - 1, int(np.sum(untils + pace.gap <= glance.time)))
            costs = best[low:j] + np.triu(np.minimum(loss[low:j, low:j], loss[j, low:j])).sum(1)
            if costs.min() < best[j]:
                best[j], before[j] = costs.min(), low + int(costs.argmin())
        best[j] += 0 if glance.is_blank else pace.price * _UNRELATED
    low = min(len(glances) - 1, int(np.sum(untils + pace.gap <= end)))
    kept = [low + int(np.argmin((best + np.triu(loss).sum(1))[low:]))]
    while before[kept[-1]] >= 0:
        kept.append(before[kept[-1]])
    return kept[::-1]


def _with_starts(glances: list[Glance], kept: list[int], start: float, settled: bool, pace: Pace) -> Iterator[Chosen]:
    """One chosen glance takes over from the last where the picture changes most."""
    if not settled:
        yield Chosen(glances[kept[0]], start)
    jumps = np.abs(np.diff([glance.outline for glance in glances], axis=0)).sum(1)
    for left, right in itertools.pairwise(kept):
        at = left + int(jumps[left:right].argmax())
        changed = glances[at + 1].time
        # Looks are further apart than the gap only where nothing happened.
        yield Chosen(glances[right], changed - min(max(changed - glances[at].until, 0), pace.gap) / 2)
