"""Find the lines in a picture in two passes: a coarse one over all of it, and a fine one where that saw hints."""

import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple, TypeVar

import cv2
import numpy as np
from numpy.typing import NDArray

from kinoseek.core.types import Floats, Pixels
from kinoseek.models.ocr import BLANK_TONE, OcrModel
from kinoseek.signals.text.boxes import Box, Mask, boxes_in

Value = TypeVar("Value", bound=np.generic)

_COARSE_PIXELS = 640 * 360
_FINE_PIXELS = 1280 * 720  # a smaller picture is enlarged to this
_MIN_COARSE_SCALE = 1 / 3  # any smaller, and small print leaves no hint
_MAX_COARSE_SCALE = 1.25
_MAX_FINE_SCALE = 2.5
_HINT_LOG_ODDS = (-5.8, -4.5, -3.0, -1.4)  # probabilities from 0.003 to 0.2
_MAX_FAINT_SHARE = 0.2  # of a picture, that is searched for any but the strongest hints
_SHARE_PER_LINE = 0.04  # more for each likely line, as on a page the faint hints are print too
_MIN_LIKELY_SCORE = 0.8
_MIN_CLEAR_SCORE = 0.93  # lines of small print that have run together score less
_MIN_CLEAR_HEIGHT = 12  # in coarse pixels, as are the next three
_MIN_HINT_AREA = 4
_HINT_MARGIN_X = 12
_HINT_MARGIN_Y = 6
_SHEET_WIDTH_STEP = 320  # sheets come in few sizes, as OpenVINO is slow to prepare for a new one
_SHEET_HEIGHT_STEP = 64
_MIN_SAME_SHARE = 0.5  # of a box within one from the other pass, for the two to be one line


class Window(NamedTuple):
    """An upright part of a picture, in pixels."""

    left: int
    top: int
    width: int
    height: int

    def of(self, image: NDArray[Value]) -> NDArray[Value]:
        return image[self.top : self.top + self.height, self.left : self.left + self.width]


class Frame:
    """A picture, and the small copy of it that the coarse pass sees."""

    def __init__(self, image: Pixels, *, is_photo: bool) -> None:
        """A photo is seen only once, so more is spent on it."""
        self.image = image
        pixels = image.shape[0] * image.shape[1]
        coarse_pixels = _FINE_PIXELS if is_photo else _COARSE_PIXELS
        self.coarse_scale = float(np.clip(math.sqrt(coarse_pixels / pixels), _MIN_COARSE_SCALE, _MAX_COARSE_SCALE))
        self.fine_scale = float(np.clip(math.sqrt(_FINE_PIXELS / pixels), 1.0, _MAX_FINE_SCALE))
        self.coarse = _resized(image, self.coarse_scale)


def find_lines(model: OcrModel, frame: Frame, changed: Mask) -> list[Box]:
    """The lines of a picture. Hints of small ones are followed only where the coarse picture has `changed`."""
    coarse = model.detect(frame.coarse)
    boxes = list(boxes_in(coarse.log_odds))
    if frame.coarse_scale >= frame.fine_scale:
        return [box.scaled(1 / frame.coarse_scale) for box in boxes]
    clear = [box for box in boxes if _is_clear(box)]
    likely = [box for box in boxes if box.score >= _MIN_LIKELY_SCORE]
    windows = _windows_to_search(coarse.log_odds, clear, changed, _MAX_FAINT_SHARE + _SHARE_PER_LINE * len(likely))
    found = [box.scaled(1 / frame.coarse_scale) for box in clear]
    fine = _apart_from(found, _fine_pass(model, frame, coarse.context, windows))
    found = _apart_from(fine, found) + fine  # the fine pass may see the whole of a line that was clear in part
    # Very large letters can be too much for the fine pass.
    likely = [box.scaled(1 / frame.coarse_scale) for box in likely if box.touches(changed)]
    return found + [box for box in likely if all(other.share_within(box) < _MIN_SAME_SHARE for other in found)]


