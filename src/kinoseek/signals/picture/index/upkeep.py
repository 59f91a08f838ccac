"""Keep the vector index in step with the catalogue."""

import logging
import math
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager
from pathlib import Path

import numpy as np

from kinoseek.core import atomic
from kinoseek.core.types import Integers
from kinoseek.library.catalogue import INDEX_FOLDER, Catalogue
from kinoseek.models.encoder import Encoder
from kinoseek.signals import segment_files
from kinoseek.signals.picture.index.clustering import clustered
from kinoseek.signals.picture.index.segment import Segment
from kinoseek.signals.picture.index.view import View
from kinoseek.signals.picture.ranking import Ranker
from kinoseek.signals.picture.records import KIND, record_type
from kinoseek.signals.retrieval import Scope

log = logging.getLogger(__name__)

MAX_LOOSE = 8192  # records: about five hours, ranked exactly in a few milliseconds
_MAX_SEGMENT = 262_144  # records; bounds the time and memory of any one build
_MIN_LIVE = 0.7  # share of a segment that must still be in the library
_FOLDER_PREFIX = "1-"  # the format of the segments


class VectorIndex:
    """The picture tracks of a library, arranged for search.

    New tracks stay loose until there are enough for a segment, which takes in those no larger than it. So adding
    a file costs next to nothing, and each vector is coded only a few times in its life.
    """

    def __init__(self, catalogue: Catalogue, encoder: Encoder) -> None:
        self._catalogue = catalogue
        self._encoder = encoder
        # An `adapt` model has a caption bank, and so an index, of its own.
        self._folder = catalogue.folder / INDEX_FOLDER / f"{_FOLDER_PREFIX}{encoder.bank_id:08x}"
        self._record_bytes = record_type(encoder.spec.dim).itemsize
        self._segments: list[Segment] = []  # the largest first
        self._loose: dict[int, bytes] = {}
        self._tracks = np.empty(0, np.int64)  # in rising order
        self._assets = np.empty(0, np.int64)  # of each track
        self._generation: object = None
        self._lock = threading.RLock()

    def refresh(self) -> None:
        with self._lock:
            generation = self._catalogue.database.generation
            if generation == self._generation and all(segment.is_intact for segment in self._segments):
                return
            tracks, assets = self._catalogue.tracks.ids(KIND)
            order = np.argsort(tracks)
            self._tracks = tracks[order]
            self._assets = assets[order]
            if not self._load(MAX_LOOSE):
                self._extend()
            self._generation = generation

    def view(self, scope: Scope) -> View:
        with self._lock:
            self.refresh()
            allowed = scope.allows(self._assets)
            return View(self._segments, self._loose, self._tracks[allowed], self._assets[allowed], self._encoder)

    def _load(self, max_loose: float) -> bool:
        """Open the segments, and read the tracks that they lack. False if those are too many."""
        known = {segment.path: segment for segment in self._segments if segment.is_intact}
        self._segments = []  # lets go of the others, so that they can be deleted
        opened = [known.get(path) or _opened(path) for path in segment_files.paths_in(self._folder)]
        self._segments = sorted(filter(None, opened), key=len, reverse=True)
        loose = {}
        size = 0
        for track, data in self._read(self._uncovered(self._segments)):
            loose[track] = data
            size += len(data) // self._record_bytes
            if size >= max_loose:
                return False
        self._loose = loose
        return True

    def _extend(self) -> None:
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            with _building_lock(self._folder.parent):
                atomic.delete_drafts(self._folder)
                if not self._load(MAX_LOOSE):  # another process may have been first
                    self._pack()
        except OSError as error:
            log.warning("The search index cannot be written (%s), so every vector is scanned.", error.strerror)
        self._load(math.inf)

    def _pack(self) -> None:
        kept: list[Segment] = []
        for segment in self._segments:
            is_live = np.isin(segment.arrays.tracks, self._uncovered(kept))
            if is_live @ np.diff(segment.arrays.bounds) < _MIN_LIVE * len(segment):
                segment_files.retire(segment.path)
            else:
                kept.append(segment)

        batch = {}
        size = 0
        for track, data in self._read(self._by_path(self._uncovered(kept))):
            batch[track] = data
            size += len(data) // self._record_bytes
            if size >= _MAX_SEGMENT:
                log.info("Building the search index: %d more vectors.", size)
                self._write(batch)
                size = 0

        absorbed = []
        while size and kept and len(kept[-1]) <= min(2 * size, _MAX_SEGMENT - size):
            absorbed.append(kept.pop())
            batch.update(self._read(absorbed[-1].arrays.tracks))
            size += len(absorbed[-1])
        if batch:
            self._write(batch)
        for segment in absorbed:
            segment_files.retire(segment.path)

    def _write(self, batch: dict[int, bytes]) -> None:
        """Empties `batch`, to free its memory."""
        tracks = sorted(batch)
        ranker = Ranker([batch.pop(track) for track in tracks], self._encoder)
        segment_files.save(self._folder, clustered(tracks, ranker, self._encoder.bank))

    def _uncovered(self, covering: list[Segment]) -> Integers:
        is_covered = np.zeros(len(self._tracks), bool)
        for segment in covering if len(self._tracks) else ():
            places = self._tracks.searchsorted(segment.arrays.tracks).clip(max=len(self._tracks) - 1)
            is_covered[places[self._tracks[places] == segment.arrays.tracks]] = True
        return self._tracks[~is_covered]

    def _by_path(self, tracks: Integers) -> Integers:
        """Neighbours on a drive cluster well."""
        places = {asset: place for place, asset in enumerate(self._catalogue.locations.asset_ids_by_path().tolist())}
        assets = self._assets[self._tracks.searchsorted(tracks)]
        return tracks[np.argsort([places.get(asset, 0) for asset in assets.tolist()], kind="stable")]

    def _read(self, tracks: Integers) -> Iterator[tuple[int, bytes]]:
        """Passes over what has left the library meanwhile."""
        for track in tracks.tolist():
            data = self._loose.get(track) or self._catalogue.tracks.data(track)
            if data:
                yield track, data


def erase_forgotten(catalogue: Catalogue) -> None:
    """Write each segment again without the tracks that have left the library, so that no trace is left."""
    tracks, _ = catalogue.tracks.ids(KIND)
    for folder in (catalogue.folder / INDEX_FOLDER).glob(f"{_FOLDER_PREFIX}*"):
        with _building_lock(folder.parent):
            for path in segment_files.paths_in(folder):
                if _rewritten(path, tracks):
                    segment_files.retire(path)


def _rewritten(path: Path, tracks: Integers) -> bool:
    """Whether the segment has had its day. It is closed again by then, as Windows needs."""
    segment = _opened(path)
    if segment is None:
        return False
    is_kept = np.isin(segment.arrays.tracks, tracks)
    if is_kept.all():
        return False
    try:
        if is_kept.any():
            segment_files.save(path.parent, segment.arrays.keeping(is_kept))
    except OSError as error:  # forgetting is how a full disk gets room
        log.warning("A part of the search index cannot be written (%s), and is rebuilt later.", error.strerror)
    return True


def _building_lock(folder: Path) -> AbstractContextManager[object]:
    from filelock import FileLock

    return FileLock(folder / "lock")


def _opened(path: Path) -> Segment | None:
    try:
        return Segment(path)
    except FileNotFoundError:  # another process took it into a larger one
        return None
    except (ValueError, OSError):
        log.warning("A part of the search index is damaged, and is rebuilt from the catalogue.")
        segment_files.retire(path)
        return None
