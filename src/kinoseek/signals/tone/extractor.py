"""Mark the spans of a file that are monochrome or dark, from the shared looks."""

import itertools
import math
from collections.abc import Callable, Sequence

from kinoseek.core.types import Clip, Span
from kinoseek.media.opening import Media
from kinoseek.media.pictures import Picture
from kinoseek.pipeline.extractor import Extraction, Track
from kinoseek.pipeline.stage import Part, Tick
from kinoseek.signals.looking import LookExtractor
from kinoseek.signals.tone.measures import HEIGHT, WIDTH, Swatch
from kinoseek.signals.tone.track import KIND, METHOD, Fact, pack_measured, read_measured

_STEP_SECONDS = 1.9  # between the looks that are judged, except that the one after a change always is
_MIN_SPAN_SECONDS = 1.4
_MAX_EDGE_SECONDS = 2.5  # before a look; they are further apart only where the picture stood still


class ToneExtractor(LookExtractor):
    kind = KIND
    method = METHOD

    def start(self, media: Media, clip: Clip, tick: Tick) -> Extraction:
        return _ToneExtraction(media, clip)

    def join(self, parts: Sequence[Part], data: Sequence[bytes]) -> bytes:
        joined: dict[Fact, list[Span]] = {}
        for fact, spans in (item for packed in data for item in read_measured(packed).items()):
            known = joined.setdefault(fact, [])
            for start, end in spans:
                goes_on = bool(known) and known[-1][1] == start
                known.append((known.pop()[0] if goes_on else start, end))
        return pack_measured(joined)


class _ToneExtraction(Extraction):
    def __init__(self, media: Media, clip: Clip) -> None:
        self._media = media
        self._clip = clip
        self._times: list[float] = []
        self._holds: dict[Fact, list[bool]] = {"monochrome": [], "dark": []}  # at each of the times
        self._due = -math.inf

    def see(self, picture: Picture) -> None:
        if picture.time < self._due:
            return
        swatch = Swatch(picture.render(WIDTH, HEIGHT, "area"))
        self._times.append(picture.time)
        self._holds["monochrome"].append(swatch.is_monochrome)
        self._holds["dark"].append(swatch.is_dark)
        has_changed = any(len(set(holds[-2:])) > 1 for holds in self._holds.values())
        self._due = picture.time if has_changed else picture.time + _STEP_SECONDS

    def finish(self) -> Callable[[], Track]:
        changes = [
            max((earlier + later) / 2, later - _MAX_EDGE_SECONDS) for earlier, later in itertools.pairwise(self._times)
        ]
        edges = [self._clip.start, *changes, min(self._clip.end, self._media.info.duration)]
        data = pack_measured({fact: _spans(holds, edges) for fact, holds in self._holds.items()})
        return lambda: Track(KIND, METHOD, data)


def _spans(holds: list[bool], edges: list[float]) -> list[Span]:
    """The runs in which a fact holds. Look `n` stands for the time from `edges[n]` to `edges[n + 1]`."""
    spans = []
    first = 0
    for value, run in itertools.groupby(holds):
        end = first + len(list(run))
        # One look alone, among others that are close, is most often the middle of a fade.
        is_passing = end - first == 1 and len(holds) > 2 and edges[end] - edges[first] < _MIN_SPAN_SECONDS
        if value and not is_passing:
            spans.append((round(edges[first], 3), round(edges[end], 3)))
        first = end
    return spans
