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

METHOD = "same footage/2"
_SIDE = 64  # of a strip's frames, in pixels
_MIN_SIDE = 16
_STEP_SECONDS = 0.1
_MAX_FRAMES = 600
_HEADER = struct.Struct("<dI")  # the step, and the number of frames

_CROP_SCALES = (1.0, 0.9, 0.8, 0.7, 0.6, 0.5)
_GRID = 10  # crops are first compared as this many cells a side
_PROBES = 10
_AGREEING_PROBES = 4
_MIN_GRID_CORRELATION = 0.5
_FITTED_CROPS = 3
_MIN_FITTED_CORRELATION = 0.6
_ALIGNING = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 20, 1e-3)
_MIN_OVERLAP = 0.5  # of the shorter clip
_MIN_DETAIL_CORRELATION = 0.7
_MIN_MOTION_CORRELATION = 0.55
_MAX_STILL_ENERGY = 0.02  # the share of the detail that changes in time
_MIN_STILL_CORRELATION = 0.97
_MAX_CALM_ENERGY = 0.2  # before a fixed camera, one gesture resembles the next, so more is asked
_MIN_CALM_CORRELATION = 0.85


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
        return _edges(_resized(self.frames, _GRID, _GRID))


class _Crop(NamedTuple):
    """A guess at where one strip's picture lies in another's, with the two frames that agree best."""

    correlation: float
    warp: Floats  # from the inner picture, at `size`, to the outer
    size: tuple[int, int]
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
        min_motion = _MIN_CALM_CORRELATION if self.changing < _MAX_CALM_ENERGY else _MIN_MOTION_CORRELATION
        return self.detail >= _MIN_DETAIL_CORRELATION and self.motion >= min_motion


def is_same_footage(first: bytes, second: bytes) -> bool:
    """Whether one packed strip is the other, encoded again, cropped, padded or trimmed."""
    return first == second or any(found.is_same_footage for found in agreements(Strip.of(first), Strip.of(second)))


def agreements(first: Strip, second: Strip) -> Iterator[Agreement]:
    """One for each likely way to lay one picture over the other: whole, or as a crop of it."""
    _, height, width = first.frames.shape
    for whole in _likely_crops(first, second, [(width, height)]):
        yield _agreement(first, second, whole)
    for outer, inner in ((first, second), (second, first)):
        crops = [_fitted(crop, outer, inner) for crop in _likely_crops(outer, inner, _crop_sizes(outer, inner))]
        best = max(crops, key=lambda crop: crop.correlation, default=None)
        if best and best.correlation >= _MIN_FITTED_CORRELATION:
            yield _agreement(outer, inner, best)


def _crop_sizes(outer: Strip, inner: Strip) -> list[tuple[float, float]]:
    """Sizes in the outer picture that have the inner one's shape."""
    _, outer_height, outer_width = outer.frames.shape
    _, height, width = inner.frames.shape
    fit = min(outer_width / width, outer_height / height)
    return [(width * fit * scale, height * fit * scale) for scale in _CROP_SCALES]


def _likely_crops(outer: Strip, inner: Strip, sizes: list[tuple[float, float]]) -> list[_Crop]:
    """Slide a window of each size over a few outer frames, and compare it with every inner frame."""
    count, height, width = outer.frames.shape
    probes = np.unique(np.linspace(0, count - 1, _PROBES).astype(int))
    crops = []
    for crop_width, crop_height in sizes:
        columns = round(_GRID * width / crop_width)
        rows = round(_GRID * height / crop_height)
        windows = sliding_window_view(_resized(outer.frames[probes], columns, rows), (_GRID, _GRID), (1, 2))
        scores = _edges(windows) @ inner.grids.T  # (probes, tops, lefts, inner frames)
        support = np.sort(scores.max(3), axis=0)[-_AGREEING_PROBES:].mean(0)  # one frame may fit by chance
        top, left = map(int, np.unravel_index(support.argmax(), support.shape))
        probe, frame = divmod(int(scores[:, top, left].argmax()), len(inner.frames))
        warp = np.array([[1, 0, left * width / columns], [0, 1, top * height / rows]], np.float32)
        size = round(_GRID * width / columns), round(_GRID * height / rows)
        crops.append(_Crop(float(support.max()), warp, size, probes[probe], frame))
    crops.sort(key=lambda crop: -crop.correlation)
    return [crop for crop in crops[:_FITTED_CROPS] if crop.correlation >= _MIN_GRID_CORRELATION]


def _fitted(crop: _Crop, outer: Strip, inner: Strip) -> _Crop:
    """The crop, refined on its two frames, with the correlation of their detail."""
    outer_frame = outer.frames[[crop.outer_frame]]
    inner_frame = _resized(inner.frames[[crop.inner_frame]], *crop.size)
    warp = _refined(crop.warp, outer_frame[0], inner_frame[0])
    [[correlation]] = _detail(_warped(outer_frame, warp, crop.size)) @ _detail(inner_frame).T
    return crop._replace(correlation=correlation, warp=warp)


def _agreement(outer: Strip, inner: Strip, crop: _Crop) -> Agreement:
    inner_frames = _resized(inner.frames, *crop.size)
    inner_detail = _detail(inner_frames)
    warp = crop.warp
    outer_frame, inner_frame = crop.outer_frame, crop.inner_frame
    found = []
    for _ in range(2):  # once the times are aligned, a better pair of frames gives a better warp
        warp = _refined(warp, outer.frames[outer_frame], inner_frames[inner_frame])
        outer_detail = _detail(_warped(outer.frames, warp, crop.size))
        outers, inners = _aligned(outer_detail @ inner_detail.T, outer.step, inner.step)
        found.append(_compared(outer_detail[outers], inner_detail[inners]))
        if found[-1].is_same_footage or found[-1].motion < _MIN_MOTION_CORRELATION / 2:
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
    bands = np.array([(cv2.GaussianBlur(frame, (0, 0), 0.8) - cv2.blur(frame, (9, 9))).ravel() for frame in frames])
    return unit(bands - bands.mean(1, keepdims=True))


def _edges(grids: Floats) -> Floats:
    """The steps between neighbouring cells, as unit rows. The cells themselves would match any sky over any ground."""
    steps = [np.diff(grids, axis=axis).reshape(*grids.shape[:-2], -1) for axis in (-1, -2)]
    return unit(np.concatenate(steps, -1))


def _warped(frames: Floats, warp: Floats, size: tuple[int, int]) -> Floats:
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return np.array([cv2.warpAffine(frame, warp, size, None, flags, cv2.BORDER_REPLICATE) for frame in frames])


def _resized(frames: Floats, width: int, height: int) -> Floats:
    return np.array([cv2.resize(frame, (width, height), interpolation=cv2.INTER_AREA) for frame in frames])
