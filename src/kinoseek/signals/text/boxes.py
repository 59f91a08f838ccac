"""The rectangles that lines of text lie in."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.typing import NDArray

from kinoseek.core.types import Floats, Pixels

Mask = NDArray[np.uint8]  # ones and zeros, as OpenCV takes them

_MIN_LOG_ODDS = -1.4  # a probability of 0.2
_MIN_SCORE = 0.4
_MIN_CORE_PIXELS = 2
_GROWTH = 1.6  # the detector marks a line shrunk by this times its area over its perimeter
_MIN_UPRIGHT_RATIO = 1.5  # a box this much higher than wide holds a line that runs up or down


@dataclass(frozen=True, slots=True)
class Box:
    """A rectangle round one line, in pixels. Its width runs along the line."""

    x: float  # of the centre
    y: float
    width: float
    height: float
    degrees: float = 0.0  # clockwise
    score: float = 1.0  # the detector's mean probability

    def scaled(self, factor: float) -> "Box":
        x = (self.x + 0.5) * factor - 0.5  # whole numbers are the centres of pixels
        y = (self.y + 0.5) * factor - 0.5
        return replace(self, x=x, y=y, width=self.width * factor, height=self.height * factor)

    def moved(self, right: float, down: float) -> "Box":
        return replace(self, x=self.x + right, y=self.y + down)

    def grown(self, along: float, across: float) -> "Box":
        """Larger on every side, by these shares of its height."""
        return replace(self, width=self.width + 2 * along * self.height, height=self.height * (1 + 2 * across))

    def share_within(self, other: "Box") -> float:
        """How much of this box the other covers."""
        if math.hypot(self.x - other.x, self.y - other.y) > (self.width + self.height + other.width + other.height) / 2:
            return 0.0
        area, _ = cv2.intersectConvexConvex(self._corners(), other._corners())
        return area / (self.width * self.height)

    def paint(self, mask: Mask, value: int) -> None:
        cv2.fillConvexPoly(mask, np.rint(self._corners()).astype(np.int32), value)

    def touches(self, mask: Mask) -> bool:
        left, top, width, height = cv2.boundingRect(self._corners())
        return bool(mask[max(top, 0) : max(top + height, 0), max(left, 0) : max(left + width, 0)].any())

    def crop(self, image: Pixels, height: int) -> Pixels:
        """What the box holds, level and `height` pixels high."""
        if self.height > 2 * height:  # sampling alone would miss thin strokes
            large = self.crop(image, 2 * height)
            return np.asarray(cv2.resize(large, (max(1, large.shape[1] // 2), height), interpolation=cv2.INTER_AREA))
        width = max(1, round(height * self.width / self.height))
        cos = math.cos(math.radians(self.degrees))
        sin = math.sin(math.radians(self.degrees))
        along = np.array([cos, sin]) * self.width / width
        across = np.array([-sin, cos]) * self.height / height
        origin = np.array([self.x, self.y]) - along * (width - 1) / 2 - across * (height - 1) / 2
        matrix = np.column_stack([along, across, origin])
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return np.asarray(cv2.warpAffine(image, matrix, (width, height), flags=flags, borderMode=cv2.BORDER_REPLICATE))

    def _corners(self) -> Floats:
        return np.asarray(cv2.boxPoints(((self.x, self.y), (self.width, self.height), self.degrees)))


def boxes_in(log_odds: Floats) -> Iterator[Box]:
    """The lines that a detector's map shows."""
    cores = (log_odds > _MIN_LOG_ODDS).astype(np.uint8)
    outlines, _ = cv2.findContours(cores, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    for outline in outlines:
        (x, y), (width, height), degrees = cv2.minAreaRect(outline)
        width += 1  # an outline runs through the centres of the outermost pixels
        height += 1
        left, top, columns, rows = cv2.boundingRect(outline)
        around = log_odds[top : top + rows, left : left + columns]
        score = float(np.mean(1 / (1 + np.exp(-around[around > _MIN_LOG_ODDS]))))
        if min(width, height) >= _MIN_CORE_PIXELS and score >= _MIN_SCORE:
            margin = _GROWTH * width * height / (width + height)
            yield _along_the_line(Box(x, y, width + margin, height + margin, degrees, score))


def _along_the_line(box: Box) -> Box:
    """The same rectangle, as level as can be unless its line plainly runs up or down."""
    quarters = round(box.degrees / 90)
    box = replace(box, degrees=box.degrees - 90 * quarters)
    if quarters % 2:
        box = replace(box, width=box.height, height=box.width)
    if box.height > _MIN_UPRIGHT_RATIO * box.width:
        box = replace(box, width=box.height, height=box.width, degrees=box.degrees + 90)
    return box


def in_reading_order(boxes: Sequence[Box]) -> list[Box]:
    """Block by block, so that a sentence in one column is not mixed with the next column."""
    remaining = sorted(boxes, key=lambda box: box.y)
    ordered: list[Box] = []
    while remaining:
        block = [remaining.pop(0)]
        for member in block:  # which grows as neighbours are found
            reach = member.grown(1.0, 0.8)
            neighbours = [box for box in remaining if box.share_within(reach) > 0]
            block += neighbours
            remaining = [box for box in remaining if box not in neighbours]
        ordered += _row_by_row(block)
    return ordered


def _row_by_row(block: list[Box]) -> list[Box]:
    rows: list[list[Box]] = []
    for box in sorted(block, key=lambda box: box.y):
        if rows and box.y - rows[-1][0].y < min(box.height, rows[-1][0].height) / 2:
            rows[-1].append(box)
        else:
            rows.append([box])
    return [box for row in rows for box in sorted(row, key=lambda box: box.x)]
