"""Tell whether two clips show the same footage, by laying their pixels over each other in space and in time.

A model's vectors cannot tell this: to a model, two cameras at one match are as alike as a clip and its copy.
"""

import functools
import math
import struct
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from kinoseek.core.types import Clip, Floats, Integers, unit
from kinoseek.media.opening import Media
from kinoseek.media.sampling import clip_times
from kinoseek.pipeline.stage import Tick

METHOD = "same footage/1"
_SIDE = 64  # of a strip's frames, in pixels
_MIN_SIDE = 16
_STEP_SECONDS = 0.1
_MAX_FRAMES = 600
_HEADER = struct.Struct("<dI")  # the step, and the number of frames

_CROP_SCALES = (1.0, 0.9, 0.8, 0.7, 0.6, 0.5)
_GRID = 8  # crops are first compared as this many cells a side
_PROBES = 8
_MIN_GRID_CORRELATION = 0.75
_ALIGNING = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 20, 1e-3)
_MIN_OVERLAP = 0.5  # of the shorter clip
_MIN_DETAIL_CORRELATION = 0.75
_MIN_MOTION_CORRELATION = 0.6
_MAX_STILL_ENERGY = 0.02  # the share of the detail that changes in time
_MIN_STILL_CORRELATION = 0.95


class StripStage:
    """Gives a clip's `Strip`, packed."""

    key = "strip/1"
    in_flight = 0

    def __call__(self, media: Media, clip: Clip, tick: Tick) -> Callable[[], bytes]:
        times = clip_times(media, clip)
        seconds = times[-1] - times[0]
        step = _STEP_SECONDS * max(1, math.ceil(seconds / _STEP_SECONDS / _MAX_FRAMES))
        frames = []
        for picture in media.at(times[0] + step * number for number in range(int(seconds / step) + 1)):
            tick(picture.time)
            scale = _SIDE / max(picture.width, picture.height)
            width, height = (max(_MIN_SIDE, round(side * scale)) for side in (picture.width, picture.height))
            frames.append(cv2.cvtColor(picture.render(width, height, "area"), cv2.COLOR_RGB2GRAY))
        _, jpeg = cv2.imencode(".jpg", np.vstack(frames), [cv2.IMWRITE_JPEG_QUALITY, 95])
        data = _HEADER.pack(step, len(frames)) + jpeg.tobytes()
        return lambda: data


@dataclass(frozen=True)
class Strip:
    """Small grey frames of a clip, at a steady step."""

    frames: Floats  # (frames, height, width)
    step: float  # in seconds

    @classmethod
    def of(cls, data: bytes) -> "Strip":
        step, count = _HEADER.unpack_from(data)
        sheet = np.asarray(cv2.imdecode(np.frombuffer(data, np.uint8, offset=_HEADER.size), cv2.IMREAD_GRAYSCALE))
        return cls(sheet.reshape(count, -1, sheet.shape[1]).astype(np.float32), step)

    @functools.cached_property
    def grids(self) -> Floats:
        return _standardised(_resized(self.frames, _GRID, _GRID))


class _Crop(NamedTuple):
    """A guess at where one strip's picture lies in another's, with the two frames that agree best."""

    correlation: float
    left: float
    top: float
    width: float
    height: float
    outer_frame: int
    inner_frame: int


class Agreement(NamedTuple):
    """How well two strips agree once they are aligned."""

    detail: float  # the median correlation of their frames' fine detail
    motion: float  # the correlation of what changes in time
    changing: float  # the share of the detail that changes, in the livelier of the two

    @property
    def is_same_footage(self) -> bool:
        """Two takes from one tripod share their detail, but not their motion."""
        if self.changing < _MAX_STILL_ENERGY and self.detail >= _MIN_STILL_CORRELATION:
            return True
        return self.detail >= _MIN_DETAIL_CORRELATION and self.motion >= _MIN_MOTION_CORRELATION


def is_same_footage(first: bytes, second: bytes) -> bool:
    """Whether one packed strip is the other, encoded again, cropped, padded or trimmed."""
    return first == second or any(found.is_same_footage for found in agreements(Strip.of(first), Strip.of(second)))


def agreements(first: Strip, second: Strip) -> Iterator[Agreement]:
    """One for each likely way to lay one picture over the other: whole, or as a crop of it."""
    _, height, width = first.frames.shape
    whole = _best_crop(first, second, [(width, height)])
    if whole.correlation >= _MIN_GRID_CORRELATION:
        yield _agreement(first, second, whole)
    for outer, inner in ((first, second), (second, first)):
        crop = _best_crop(outer, inner, _crop_sizes(outer, inner))
        if crop.correlation >= max(_MIN_GRID_CORRELATION, whole.correlation + 1e-3):
            yield _agreement(outer, inner, crop)


