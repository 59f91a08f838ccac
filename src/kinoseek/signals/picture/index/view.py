"""The vectors that one search may see, and the best of them for a query."""

import functools
import itertools
import os
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kinoseek.core.cores import usable_cores
from kinoseek.core.types import Floats, Integers
from kinoseek.models.encoder import Encoder
from kinoseek.signals.picture.index import codes
from kinoseek.signals.picture.index.segment import Segment
from kinoseek.signals.picture.ranking import QueryVectors, Ranker, passage_of
from kinoseek.signals.picture.records import Records

_MIN_SCANNED = 60_000  # codes
_SHARE_SCANNED = 0.09
_SCANNED_A_CANDIDATE = 50
_REACH = 3.0  # deviations above its centre that a cluster's best record is expected at
_CODES_AT_ONCE = 4096  # they then stay in the processor's cache
_MAX_THREADS = 4
_SAMPLED_TRACKS = 32
_SAMPLED_RECORDS = 32


class Candidates(NamedTuple):
    """Records with their exact scores, best first."""

    tracks: Integers
    numbers: Integers  # within the track
    scores: Floats


class TrackView(NamedTuple):
    """Where one track's records can be read."""

    source: Segment | Ranker
    first: int
    length: int

    def records(self, first: int, last: int) -> Records:
        if isinstance(self.source, Ranker):
            return self.source.records[self.first + first : self.first + last]
        data = self.source.read(self.first + first, self.first + last)
        return np.frombuffer(data, self.source.arrays.records.dtype)


class _Part:
    """What may be seen of one segment."""

    def __init__(self, segment: Segment, allowed_tracks: NDArray[np.bool_]) -> None:
        self.segment = segment
        self._arrays = arrays = segment.arrays
        self._rows: Integers | None = None  # of the codes that are allowed; None for all
        self._starts = arrays.starts
        if not allowed_tracks.all():
            allowed_records = np.repeat(allowed_tracks, np.diff(arrays.bounds))
            self._rows = np.flatnonzero(allowed_records[arrays.order])
            self._starts = np.searchsorted(self._rows, arrays.starts)
        self.sizes = np.diff(self._starts)

    def centre_scores(self, query: QueryVectors) -> Floats:
        return query.products(self._arrays.centres)[:, 0]

    def hopes(self, query: QueryVectors, centres: Floats) -> Floats:
        """The score that each cluster's best record is expected to have."""
        return centres - query.correction * self._arrays.typical + _REACH * self._arrays.reach

    def best_codes(
        self, query: QueryVectors, centres: Floats, clusters: Integers, count: int
    ) -> tuple[Integers, Floats]:
        """The records of these clusters whose codes score best, and those scores, which leave out pooling."""
        sizes = self.sizes[clusters]
        offsets = self._starts[clusters] - (sizes.cumsum() - sizes)
        rows = np.arange(sizes.sum()) + np.repeat(offsets, sizes)
        if self._rows is not None:
            rows = self._rows[rows]
        scores = np.repeat(centres[clusters], sizes)
        coded = codes.quantise(query.products(self._arrays.projection).T)
        for at in range(0, len(rows), _CODES_AT_ONCE):
            some = codes.taken(self._arrays.codes, rows[at : at + _CODES_AT_ONCE])
            scores[at : at + _CODES_AT_ONCE] += codes.products(some, coded) - query.correction * some["typical"]
        top = _largest(scores, count)
        return self._arrays.order[rows[top]].astype(np.int64), scores[top]


