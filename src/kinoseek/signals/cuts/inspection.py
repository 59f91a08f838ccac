"""Decode the suspects that are worth it, and settle the others by their estimate."""

from collections.abc import Iterable, Iterator, Mapping

import numpy as np

from kinoseek.core.types import Pixels
from kinoseek.media.opening import Media
from kinoseek.media.scanning import FrameReader, FrameTable
from kinoseek.pipeline.stage import Tick
from kinoseek.signals.cuts.filmstrip import MIN_CHANGE, Filmstrip, thumbnail_of
from kinoseek.signals.cuts.hard import find_cuts
from kinoseek.signals.cuts.suspects import Suspect
from kinoseek.signals.cuts.transitions import Transition, fades_an_end, find_transitions

# Costs are in milliseconds of one core, on which an embedding takes about 80. Only their ratios matter.
_MISTAKE_COST = 1200.0
_FRAME_COST, _MEGAPIXEL_COST, _KILOBYTE_COST = 0.1, 1.2, 0.06
_THUMBNAIL_SHARE = 0.4  # of the cost of a frame's pixels
_B_FRAME_SHARE = 0.3  # of them are decoded on the way to a later frame
_INSPECTION_COST = 5.0

_CONTEXT_FRAMES = 3  # on each side of a suspect
_GRADUAL_CONTEXT_SECONDS = 0.8
_MAX_WINDOW_SECONDS = 30.0
_MIN_CUT_DISTANCE = 0.35
_CUT_SHARE = 0.65  # of the distance between two frames lies in the half that holds a cut


