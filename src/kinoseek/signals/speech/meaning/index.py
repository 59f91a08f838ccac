"""The files that hold a library's passages for search. All of them can be made again from the catalogue.

Only a writer of the library makes them. A search reads from the catalogue whatever they lack.
"""

import logging
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from kinoseek.core import atomic
from kinoseek.core.types import Integers
from kinoseek.library.catalogue import INDEX_FOLDER, Catalogue
from kinoseek.signals.segment_files import SegmentFile, paths_in, retire, save
from kinoseek.signals.speech.meaning.block import PassageBlock
from kinoseek.signals.speech.meaning.passages import StoredPassages, unpack_passages
from kinoseek.signals.speech.tracks import PASSAGES

log = logging.getLogger(__name__)

_FOLDER = "passages-1"
_MAX_ROWS = 200_000  # about 100 MB, which bounds the work of forgetting one file
_MIN_LIVE = 0.7  # share of a segment that must still be in the library


class PassageSegment(SegmentFile):
    """A block of passages, mapped from its file."""

    def __init__(self, path: Path) -> None:
        super().__init__(path, len(PassageBlock._fields))
        self.block = PassageBlock._make(self.mapped_arrays)

    def __len__(self) -> int:
        return len(self.block.records)


def open_segments(catalogue: Catalogue) -> list[PassageSegment]:
    segments = []
    for path in paths_in(catalogue.folder / INDEX_FOLDER / _FOLDER):
        try:
            segments.append(PassageSegment(path))
        except FileNotFoundError:  # another process took it into a larger one
            continue
        except (ValueError, OSError):
            log.warning("A part of the index of lines is damaged. The next `kinoseek index` rebuilds it.")
            retire(path)
    return segments


def blocks_of(catalogue: Catalogue, tracks: Integers) -> Iterator[PassageBlock]:
    """These tracks, read from the catalogue, less any that have left it meanwhile."""
    stored: dict[int, StoredPassages] = {}
    rows = 0
    for track in tracks.tolist():
        data = catalogue.tracks.data(track)
        if data:
            stored[track] = unpack_passages(data)
            rows += len(stored[track].records)
        if rows >= _MAX_ROWS:
            yield PassageBlock.of(stored)
            stored = {}
            rows = 0
    if stored:
        yield PassageBlock.of(stored)


def update_index(catalogue: Catalogue, *, erases: bool = False) -> None:
    """Take in new tracks. With `erases`, leave no trace of those that are gone. The caller holds the writer's lock."""
    folder = catalogue.folder / INDEX_FOLDER / _FOLDER
    outdated, uncovered = _plan(catalogue, 1.0 if erases else _MIN_LIVE)
    for path in outdated:  # first, as forgetting is how a full disk gets room
        retire(path)
    try:
        atomic.delete_drafts(folder)
        for block in blocks_of(catalogue, uncovered):
            folder.mkdir(parents=True, exist_ok=True)
            save(folder, block)
    except OSError as error:
        log.warning("The index of lines cannot be written (%s), so searches start more slowly.", error.strerror)


def _plan(catalogue: Catalogue, min_live: float) -> tuple[list[Path], Integers]:
    """The segments to delete, and the tracks to write. No segment is open afterwards, as Windows needs."""
    uncovered, _ = catalogue.tracks.ids(PASSAGES)
    outdated = []
    kept = []
    for segment in sorted(open_segments(catalogue), key=len, reverse=True):
        is_live = np.isin(segment.block.tracks, uncovered)
        if np.average(is_live, weights=1 + np.diff(segment.block.bounds)) < min_live:
            outdated.append(segment.path)
        else:
            kept.append(segment)
            uncovered = np.setdiff1d(uncovered, segment.block.tracks)
    # A new segment takes in those that have not many more tracks, so each track is written only a few times.
    while kept and len(kept[-1].block.tracks) <= 2 * len(uncovered) and len(kept[-1]) < _MAX_ROWS / 2:
        absorbed = kept.pop()
        outdated.append(absorbed.path)
        uncovered = np.union1d(uncovered, absorbed.block.tracks)
    return outdated, uncovered
