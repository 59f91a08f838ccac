"""Counts and examples of a run's rows, gathered as they stream past."""

import collections
from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kinoseek.data.curate.rows import FAILURES, candidates, reason_kinds
from kinoseek.data.curate.settings import MIN_MOTION

_SAMPLED_ROWS = 10_000  # of each sample: from this many to twice as many


class EvenSample:
    """Every so manyth row. The step doubles whenever the sample grows too large."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._step = 1
        self._seen = 0
        self._tables: list[pa.Table] = []

    def add(self, table: pa.Table, positions: pa.Array) -> None:
        """Offer these rows of a table."""
        chosen = positions[-self._seen % self._step :: self._step]
        self._seen += len(positions)
        if len(chosen):
            self._tables.append(table.take(chosen))
        while sum(map(len, self._tables)) > 2 * self._size:
            self._tables = [self.table[::2]]
            self._step *= 2

    @property
    def table(self) -> pa.Table:
        return pa.concat_tables(self._tables) if self._tables else pa.table({})


class Tally:
    """What the report and the checks need to know of all rows."""

    def __init__(self) -> None:
        self.rows = 0
        self.clips = 0
        self.scored = 0
        self.seconds = 0.0
        self.stills = 0  # among the kept clips, as are the next two
        self.photos = 0
        self.repeats = 0
        self.splits: collections.Counter[str] = collections.Counter()
        self.origins: collections.Counter[str] = collections.Counter()
        self.dropped: collections.Counter[str] = collections.Counter()  # by kind of reason
        self.scored_files = 0
        self.failed_files = 0  # that gave no scored clip
        self.sample = EvenSample(_SAMPLED_ROWS)
        self.kept_sample = EvenSample(_SAMPLED_ROWS)
        self.dropped_samples: dict[str, EvenSample] = collections.defaultdict(lambda: EvenSample(100))

    def add(self, table: pa.Table) -> None:
        kinds = reason_kinds(table)
        is_kept = pc.is_null(kinds)
        kept = table.select(["start", "end", "motion", "duplicate_of", "split", "caption_origin"]).filter(is_kept)
        self.rows += len(table)
        self.clips += len(kept)
        self.seconds += pc.sum(pc.subtract(kept["end"], kept["start"]), min_count=0).as_py()
        self.stills += pc.sum(pc.less(kept["motion"], MIN_MOTION), min_count=0).as_py()
        self.photos += kept["end"].null_count
        self.repeats += len(kept) - kept["duplicate_of"].null_count
        self.splits += _counts(kept["split"])
        self.origins += _counts(kept["caption_origin"])
        dropped = _counts(kinds)
        self.dropped += dropped
        scored_paths = table["path"].filter(pc.is_valid(table["similarity"]))
        failed_paths = pc.unique(table["path"].filter(pc.is_in(kinds, pa.array(FAILURES))))
        self.scored += len(scored_paths)
        self.scored_files += pc.count_distinct(scored_paths).as_py()
        self.failed_files += pc.index_in(failed_paths, pc.unique(scored_paths)).null_count
        self.sample.add(table, pa.array(np.arange(len(table))))
        self.kept_sample.add(table, pc.indices_nonzero(is_kept))
        for kind in dropped:
            self.dropped_samples[kind].add(table, pc.indices_nonzero(pc.equal(kinds, kind)))

    @property
    def failed(self) -> int:
        return sum(self.dropped[kind] for kind in FAILURES)

    @property
    def is_mostly_failed(self) -> bool:
        """Whether failures outnumber what was scored, in clips or in files: one long video gives many clips."""
        if not self.scored:  # rules dropped the rest
            return self.failed > self.rows / 2
        return self.failed > self.scored or self.failed_files > self.scored_files

    def commonest_reason(self, kinds: Iterable[str]) -> str:
        """A sentence on why most of the rows of these kinds were dropped."""
        counts = {kind: self.dropped[kind] for kind in kinds}
        kind = max(counts, key=counts.__getitem__)
        rows = candidates(self.dropped_samples[kind].table)
        [(reason, _)] = collections.Counter(row.reason for row in rows).most_common(1)
        example = next(row for row in rows if row.reason == reason)
        share = f"Of {sum(counts.values())} rows, {counts[kind]} went for {kind}."
        return f"{share} For {example.clip}, the reason is {reason}"


def _counts(column: pa.Array | pa.ChunkedArray) -> collections.Counter[Any]:
    counts = pc.value_counts(column.drop_null()).to_pylist()
    return collections.Counter({count["values"]: count["counts"] for count in counts})
