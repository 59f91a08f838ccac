"""Which files a search may return."""

import datetime
from dataclasses import dataclass
from pathlib import Path
from typing import get_args

import numpy as np

from kinoseek.core.errors import UsageError
from kinoseek.core.types import Integers, Kind
from kinoseek.library.catalogue import AT_OR_UNDER, bounds_of
from kinoseek.pipeline.store import Store

_MODIFIED = "CAST(substr(version, instr(version, ':') + 1) AS INTEGER) / 1000000000"
_DAY = f"coalesce(day, date({_MODIFIED}, 'unixepoch', 'localtime'))"


@dataclass(frozen=True)
class Filter:
    """A file's date is when it says it was shot, else its last change; both ends count. Lengths are in seconds."""

    kind: Kind | None = None
    since: datetime.date | None = None
    until: datetime.date | None = None
    min_length: float | None = None
    max_length: float | None = None

    def __post_init__(self) -> None:
        if self.kind not in (None, *get_args(Kind)):
            raise UsageError(f"The kind is `video` or `photo`, not {self.kind!r}.")


@dataclass(frozen=True)
class Scope:
    places: tuple[tuple[Path, ...], ...] = ()  # a file must lie under some path of every group
    filter: Filter = Filter()

    def __str__(self) -> str:
        return " and ".join(" or ".join(map(str, group)) for group in self.places) or "the library"

    def files(self, store: Store) -> tuple[Integers, Integers] | None:
        """The searchable files' ids, in rising order, and their contents. None stands for all."""
        if self == Scope():
            return None
        rules = {
            "kind = ?": self.filter.kind,
            f"{_DAY} >= ?": self.filter.since and self.filter.since.isoformat()[:10],
            f"{_DAY} <= ?": self.filter.until and self.filter.until.isoformat()[:10],
            "duration >= ?": self.filter.min_length,
            "duration <= ?": self.filter.max_length,
        }
        rules = {rule: value for rule, value in rules.items() if value is not None}
        pair, rest = "id || ',' || content", " AND ".join(["FROM files WHERE key NOT NULL", *rules])
        groups = [
            np.concatenate(
                [
                    store.numbers(pair, f"{rest} AND {AT_OR_UNDER}", (*rules.values(), *bounds))
                    for path in group
                    for bounds in bounds_of(path)
                ]
            )
            for group in self.places
        ] or [store.numbers(pair, rest, [*rules.values()])]
        pairs = groups[0].reshape(-1, 2)
        for group in groups[1:]:
            pairs = pairs[np.isin(pairs[:, 0], group[::2])]
        return np.sort(pairs[:, 0]), pairs[:, 1]