def _apart_from(others: list[Box], boxes: Iterable[Box]) -> list[Box]:
    return [box for box in boxes if all(box.share_within(other) < _MIN_SAME_SHARE for other in others)]


def _is_clear(coarse_box: Box) -> bool:
    return coarse_box.score >= _MIN_CLEAR_SCORE and coarse_box.height >= _MIN_CLEAR_HEIGHT


def _windows_to_search(log_odds: Floats, clear: list[Box], changed: Mask, max_share: float) -> list[Window]:
    """Grass and gravel leave faint hints everywhere. Where there are too many, only stronger ones are followed."""
    for threshold in _HINT_LOG_ODDS:
        hints = (log_odds > threshold).astype(np.uint8)
        for box in clear:
            box.paint(hints, 0)
        windows = _windows_round(hints, changed)
        if sum(window.width * window.height for window in windows) <= max_share * hints.size:
            break
    return windows


def _windows_round(hints: Mask, changed: Mask) -> list[Window]:
    """Parts of the coarse picture that hold the hints with a margin, and do not overlap."""
    reach = np.ones((2 * _HINT_MARGIN_Y + 1, 2 * _HINT_MARGIN_X + 1), np.uint8)
    covered = np.zeros_like(hints)
    for window in _bounds_of_patches(np.asarray(cv2.dilate(hints, reach))):
        if np.count_nonzero(window.of(hints)) >= _MIN_HINT_AREA and window.of(changed).any():
            window.of(covered)[:] = 1
    while True:
        windows = _bounds_of_patches(covered)
        if all(window.of(covered).all() for window in windows):
            return windows
        for window in windows:
            window.of(covered)[:] = 1


def _bounds_of_patches(mask: Mask) -> list[Window]:
    outlines, _ = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    return [Window(*cv2.boundingRect(outline)) for outline in outlines]


def _fine_pass(model: OcrModel, frame: Frame, context: Floats, coarse_windows: list[Window]) -> Iterator[Box]:
    """The windows are pasted on one sheet, so that the detector runs once."""
    if not coarse_windows:
        return
    windows = [Window(*(int(side / frame.coarse_scale) for side in window)) for window in coarse_windows]
    windows = [window for window in windows if window.of(frame.image).size]
    windows.sort(key=lambda window: -window.height)
    parts = [_resized(window.of(frame.image), frame.fine_scale) for window in windows]
    sheet, places = _pasted(parts)
    fine_map = model.detect(sheet, context).log_odds
    for window, place in zip(windows, places, strict=True):
        for box in boxes_in(place.of(fine_map)):
            yield box.scaled(1 / frame.fine_scale).moved(window.left, window.top)


def _pasted(parts: list[Pixels]) -> tuple[Pixels, list[Window]]:
    """A sheet with the parts in rows, and the place of each. The highest part comes first."""
    width = _SHEET_WIDTH_STEP * math.ceil(max(part.shape[1] for part in parts) / _SHEET_WIDTH_STEP)
    row_ends: list[Window] = []  # the last place in each row
    places = []
    bottom = 0
    for part in parts:
        rows, columns = part.shape[:2]
        for number, last in enumerate(row_ends):
            if last.left + last.width + columns <= width:
                place = row_ends[number] = Window(last.left + last.width, last.top, columns, rows)
                break
        else:
            place = Window(0, bottom, columns, rows)
            row_ends.append(place)
            bottom += rows
        places.append(place)
    height = _SHEET_HEIGHT_STEP * math.ceil(bottom / _SHEET_HEIGHT_STEP)
    sheet = np.full((height, width, 3), BLANK_TONE, np.uint8)
    for part, place in zip(parts, places, strict=True):
        place.of(sheet)[:] = part
    return sheet, places


def _resized(image: Pixels, scale: float) -> Pixels:
    if scale == 1:
        return image
    size = max(1, round(image.shape[1] * scale)), max(1, round(image.shape[0] * scale))
    return np.asarray(cv2.resize(image, size, interpolation=cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC))
