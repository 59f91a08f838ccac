"""Find the numbered stills that are frames of one shot, with a look at few of them."""

import itertools
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from kinoseek.media.discover.companions import Clues
from kinoseek.media.discover.results import Companion, Found, Survey
from kinoseek.media.discover.walking import FolderListing
from kinoseek.media.endings import STILL_SUFFIXES
from kinoseek.media.identity import running_versions
from kinoseek.media.numbering import FrameName, pattern_name, split_number

MIN_FRAMES = 16
MIN_CAMERA_FRAMES = 100  # fewer photos from a camera are a burst; more are a time-lapse or a RAW film
_STRIDE = 8  # from a frame to one some way on
_FRAMES_ALL_SEEN = 100  # beyond so many frames that belong together, only some are looked at
_SAMPLING_STEP = 48
_MAX_SIZE_RATIO = 1.15  # neighbours whose files differ more are always looked at
_MOTION_SAMPLES = 5


class _NumberedStill(NamedTuple):
    name: FrameName
    path: str
    found: Found


def attach_frames(survey: Survey, folders: list[FolderListing], clues: Clues) -> None:
    """Make each sequence one piece of footage: its first frame, with the others as companions."""
    for folder in folders:
        for ending in folder.names.keys() & STILL_SUFFIXES:
            names = folder.names[ending]
            if len(names) < MIN_FRAMES or _are_known_photos(survey, folder, names, clues):
                continue
            for run in _numbered_runs(survey, folder, names):
                for frames in _Run(run, clues).sequences():
                    _merge(survey, folder, frames)


def _are_known_photos(survey: Survey, folder: FolderListing, names: list[str], clues: Clues) -> bool:
    """Only some are asked about, as asking may be dear, but enough that a new sequence has one among them."""
    for name in names[:: -(MIN_FRAMES // 2)]:
        path = folder.prefix + name
        found = survey.files.get(path)
        if found and not clues.is_footage(path, found.version):
            return False
    return True


def _numbered_runs(survey: Survey, folder: FolderListing, names: list[str]) -> Iterator[list[_NumberedStill]]:
    """Names that differ only in their number, in its order.

    A run never passes over a file that is not free to be a frame, as its pattern path would take that in.
    """
    families: defaultdict[tuple[str, str], list[FrameName]] = defaultdict(list)
    for numbered in filter(None, map(split_number, names + folder.ignored)):
        families[numbered.head, numbered.tail].append(numbered)
    for family in families.values():
        run: list[_NumberedStill] = []
        for _, group in itertools.groupby(sorted(family, key=lambda name: name.number), lambda name: name.number):
            name, *namesakes = group  # such as 1.png and 01.png
            path = folder.prefix + str(name)
            found = survey.files.get(path)
            if found and not found.companions and not namesakes:
                run.append(_NumberedStill(name, path, found))
            else:
                yield run
                run = []
        yield run


def _merge(survey: Survey, folder: FolderListing, frames: list[_NumberedStill]) -> None:
    first, *others = frames
    for frame in others:
        del survey.files[frame.path]
    *_, version = running_versions(frame.found.version for frame in frames)
    companions = tuple(Companion(frame.path, "frame", frame.found.version) for frame in others)
    source = folder.prefix + pattern_name(first.name, frames[-1].name)
    survey.files[first.path] = Found(version, first.found.inode, companions, source=source)


class _Run:
    """Numbered stills, some stretches of which may be sequences."""

    def __init__(self, frames: list[_NumberedStill], clues: Clues) -> None:
        self._frames = frames
        self._clues = clues
        self._answers: dict[int, bool] = {}

    def sequences(self) -> list[list[_NumberedStill]]:
        if len(self._frames) < MIN_FRAMES:
            return []
        known = self._known_sequences()
        return list(self._search()) if known is None else known

    def _known_sequences(self) -> list[list[_NumberedStill]] | None:
        """None unless the caller knows every frame, as a photo or as part of an unchanged sequence."""
        sequences = []
        start = 0
        while start < len(self._frames):
            if self._is_known_photo(start):
                start += 1
                continue
            count = self._known_length(start)
            if count is None:
                return None
            sequences.append(self._frames[start : start + count])
            start += count
        return sequences

    def _known_length(self, start: int) -> int | None:
        """The number of frames in the known sequence that starts here. Most take up the rest of their run."""
        frames = self._frames[start:]
        versions = list(running_versions(frame.found.version for frame in frames))
        counts = [len(frames), *range(MIN_FRAMES, len(frames))]
        return next((count for count in counts if self._clues.is_footage(frames[0].path, versions[count - 1])), None)

    def _search(self) -> Iterator[list[_NumberedStill]]:
        """Probe often enough to hit any sequence, and follow each hit in both directions."""
        free_from = 0
        probe = 0
        while probe < len(self._frames) - 1:
            if self._is_known_photo(probe) and self._is_known_photo(probe + 1):
                probe += 1
                continue
            is_from_camera = self._clues.inspector.ask("is_camera_photo", self._frames[probe].path)
            min_frames = MIN_CAMERA_FRAMES if is_from_camera else MIN_FRAMES
            if len(self._frames) - free_from < min_frames or not self._continues(probe):
                probe += min_frames // 2
                continue
            first = self._follow(probe, -1, free_from)
            last = self._follow(probe + 1, +1, len(self._frames) - 1)
            frames = self._frames[first : last + 1]
            if len(frames) >= min_frames and self._moves_as_a_shot(frames):
                yield frames
            free_from = last + 1
            probe = last + 1

    def _follow(self, start: int, direction: int, limit: int) -> int:
        """The furthest frame towards `limit` that still belongs with the one at `start`."""
        reached = start
        while reached != limit:
            pair = min(reached, reached + direction)
            distance = abs(reached - start)
            is_due = distance < _FRAMES_ALL_SEEN or distance % _SAMPLING_STEP == 0
            if (is_due or reached + direction == limit or self._size_jumps(pair)) and not self._continues(pair):
                break
            reached += direction
        while reached != start and not self._continues(min(reached, reached - direction)):
            reached -= direction
        return reached

    def _is_known_photo(self, index: int) -> bool:
        frame = self._frames[index]
        return self._clues.is_footage(frame.path, frame.found.version)

    def _size_jumps(self, index: int) -> bool:
        smaller, larger = sorted(frame.found.size for frame in self._frames[index : index + 2])
        return larger > _MAX_SIZE_RATIO * smaller

    def _continues(self, index: int) -> bool:
        """Whether the frame after this one carries on from it."""
        if index not in self._answers:
            paths = (frame.path for frame in self._frames[index : index + 2])
            self._answers[index] = self._clues.inspector.ask("continues", *paths)
        return self._answers[index]

    def _moves_as_a_shot(self, frames: list[_NumberedStill]) -> bool:
        last_start = len(frames) - 1 - _STRIDE
        starts = (sample * last_start // (_MOTION_SAMPLES - 1) for sample in range(_MOTION_SAMPLES))
        paths = (frames[start + step].path for start in starts for step in (0, 1, _STRIDE))
        return self._clues.inspector.ask("moves_as_a_shot", *paths)
