"""One file of the vector index: some tracks' records, and their codes grouped by cluster."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kinoseek.core.types import Floats, Integers
from kinoseek.signals.picture.records import Records
from kinoseek.signals.segment_files import SegmentFile


class Arrays(NamedTuple):
    """A segment's content, in the order in which it is stored."""

    tracks: Integers  # in rising order
    bounds: Integers  # of each track's records
    projection: Floats
    centres: Floats
    typical: Floats  # each cluster's mean
    reach: Floats  # the deviation of a query's similarity within each cluster
    starts: Integers  # of each cluster's codes
    order: NDArray[np.int32]  # the record of each code
    codes: NDArray[np.void]
    records: Records  # last, so that `read` gives them

    def keeping(self, kept_tracks: NDArray[np.bool_]) -> "Arrays":
        """Without some tracks. The clusters stay, so nothing is trained or coded again."""
        counts = np.diff(self.bounds)
        kept_records = np.repeat(kept_tracks, counts)
        kept_codes = kept_records[self.order]
        new_numbers = np.cumsum(kept_records, dtype=np.int32) - 1
        starts = np.append(0, np.cumsum(kept_codes))[self.starts]
        return self._replace(
            tracks=self.tracks[kept_tracks],
            bounds=np.append(0, np.cumsum(counts[kept_tracks])),
            centres=np.where(np.diff(starts)[:, None] > 0, self.centres, 0),  # it would be a likeness of what is gone
            starts=starts,
            order=new_numbers[self.order[kept_codes]],
            codes=self.codes[kept_codes],
            records=self.records[kept_records],
        )


class Segment(SegmentFile):
    def __init__(self, path: Path) -> None:
        super().__init__(path, len(Arrays._fields))
        self.arrays = Arrays._make(self.mapped_arrays)

    def __len__(self) -> int:
        return len(self.arrays.codes)
