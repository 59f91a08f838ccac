"""Find a video's cuts while it is indexed, with as little decoding as will do.

The looks and the sizes of the packets come free with the shared decode. From them `estimate.py` gives each frame a
probability, `suspects.py` gathers the likely places, and `inspection.py` decodes those that are worth it.
"""

from collections.abc import Callable

import numpy as np

from kinoseek.core.types import Clip, Pixels
from kinoseek.media.opening import Media
from kinoseek.media.pictures import Picture
from kinoseek.media.scanning import FrameTable
from kinoseek.media.video import Video
from kinoseek.pipeline.extractor import Extraction, Extractor, Track
from kinoseek.pipeline.stage import Tick
from kinoseek.signals.cuts.estimate import estimate
from kinoseek.signals.cuts.filmstrip import thumbnail_of
from kinoseek.signals.cuts.inspection import Inspection
from kinoseek.signals.cuts.suspects import find_suspects
from kinoseek.signals.cuts.track import pack_cuts
from kinoseek.signals.cuts.transitions import Transition

KIND, METHOD = "cuts", "cuts/1"
_SLOWEST_GAP = 4.97  # that of the quality `fast`, so that cuts never hurry the pictures


class CutsExtractor(Extractor):
    """Works with whatever looks come. Where it runs alone, a smaller `gap` finds more of the cuts that packets hide."""

    kind = KIND

    def __init__(self, gap: float = _SLOWEST_GAP) -> None:
        super().__init__()
        self._gap = gap

    @property
    def method(self) -> str:
        return METHOD

    @property
    def look_gap(self) -> float:
        return self._gap

    def start(self, media: Media, clip: Clip, tick: Tick) -> Extraction:
        return _CutsExtraction(media, clip, tick)


class _CutsExtraction(Extraction):
    def __init__(self, media: Media, clip: Clip, tick: Tick) -> None:
        self._media = media
        self._clip = clip
        self._tick = tick
        self._thumbnails: dict[float, Pixels] = {}

    def see(self, picture: Picture) -> None:
        if picture.until > picture.time:  # a photo does not last
            self._thumbnails[picture.time] = thumbnail_of(picture)

    def finish(self) -> Callable[[], Track]:
        data = pack_cuts((transition.start, transition.end) for transition in self._transitions())
        return lambda: Track(KIND, METHOD, data)

    def _transitions(self) -> list[Transition]:
        if not self._thumbnails:
            return []
        if isinstance(self._media, Video):
            table = self._media.frames_looked_over()
        else:
            table = FrameTable.of_stills(self._media.frame_times(self._clip.start, self._clip.end))
        if len(table) < 2:
            return []
        looks = {table.row_at(time): thumbnail for time, thumbnail in self._thumbnails.items()}
        suspects = find_suspects(table, np.array(sorted(looks)), estimate(table, looks))
        return Inspection(self._media, table, looks, self._tick).run(suspects)
