"""Follow the lines on screen through a video, reading each only when it is new."""

from collections import deque
from collections.abc import Callable
from concurrent.futures import Executor, Future
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from kinoseek.core.types import Pixels
from kinoseek.models.ocr import LINE_HEIGHT, OcrModel, Reading
from kinoseek.signals.text.boxes import Box, Mask, in_reading_order
from kinoseek.signals.text.changes import Appearance, PictureChanges
from kinoseek.signals.text.detection import Frame, find_lines
from kinoseek.signals.text.looks import LOOK_GAP

_MIN_SCORE = 0.6
_MIN_WIDTH_RATIO = 1.15  # to its height; a narrower box holds one letter at most
_MIN_SURE_SCORE = 0.85
_MIN_FLIPPED_BOX_SCORE = 0.8
_MIN_FLIPPED_WIDTH_RATIO = 2  # a letter or two may read as well either way up
_MIN_KNOWN_SHARE = 0.8  # a box that lies this much within a known line's is that line
_KNOWN_SLACK = 0.2  # of its height
_MIN_REPLACED_SHARE = 0.7
_MAX_LOOKS_AHEAD = 4  # each holds a whole picture
_MAX_WAITING_LINES = 256


class ShownLine(NamedTuple):
    """Words, and the seconds between which they are on screen."""

    start: float
    end: float
    text: str


@dataclass(slots=True)
class _Stay:
    """A line that stayed in one place. Its reading may still be under way."""

    reading: Future[Reading]
    start: float
    end: float


@dataclass(frozen=True, slots=True)
class _OnScreen:
    """A line that the latest look showed."""

    box: Box
    appearance: Appearance
    stay: _Stay


@dataclass(frozen=True, slots=True)
class _Look:
    """A picture that has changed, while its lines are being found."""

    time: float
    previous_end: float  # of the lines that this look no longer shows
    frame: Frame
    changed: Mask
    boxes: Future[list[Box]]


class ScreenReader:
    """Takes one video's pictures in order. The model works in `pool`, so that one video keeps several cores busy."""

    def __init__(self, model: OcrModel, pool: Executor, *, is_photo: bool) -> None:
        self._is_photo = is_photo
        self._looks_ahead = min(model.streams, _MAX_LOOKS_AHEAD)
        self._model = model
        self._pool = pool
        self._changes = PictureChanges()
        self._last_time = 0.0
        self._looks: deque[_Look] = deque()
        self._on_screen: list[_OnScreen] = []
        self._stays: list[_Stay] = []

    def add(self, image: Pixels, time: float) -> None:
        """Take the next picture. The one before it stood until at most `LOOK_GAP` ago."""
        # A line that has gone left at some time since then, so the middle is the best guess.
        previous_end = max((self._last_time + time) / 2, time - LOOK_GAP / 2)
        self._last_time = time
        frame = Frame(image, is_photo=self._is_photo)
        changed = self._changes.since_last(frame.coarse)
        if not changed.any():
            return
        boxes = self._pool.submit(find_lines, self._model, frame, changed)
        self._looks.append(_Look(time, previous_end, frame, changed, boxes))
        if len(self._looks) > self._looks_ahead:
            self._follow(self._looks.popleft())

    def finish(self, end: float) -> Callable[[], list[ShownLine]]:
        """Returns a function that waits for the lines, which come in order of their start and then of reading."""
        while self._looks:
            self._follow(self._looks.popleft())
        for line in self._on_screen:
            line.stay.end = end
        return lambda: _joined(self._stays)

    def _follow(self, look: _Look) -> None:
        image = look.frame.image
        boxes = look.boxes.result()
        staying = []
        for line in self._on_screen:
            line.stay.end = look.previous_end
            if line.appearance.is_in(image):
                staying.append(line)
            elif not line.box.scaled(look.frame.coarse_scale).touches(look.changed) and not _is_known(line.box, boxes):
                boxes.append(line.box)  # its change was too slight for the coarse picture to show
        known = [line.box for line in staying]
        boxes = [box for box in boxes if not _is_known(box, known)]
        # A line that has grown, as a rolling caption does, is replaced by the whole of it.
        self._on_screen = [
            line for line in staying if all(line.box.share_within(box) < _MIN_REPLACED_SHARE for box in boxes)
        ]
        for box in in_reading_order(boxes):
            appearance = Appearance(box, image)
            if appearance.is_blank or box.width < _MIN_WIDTH_RATIO * box.height:
                continue
            if len(self._stays) >= _MAX_WAITING_LINES:
                self._stays[-_MAX_WAITING_LINES].reading.result()
            reading = self._pool.submit(self._read, box, box.crop(image, LINE_HEIGHT))
            stay = _Stay(reading, look.time, look.time)
            self._stays.append(stay)
            self._on_screen.append(_OnScreen(box, appearance, stay))

    def _read(self, box: Box, line: Pixels) -> Reading:
        """What is plainly text but reads badly may be upside down, as a tail slate is, or run upwards."""
        reading = self._model.recognise(line)
        is_plainly_text = box.score >= _MIN_FLIPPED_BOX_SCORE and box.width > _MIN_FLIPPED_WIDTH_RATIO * box.height
        if is_plainly_text and reading.score < _MIN_SURE_SCORE:
            flipped = self._model.recognise(np.rot90(line, 2))
            if flipped.score >= _MIN_SURE_SCORE:
                return flipped
        return reading


def _is_known(box: Box, known: list[Box]) -> bool:
    return any(box.share_within(other.grown(_KNOWN_SLACK, _KNOWN_SLACK)) >= _MIN_KNOWN_SHARE for other in known)


def _joined(stays: list[_Stay]) -> list[ShownLine]:
    """The legible lines. One that moved or was read again is one span, for as long as it reads the same."""
    lines: list[ShownLine] = []
    latest: dict[str, int] = {}  # the place in `lines` of each text
    for stay in stays:
        text, score = stay.reading.result()
        letters = "".join(filter(str.isalnum, text.casefold()))
        if score < _MIN_SCORE or len(letters) < 2:
            continue
        place = latest.get(letters)
        if place is not None and stay.start - lines[place].end <= LOOK_GAP:
            lines[place] = lines[place]._replace(end=max(lines[place].end, stay.end))
        else:
            latest[letters] = len(lines)
            lines.append(ShownLine(stay.start, stay.end, text))
    return lines
