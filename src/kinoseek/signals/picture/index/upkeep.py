"""Keep the search index in step with the catalogue."""

import contextlib
import logging
import threading
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from kinoseek.core.types import Integers
from kinoseek.models.encoder import Encoder
from kinoseek.pipeline.store import Store
from kinoseek.signals.picture.index import segment as segments
from kinoseek.signals.picture.index.segment import Segment
from kinoseek.signals.picture.index.view import View
from kinoseek.signals.picture.ranking import Ranker
from kinoseek.signals.picture.records import record_type

log = logging.getLogger(__name__)

FOLDER = "index"
MOST_LOOSE = 8192  # records: about five hours, ranked exactly in a few milliseconds
_MOST_A_SEGMENT = 262_144  # bounds the time and memory of any one build
_LEAST_LIVE = 0.7  # share of a segment that must still be in the library


class SearchIndex:
    """New contents stay loose until there are enough for a segment, which takes in those no larger than it.

    So adding a file costs next to nothing, and each vector is coded only a few times in its life.
    """

    def __init__(self, store: Store, encoder: Encoder) -> None:
        self._store, self._encoder = store, encoder
        self._folder = store.folder / FOLDER / f"1-{encoder.bank_id:08x}"  # an `adapt` model has its own
        self._record_bytes = record_type(encoder.spec.dim).itemsize
        self._segments: list[Segment] = []
        self._loose: dict[int, bytes] = {}
        self._contents = np.empty(0, np.int64)
        self._generation: object = None
        self._lock = threading.RLock()

    def refresh(self) -> object:
        """Catch up with the catalogue. What it returns changes whenever views must be made anew."""
        with self._lock:
            generation = self._store.generation
            if generation != self._generation or not all(segment.is_intact for segment in self._segments):
                self._contents = _distinct(self._store.numbers("content", "FROM files"))
                if not self._load(MOST_LOOSE):
                    self._extend()
                self._generation, self._state = generation, object()
            return self._state

    def view(self, allowed: Integers | None) -> View:
        with self._lock:
            allowed = self._contents if allowed is None else _distinct(allowed)
            return View(self._segments, self._loose, allowed, self._encoder)

    def _load(self, most_loose: float) -> bool:
        """Open the segments, and read what they lack unless that is too much."""
        known = {segment.path: segment for segment in self._segments if segment.is_intact}
        opened = [known.get(path) or _opened(path) for path in self._folder.glob("*" + segments.SUFFIX)]
        self._segments = sorted(filter(None, opened), key=len, reverse=True)
        loose, size = {}, 0
        for content, data in self._read(self._uncovered(self._segments)):
            loose[content], size = data, size + len(data) // self._record_bytes
            if size >= most_loose:
                return False
        self._loose = loose
        return True

    def _extend(self) -> None:
        from filelock import FileLock

        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            with FileLock(self._folder.parent / "lock"):
                if not self._load(MOST_LOOSE):  # another process may have been first
                    self._pack()
        except OSError as error:
            log.warning("The search index cannot be written (%s), so every vector is scanned.", error.strerror)
        self._load(np.inf)

    def _pack(self) -> None:
        kept: list[Segment] = []
        for segment in self._segments:
            if np.isin(segment.contents, self._uncovered(kept)) @ np.diff(segment.bounds) < _LEAST_LIVE * len(segment):
                segments.delete(segment.path)
            else:
                kept.append(segment)
        by_path = self._store.numbers("content", "FROM files ORDER BY path")  # neighbours cluster well
        batch, size = {}, 0
        for content, data in self._read(by_path[np.isin(by_path, self._uncovered(kept))]):
            batch[content], size = data, size + len(data) // self._record_bytes
            if size >= _MOST_A_SEGMENT:
                log.info("Building the search index: %d more vectors.", size)
                self._write(batch)
                size = 0
        absorbed = []
        while size and kept and len(kept[-1]) <= min(2 * size, _MOST_A_SEGMENT - size):
            absorbed.append(segment := kept.pop())
            batch.update(self._read(segment.contents))
            size += len(segment)
        if batch:
            self._write(batch)
        for segment in absorbed:
            segments.delete(segment.path)

    def _write(self, batch: dict[int, bytes]) -> None:
        """Empties `batch`, to free its memory."""
        contents = sorted(batch)
        ranker = Ranker([batch.pop(content) for content in contents], self._encoder)
        segments.write(self._folder, contents, ranker, self._encoder.bank)

    def _uncovered(self, covering: list[Segment]) -> Integers:
        covered = np.concatenate([self._contents[:0], *(segment.contents for segment in covering)])
        return self._contents[~np.isin(self._contents, _distinct(covered), assume_unique=True)]

    def _read(self, contents: Integers) -> Iterator[tuple[int, bytes]]:
        """Passes over what has left the library meanwhile."""
        reading = "SELECT data FROM files JOIN results USING (fingerprint, key) WHERE content = ? LIMIT 1"
        for content in dict.fromkeys(contents.tolist()):
            if content in self._loose:
                yield content, self._loose[content]
            elif rows := self._store.execute(reading, (content,)):
                yield content, rows[0][0]


def drop_forgotten(store: Store) -> None:
    """Delete each segment that holds anything which the library does not, so that no trace is left."""
    contents = store.numbers("content", "FROM files")
    for path in (store.folder / FOLDER).glob("*/*" + segments.SUFFIX):
        if (segment := _opened(path)) and not np.isin(segment.contents, contents).all():
            segments.delete(path)


def _distinct(numbers: Integers) -> Integers:
    """As `np.unique`, which hashes first and takes ten times as long."""
    numbers = np.sort(numbers)
    return numbers[np.diff(numbers, prepend=-1) != 0]


def _opened(path: Path) -> Segment | None:
    try:
        return Segment(path)
    except FileNotFoundError:  # another process took it into a larger one
        return None
    except (ValueError, OSError):
        log.warning("A part of the search index is damaged, and is rebuilt from the catalogue.")
        with contextlib.suppress(OSError):
            segments.delete(path)
        return None