class Inspection:
    """Goes through one video's suspects in order.

    A doubt is worth more decoding the more cuts the video has shown, and less with each suspect that proves harmless.
    So footage from a camera is soon left alone.
    """

    def __init__(self, media: Media, table: FrameTable, looks: Mapping[int, Pixels], tick: Tick) -> None:
        self._table = table
        self._reader = FrameReader(media, table)
        self._tick = tick
        self._looks = looks
        self._decoded: dict[int, Pixels] = {}
        self._is_intra = bool(table.is_key.all()) and table.is_seekable
        megapixels = media.info.width * media.info.height / 1e6
        self._thumbnail_cost = _THUMBNAIL_SHARE * _MEGAPIXEL_COST * megapixels + _FRAME_COST
        frame_costs = _FRAME_COST + _MEGAPIXEL_COST * megapixels + _KILOBYTE_COST * table.sizes / 1000
        self._cost_until = np.append(0, np.cumsum(frame_costs))
        self._passing_cost_until = np.append(0, np.cumsum(frame_costs * np.where(table.is_anchor, 1, _B_FRAME_SHARE)))
        self._found: list[Transition] = []
        self._cut_count = 0
        self._harmless_count = 0
        self._inspected = range(0)  # the latest rows in which every transition is known

    def run(self, suspects: list[Suspect]) -> list[Transition]:
        self._cut_count = sum(suspect.guess is not None and suspect.mistakes < 0.3 for suspect in suspects)
        for suspect in suspects:
            if suspect.first in self._inspected and suspect.last in self._inspected:
                continue
            if self._is_worth_decoding(suspect):
                self._inspect(suspect)
            elif suspect.guess is not None and suspect.guess not in self._inspected:
                time = float(self._table.times[suspect.guess])
                self._found.append(Transition(time, time))
        return _without_repeats(self._found)

    def _is_worth_decoding(self, suspect: Suspect) -> bool:
        if suspect.first == suspect.last and suspect.first - 1 in self._looks and suspect.last in self._looks:
            return False  # the estimate has already seen both frames
        trust = min(1.0, (0.25 + self._cut_count) / (1 + self._harmless_count))
        if suspect.guess is not None:  # a false cut in a camera's take matters however few cuts it has
            trust = max(trust, 0.5)
        return trust * suspect.mistakes * _MISTAKE_COST > self._cost(suspect)

    def _cost(self, suspect: Suspect) -> float:
        rows = self._window(suspect)
        start = min(max(rows.start, max(self._decoded, default=-1) + 1), rows.stop - 1)
        count = rows.stop - start
        cost = self._cost_until[rows.stop] - self._cost_until[start] + count * self._thumbnail_cost
        if self._is_intra and not suspect.may_be_gradual:
            cost *= min(1, (np.log2(count) + 2) / count)
        cost += self._passing_cost_until[start] - self._passing_cost_until[self._reader.starting_row(start)]
        return _INSPECTION_COST + cost

    def _window(self, suspect: Suspect) -> range:
        """The rows that must be decoded to judge a suspect."""
        table = self._table
        start = suspect.first - _CONTEXT_FRAMES
        stop = suspect.last + _CONTEXT_FRAMES
        if not table.is_ordered:
            start -= _CONTEXT_FRAMES
            stop += _CONTEXT_FRAMES
        if suspect.may_be_gradual:
            start = min(start, table.row_at(table.times[suspect.first] - _GRADUAL_CONTEXT_SECONDS))
            stop = max(stop, table.row_at(table.times[suspect.last] + _GRADUAL_CONTEXT_SECONDS))
        # Only a picture that stood still goes so long without a look, and then the change is at the end.
        start = max(start, table.row_at(table.times[suspect.last] - _MAX_WINDOW_SECONDS) - _CONTEXT_FRAMES)
        return range(max(start, 0), min(stop, len(table)))

    def _inspect(self, suspect: Suspect) -> None:
        rows = self._window(suspect)
        keep_from = self._table.row_at(self._table.times[rows.start] - 2 * _GRADUAL_CONTEXT_SECONDS)
        self._decoded = {row: pixels for row, pixels in self._decoded.items() if row >= keep_from}
        if self._is_intra and not suspect.may_be_gradual:
            found = [cut for row in self._bisect(max(suspect.first - 1, 0), suspect.last) for cut in self._cuts_at(row)]
        else:
            found = self._transitions_in(rows, suspect)
        self._inspected = range(suspect.first, suspect.last + 1)
        self._found += found
        if not found:
            self._harmless_count += 1
        elif suspect.guess is None:
            self._cut_count += 1

    def _transitions_in(self, rows: range, suspect: Suspect) -> list[Transition]:
        strip = self._filmstrip(rows)
        if strip is None:
            return []
        times = self._table.times
        if suspect.may_be_gradual:
            found = [found for found in find_transitions(strip) if not fades_an_end(found, strip, times[0], times[-1])]
        else:
            found = [Transition(time, time) for time in strip.times[find_cuts(strip)].tolist()]
        # At the window's edges too little is seen to judge, unless the video ends there.
        earliest = times[rows.start + 2] if rows.start else times[0]
        latest = times[rows.stop - 2] if rows.stop < len(times) else times[-1]
        return [transition for transition in found if earliest <= transition.middle <= latest]

    def _cuts_at(self, row: int) -> list[Transition]:
        suspect = Suspect(row, row, mistakes=1.0)
        return self._transitions_in(self._window(suspect), suspect)

    def _bisect(self, first: int, last: int) -> Iterator[int]:
        """The rows after `first`, up to `last`, at which the picture jumps. Motion dwindles as the span is halved."""
        distance = self._distance(first, last)
        if distance < _MIN_CUT_DISTANCE:
            return
        if last - first == 1:
            yield last
            return
        middle = (first + last) // 2
        for half in (first, middle), (middle, last):
            if self._distance(*half) > _CUT_SHARE * distance:
                yield from self._bisect(*half)

    def _distance(self, first: int, last: int) -> float:
        strip = self._filmstrip([first, last])
        if strip is None or strip.steps[0] < MIN_CHANGE:
            return 0.0
        pair = np.array([0]), np.array([1])
        return float((strip.unexplained_change(*pair) + strip.colour_change(*pair) / 2)[0])

    def _filmstrip(self, rows: Iterable[int]) -> Filmstrip | None:
        """None unless two of the frames can be decoded."""
        thumbnails = {}
        for row in rows:
            thumbnail = self._thumbnail(row)
            if thumbnail is not None:
                thumbnails[float(self._table.times[row])] = thumbnail
        return Filmstrip.of(thumbnails) if len(thumbnails) > 1 else None

    def _thumbnail(self, row: int) -> Pixels | None:
        if row in self._looks:
            return self._looks[row]
        if row not in self._decoded:
            picture = self._reader.picture(row)
            if picture is None:
                return None
            self._tick(picture.time)
            self._decoded[row] = thumbnail_of(picture)
        return self._decoded[row]


def _without_repeats(found: list[Transition]) -> list[Transition]:
    """In order. Windows overlap, so two may show the same transition, or each a part of one."""
    merged: list[Transition] = []
    for transition in sorted(found):
        if merged and transition.start <= merged[-1].end:
            merged[-1] = Transition(merged[-1].start, max(merged[-1].end, transition.end))
        else:
            merged.append(transition)
    return merged
