"""The thumbnails of a video's frames, decoded on request, and what a request would cost."""

from collections.abc import Iterable, Mapping

import numpy as np

from kinoseek.core.types import Pixels
from kinoseek.media.prediction import PredictionReader
from kinoseek.media.scanning import FrameReader, FrameTable
from kinoseek.media.video import Video
from kinoseek.pipeline.stage import Tick
from kinoseek.signals.cuts.filmstrip import Filmstrip, bar_share, thumbnail_of

# Costs are in milliseconds of one core on which an embedding takes about 80. Only their ratios matter.
_FRAME_COST = 0.1
_MEGAPIXEL_COST = 0.9
_KILOBYTE_COST = 0.04
_MAX_KILOBYTES_A_MEGAPIXEL = 300  # a larger frame is hardly compressed, and so no slower
_THUMBNAIL_COST = 0.2
_THUMBNAIL_MEGAPIXEL_COST = 0.5
_B_FRAME_SHARE = 0.3  # of them are decoded on the way to a later frame
_KEPT_FRAMES = 2000


class FrameStore:
    """Has the looks from the start, and keeps the frames that it decoded last."""

    def __init__(self, video: Video, table: FrameTable, looks: Mapping[int, Pixels], tick: Tick) -> None:
        self.looks = dict(looks)
        self._look_rows = np.array(sorted(looks))  # the first ones
        self._bar_shares: dict[int, float] = {}  # by the gap between those
        self._table = table
        self._video = video
        self._reader = FrameReader(video, table)
        self._parser = video.predictions()
        self.can_parse = self._parser is not None
        self._tick = tick
        self._decoded: dict[int, Pixels] = {}
        width, height = video.displayed_size()
        megapixels = width * height / 1e6
        self._thumbnail_cost = _THUMBNAIL_COST + _THUMBNAIL_MEGAPIXEL_COST * megapixels
        kilobytes = np.minimum(table.sizes / 1000, _MAX_KILOBYTES_A_MEGAPIXEL * megapixels)
        self._decoding_costs = _FRAME_COST + _MEGAPIXEL_COST * megapixels + _KILOBYTE_COST * kilobytes
        self.mean_frame_cost = float(self._decoding_costs.mean())

    def glance(self, row: int) -> float | None:
        """See `PredictionReader`."""
        return self._turn_to_parsing(row).glance(float(self._table.times[row]), self._bar_share(row))

    def predicted_share(self, row: int) -> float | None:
        return self._turn_to_parsing(row).predicted_share(float(self._table.times[row]), self._bar_share(row))

    def cost(self, rows: range) -> float:
        """That of decoding these frames next, with those that they depend on."""
        start = next((row for row in rows if row not in self._decoded and row not in self.looks), None)
        if start is None:
            return 0.0
        passed = slice(self._reader.starting_row(start), start)
        passing = self._decoding_costs[passed] * np.where(self._table.is_anchor[passed], 1, _B_FRAME_SHARE)
        wanted = self._decoding_costs[start : rows.stop] + self._thumbnail_cost
        return float(passing.sum() + wanted.sum())

    def filmstrip(self, rows: Iterable[int]) -> Filmstrip | None:
        """None unless two of the frames can be decoded."""
        thumbnails = {}
        for row in rows:
            thumbnail = self._thumbnail(row)
            if thumbnail is not None:
                thumbnails[float(self._table.times[row])] = thumbnail
        return Filmstrip.of(thumbnails) if len(thumbnails) > 1 else None

    def look_at(self, row: int) -> None:
        """Add a frame to the looks, if it can be decoded."""
        thumbnail = self._thumbnail(row)
        if thumbnail is not None:
            self.looks[row] = thumbnail

    def _bar_share(self, row: int) -> float:
        """The bars that both looks round a frame have. Only those would outlast a cut between them."""
        gap = int(np.searchsorted(self._look_rows, row))
        if gap not in self._bar_shares:
            ends = self._look_rows[max(gap - 1, 0) : gap + 1].tolist()
            self._bar_shares[gap] = min(bar_share(self.looks[end]) for end in ends)
        return self._bar_shares[gap]

    def _turn_to_parsing(self, row: int) -> PredictionReader:
        """A video serves one request at a time, so the parser and the reader each end the other's."""
        self._tick(float(self._table.times[row]))
        if self._parser is None:
            self._reader = FrameReader(self._video, self._table)
            self._parser = self._video.predictions()
        assert self._parser is not None
        return self._parser

    def _thumbnail(self, row: int) -> Pixels | None:
        if row in self.looks:
            return self.looks[row]
        if row not in self._decoded:
            self._parser = None
            picture = self._reader.picture(row)
            if picture is None:
                return None
            self._tick(picture.time)
            self._decoded[row] = thumbnail_of(picture)
            if len(self._decoded) > _KEPT_FRAMES:
                del self._decoded[next(iter(self._decoded))]
        return self._decoded[row]