class View:
    """Some tracks of the index. Those that no segment holds yet are `loose`, and are ranked exactly."""

    def __init__(
        self,
        segments: Sequence[Segment],
        loose: Mapping[int, bytes],
        tracks: Integers,
        assets: Integers,
        encoder: Encoder,
    ) -> None:
        """`tracks` are in rising order, and `assets` are theirs."""
        self.encoder = encoder
        self._tracks = tracks
        self._assets = assets
        self._parts = []
        is_unclaimed = np.ones(len(tracks), bool)
        for segment in segments if len(tracks) else ():
            places = tracks.searchsorted(segment.arrays.tracks).clip(max=len(tracks) - 1)
            # While segments are being merged, two may hold the same track.
            own = (tracks[places] == segment.arrays.tracks) & is_unclaimed[places]
            if own.any():
                self._parts.append(_Part(segment, own))
                is_unclaimed[places[own]] = False
        self._loose = np.array([track for track in tracks[is_unclaimed].tolist() if track in loose], np.int64)
        self._ranker = Ranker([loose[track] for track in self._loose.tolist()], encoder)
        self._coded = sum(int(part.sizes.sum()) for part in self._parts)

    def __len__(self) -> int:
        return self._coded + len(self._ranker.records)

    @property
    def is_intact(self) -> bool:
        return all(part.segment.is_intact for part in self._parts)

    def sample(self) -> Records:
        """Some records from all over the view."""
        tracks = (self.of_track(track) for track in self._tracks[:_SAMPLED_TRACKS].tolist())  # their ids are random
        return np.concatenate([track.records(0, min(track.length, _SAMPLED_RECORDS)) for track in tracks if track])

    def asset_of(self, track: int) -> int:
        return int(self._assets[self._tracks.searchsorted(track)])

    def of_asset(self, asset: int) -> TrackView | None:
        """None if it has no picture in view."""
        return self.of_track(self.track_of(asset))

    def track_of(self, asset: int) -> int:
        """-1 if it has no picture in view."""
        assets, tracks = self._by_asset
        place = _place_in(assets, asset)
        return -1 if place is None else int(tracks[place])

    def of_track(self, track: int) -> TrackView | None:
        holders: list[tuple[Segment | Ranker, Integers, Integers]] = [(self._ranker, self._loose, self._ranker.bounds)]
        holders += [(part.segment, part.segment.arrays.tracks, part.segment.arrays.bounds) for part in self._parts]
        for source, tracks, bounds in holders:
            place = _place_in(tracks, track)
            if place is not None:
                return TrackView(source, int(bounds[place]), int(bounds[place + 1] - bounds[place]))
        return None

    def best(self, query: QueryVectors, count: int) -> Candidates:
        """The `count` best records. A few of them may be missed, more likely the later ones."""
        loose_scores = next(self._ranker.record_scores(query))[:, 0]
        top = _largest(loose_scores, count)
        places = np.searchsorted(self._ranker.bounds, top, "right") - 1
        found = [Candidates(self._loose[places], top - self._ranker.bounds[places], loose_scores[top])]
        if self._parts:
            found.append(self._rescored(query, count))
        tracks, numbers, scores = (np.concatenate(column) for column in zip(*found, strict=True))
        order = np.lexsort((numbers, tracks, -scores))[:count]
        return Candidates(tracks[order], numbers[order], scores[order])

    @cached_property
    def _by_asset(self) -> tuple[Integers, Integers]:
        order = np.argsort(self._assets)
        return self._assets[order], self._tracks[order]

    def _rescored(self, query: QueryVectors, count: int) -> Candidates:
        """The exact scores of the passages that hold the best codes."""
        passages: list[bytes] = []
        tracks = []
        firsts = []
        for part, numbers in zip(self._parts, self._best_coded(query, count), strict=True):
            arrays = part.segment.arrays
            places = np.searchsorted(arrays.bounds, numbers, "right") - 1
            starts = arrays.bounds[places]
            first, last = passage_of(numbers - starts, arrays.bounds[places + 1] - starts)
            _, once = np.unique(starts + first, return_index=True)
            passages += map(part.segment.read, (starts + first)[once].tolist(), (starts + last)[once].tolist())
            tracks.append(arrays.tracks[places[once]])
            firsts.append(first[once])
        ranker = Ranker(passages, self.encoder)
        lengths = np.diff(ranker.bounds)
        scores = next(ranker.record_scores(query))[:, 0]
        numbers = np.arange(len(scores)) + np.repeat(np.concatenate(firsts) - ranker.bounds[:-1], lengths)
        return Candidates(np.repeat(np.concatenate(tracks), lengths), numbers, scores)

    def _best_coded(self, query: QueryVectors, count: int) -> list[Integers]:
        """For each part, its share of the records whose codes score best, among the likeliest clusters."""
        centres = list(_threads().map(_Part.centre_scores, self._parts, itertools.repeat(query)))
        hopes = [part.hopes(query, own) for part, own in zip(self._parts, centres, strict=True)]
        all_hopes = np.concatenate(hopes)
        likeliest = np.argsort(-all_hopes)
        reached = np.concatenate([part.sizes for part in self._parts])[likeliest].cumsum()
        wanted = max(_MIN_SCANNED, _SHARE_SCANNED * self._coded, _SCANNED_A_CANDIDATE * count)
        min_hope = all_hopes[likeliest[np.searchsorted(reached, min(wanted, self._coded))]]

        def scan(part: _Part, own_centres: Floats, own_hopes: Floats) -> tuple[Integers, Floats]:
            return part.best_codes(query, own_centres, np.flatnonzero(own_hopes >= min_hope), count)

        kept = list(_threads().map(scan, self._parts, centres, hopes))
        all_scores = np.concatenate([scores for _, scores in kept])
        min_score = all_scores[_largest(all_scores, count)].min()
        return [numbers[scores >= min_score] for numbers, scores in kept]


def _place_in(rising: Integers, value: int) -> int | None:
    place = int(rising.searchsorted(value))
    return place if place < len(rising) and rising[place] == value else None


def _threads() -> ThreadPoolExecutor:
    return _threads_of(os.getpid())  # a forked process has none of its parent's


@functools.cache
def _threads_of(process: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(min(usable_cores(), _MAX_THREADS))


def _largest(scores: Floats, count: int) -> Integers:
    return np.argpartition(scores, -count)[-count:] if count < len(scores) else np.arange(len(scores))
