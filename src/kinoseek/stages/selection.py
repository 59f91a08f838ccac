"""Choose by content which of a video's looks deserve an embedding."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from PIL import Image

from kinoseek.media.opening import Media
from kinoseek.media.pictures import Picture
from kinoseek.types import Clip, Framing, Pixels

GAP_SECONDS = 2.47  # the promise is 2.5 s, which whole frames can round down to 2.48
_CHUNK_SECONDS = 20.0
# Distances are mean differences of 7x7 thumbnails, on a scale of 255.
_UNRELATED = 25.0  # further apart than this, one picture says nothing of the other
_FRAME_PRICE = 0.8 * _UNRELATED  # an embedding is worth 0.8 s of otherwise unrepresented picture
_REPEAT_SHARE = 0.08  # of a picture's own range of levels, so that dark footage is judged fairly
_BLANK_RANGE, _GREY_RANGE = 2, 16


class Glance:
    """A look, reduced to what the model and the comparisons need."""

    def __init__(self, picture: Picture, framing: Framing) -> None:
        self.time, self.until = picture.time, picture.until
        self.pixels: Pixels = picture.framed(framing)
        small = Image.fromarray(self.pixels).reduce(max(1, framing.size // 56))
        self._cells = np.asarray(small, np.int16)
        self.thumbnail = np.asarray(small.resize((7, 7), Image.Resampling.BOX), np.float32).ravel()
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


def choose(media: Media, clip: Clip, framing: Framing) -> Iterator[Chosen]:
    """Pictures that between them show everything that is on screen for `GAP_SECONDS`."""
    start = clip.start
    glances: list[Glance] = []
    settled = False  # whether the first of `glances` was chosen with the chunk before
    for picture in media.looks(GAP_SECONDS, start, clip.end):
        if glances and picture.time > glances[0].time + _CHUNK_SECONDS and len(glances) > 1:
            kept = _best_cover(glances, start, glances[-1].until, settled)
            yield from _with_starts(glances, kept, start, settled)
            glances, settled = glances[kept[-1] :], True
        glances.append(Glance(picture, framing))
    if glances:
        kept = _best_cover(glances, start, min(clip.end, media.info.duration), settled)
        yield from _with_starts(glances, kept, start, settled)


def _best_cover(glances: list[Glance], start: float, end: float, settled: bool) -> list[int]:
    """The subset that best stands in for all, at a price for each member, by dynamic programming."""
    times, untils = np.array([(glance.time, glance.until) for glance in glances]).T
    thumbnails = np.stack([glance.thumbnail for glance in glances])
    seconds = np.diff([times[0], *(untils[:-1] + times[1:]) / 2, max(end, untils[-1])])
    # loss[i, k]: the cost of letting glance i stand in for glance k.
    loss = np.minimum(np.abs(thumbnails[:, None] - thumbnails).mean(2), _UNRELATED) * seconds
    best, before = np.full(len(glances), np.inf), [-1] * len(glances)
    for j, glance in enumerate(glances):
        if j == 0 or (not settled and glance.time < start + GAP_SECONDS):
            best[j] = loss[j, :j].sum()
        if j > 0:
            low = min(j - 1, int(np.sum(untils + GAP_SECONDS <= glance.time)))
            costs = best[low:j] + np.triu(np.minimum(loss[low:j, low:j], loss[j, low:j])).sum(1)
            if costs.min() < best[j]:
                best[j], before[j] = costs.min(), low + int(costs.argmin())
        best[j] += 0 if glance.is_blank else _FRAME_PRICE
    low = min(len(glances) - 1, int(np.sum(untils + GAP_SECONDS <= end)))
    kept = [low + int(np.argmin((best + np.triu(loss).sum(1))[low:]))]
    while before[kept[-1]] >= 0:
        kept.append(before[kept[-1]])
    return kept[::-1]


def _with_starts(glances: list[Glance], kept: list[int], start: float, settled: bool) -> Iterator[Chosen]:
    """One chosen glance takes over from the last where the picture changes most."""
    if not settled:
        yield Chosen(glances[kept[0]], start)
    jumps = np.abs(np.diff([glance.thumbnail for glance in glances], axis=0)).sum(1)
    for left, right in itertools.pairwise(kept):
        at = left + int(jumps[left:right].argmax())
        yield Chosen(glances[right], (min(glances[at].until, glances[at + 1].time) + glances[at + 1].time) / 2)
