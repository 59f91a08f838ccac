"""Find a video's cuts while it is indexed, with as little decoding as will do.

The looks and the sizes of the packets come free with the shared decode. From them `estimate.py` gives each frame a
probability. In H.264, `parsing.py` settles most of the doubts from single packets. `suspects.py` gathers the places
that are left, `inspection.py` decodes those that `budget.py` finds worth it, and `verdict.py` judges their frames.
"""

from collections.abc import Callable, Sequence

from kinoseek.core.types import Clip, Pixels
from kinoseek.media.opening import Media
from kinoseek.media.pictures import Picture
from kinoseek.media.video import Video
from kinoseek.pipeline.extractor import Extraction, Track
from kinoseek.pipeline.stage import Part, Tick
from kinoseek.signals.cuts.filmstrip import thumbnail_of
from kinoseek.signals.cuts.frames import FrameStore
from kinoseek.signals.cuts.inspection import Inspection, without_repeats
from kinoseek.signals.cuts.track import KIND, METHOD, pack_cuts, read_cuts
from kinoseek.signals.cuts.transitions import Transition
from kinoseek.signals.looking import LookExtractor


class CutsExtractor(LookExtractor):
    kind = KIND
    method = METHOD
    margin = 3.0

    def start(self, media: Media, clip: Clip, tick: Tick) -> Extraction:
        return _CutsExtraction(media, tick)

    def join(self, parts: Sequence[Part], data: Sequence[bytes]) -> bytes:
        """One part hands over to the next in the middle of what both saw, so each judges with frames on both sides."""
        found: set[Transition] = set()
        for part, packed in zip(parts, data, strict=True):
            first = part.start + self.margin / 2 if part.start else 0.0
            transitions = (Transition(start, end) for start, end in read_cuts(packed).tolist())
            found.update(own for own in transitions if first <= own.middle < part.end + self.margin / 2)
        return pack_cuts((transition.start, transition.end) for transition in without_repeats(found))


class _CutsExtraction(Extraction):
    def __init__(self, media: Media, tick: Tick) -> None:
        self._media = media
        self._tick = tick
        self._thumbnails: dict[float, Pixels] = {}

    def see(self, picture: Picture) -> None:
        if isinstance(self._media, Video):
            self._thumbnails[picture.time] = thumbnail_of(picture)

    def finish(self) -> Callable[[], Track]:
        data = pack_cuts((transition.start, transition.end) for transition in self._transitions())
        return lambda: Track(KIND, METHOD, data)

    def _transitions(self) -> list[Transition]:
        if not isinstance(self._media, Video) or not self._thumbnails:
            return []
        table = self._media.frames_looked_over()
        if len(table) < 2:
            return []
        looks = {table.row_at(time): thumbnail for time, thumbnail in self._thumbnails.items()}
        return Inspection(table, FrameStore(self._media, table, looks, self._tick)).run()