def _crop_sizes(outer: Strip, inner: Strip) -> list[tuple[float, float]]:
    """Sizes in the outer picture that have the inner one's shape."""
    _, outer_height, outer_width = outer.frames.shape
    _, height, width = inner.frames.shape
    fit = min(outer_width / width, outer_height / height)
    return [(width * fit * scale, height * fit * scale) for scale in _CROP_SCALES]


def _best_crop(outer: Strip, inner: Strip, sizes: list[tuple[float, float]]) -> _Crop:
    """Slide a window of each size over a few outer frames, and compare it with every inner frame."""
    count, height, width = outer.frames.shape
    probes = np.unique(np.linspace(0, count - 1, _PROBES).astype(int))
    crops = []
    for crop_width, crop_height in sizes:
        columns = round(_GRID * width / crop_width)
        rows = round(_GRID * height / crop_height)
        windows = sliding_window_view(_resized(outer.frames[probes], columns, rows), (_GRID, _GRID), (1, 2))
        scores = _standardised(windows) @ inner.grids.T  # (probes, tops, lefts, inner frames)
        probe, top, left, frame = map(int, np.unravel_index(scores.argmax(), scores.shape))
        cell_width = width / columns
        cell_height = height / rows
        box = (left * cell_width, top * cell_height, _GRID * cell_width, _GRID * cell_height)
        crops.append(_Crop(float(scores.max()), *box, probes[probe], frame))
    return max(crops)


def _agreement(outer: Strip, inner: Strip, crop: _Crop) -> Agreement:
    size = round(crop.width), round(crop.height)
    inner_frames = _resized(inner.frames, *size)
    inner_detail = _detail(inner_frames)
    warp = np.array([[1, 0, crop.left], [0, 1, crop.top]], np.float32)
    outer_frame, inner_frame = crop.outer_frame, crop.inner_frame
    found = []
    for _ in range(2):  # once the times are aligned, a better pair of frames gives a better warp
        warp = _refined(warp, outer.frames[outer_frame], inner_frames[inner_frame])
        flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
        warped = [cv2.warpAffine(frame, warp, size, None, flags, cv2.BORDER_REPLICATE) for frame in outer.frames]
        outer_detail = _detail(np.array(warped))
        outers, inners = _aligned(outer_detail @ inner_detail.T, outer.step, inner.step)
        found.append(_compared(outer_detail[outers], inner_detail[inners]))
        if found[-1].is_same_footage or found[-1].detail < _MIN_DETAIL_CORRELATION / 2:
            break
        outer_frame, inner_frame = outers[len(outers) // 2], inners[len(inners) // 2]
    return found[-1]


def _refined(warp: Floats, outer: Floats, inner: Floats) -> Floats:
    """The nearby affine map under which the two agree best (Evangelidis and Psarakis 2008)."""
    try:
        return np.asarray(cv2.findTransformECC(inner, outer, warp.copy(), cv2.MOTION_AFFINE, _ALIGNING)[1])
    except cv2.error:  # it found no such map
        return warp


def _aligned(correlations: Floats, row_step: float, column_step: float) -> tuple[Integers, Integers]:
    """The rows and columns that pair up at the best shift in time."""
    if row_step < column_step:  # each frame of the sparser strip finds a near one in the other
        columns, rows = _aligned(correlations.T, column_step, row_step)
        return rows, columns
    row_count, column_count = correlations.shape
    places = np.rint(np.arange(row_count) * row_step / column_step).astype(int)
    shifted = places + np.arange(-places[-1], column_count)[:, None]  # (shifts, rows)
    is_inside = (shifted >= 0) & (shifted < column_count)
    overlaps = is_inside.sum(1)
    totals = (correlations[np.arange(row_count), shifted.clip(0, column_count - 1)] * is_inside).sum(1)
    best = np.where(overlaps >= _MIN_OVERLAP * overlaps.max(), totals / overlaps.clip(1), -1).argmax()
    return np.flatnonzero(is_inside[best]), shifted[best, is_inside[best]]


def _compared(first: Floats, second: Floats) -> Agreement:
    changes = [frames - frames.mean(0) for frames in (first, second)]
    return Agreement(
        detail=float(np.median((first * second).sum(1))),
        motion=float(unit(changes[0].ravel()) @ unit(changes[1].ravel())),
        changing=max(float(np.square(change).sum(1).mean()) for change in changes),
    )


def _detail(frames: Floats) -> Floats:
    """Each frame without its noise and its broad shading, as a unit row."""
    bands = [cv2.GaussianBlur(frame, (0, 0), 0.8) - cv2.blur(frame, (9, 9)) for frame in frames]
    return _standardised(np.array(bands))


def _resized(frames: Floats, width: int, height: int) -> Floats:
    return np.array([cv2.resize(frame, (width, height), interpolation=cv2.INTER_AREA) for frame in frames])


def _standardised(pictures: Floats) -> Floats:
    """Pictures as rows whose products are correlations."""
    rows = pictures.reshape(*pictures.shape[:-2], -1)
    return unit(rows - rows.mean(-1, keepdims=True))
