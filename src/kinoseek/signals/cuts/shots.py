"""Scan a video for its shots, and for how much it moves."""

import bisect
import itertools
import json
import math
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from PIL import Image

from kinoseek.core.errors import MediaError
from kinoseek.core.types import Clip, Pixels, Span
from kinoseek.media.opening import Media, open_media
from kinoseek.media.pictures import Picture
from kinoseek.media.sampling import clip_times
from kinoseek.media.video import Video
from kinoseek.pipeline.stage import Result, Tick
from kinoseek.signals.cuts.transitions import HEIGHT, LONGEST_SECONDS, WIDTH, Thumbnails, Transition, find_transitions

Detector = Literal["default", "content"]
_CHUNK_SECONDS, _MARGIN_SECONDS = 60.0, 2 * LONGEST_SECONDS
_MOTION_STEP = 0.25
_WORTH_A_LOOK = -4.0  # log odds of a cut
_CONTEXT_FRAMES = 2
_CONTENT_THRESHOLD, _CONTENT_FRAMES, _CONTENT_PIXELS = (27, 15, 256)  # PySceneDetect's defaults, which InternVid used


@dataclass(frozen=True, slots=True)
class Shot:
    """`transition` is how it begins. A gradual one is placed at its middle."""

    start: float
    end: float
    transition: Literal["start", "cut", "gradual"]


@dataclass(frozen=True)
class Scan:
    first: float  # when the first picture appears
    duration: float
    transitions: list[Transition]
    changes: list[float]  # from each step of `_MOTION_STEP` to the next

    @classmethod
    def of(cls, result: Result) -> "Scan":
        first, transitions, changes = json.loads(result.data)
        return cls(first, result.info.duration, [Transition(*span) for span in transitions], changes)

    @property
    def shots(self) -> list[Shot]:
        starts = [self.first, *(round((t.start + t.end) / 2, 6) for t in self.transitions)]
        kinds: list[Any] = ["start", *("cut" if t.start == t.end else "gradual" for t in self.transitions)]
        return [Shot(*shot) for shot in zip(starts, [*starts[1:], self.duration], kinds, strict=True) if self.duration]

    @property
    def clean_spans(self) -> list[Span]:
        """The shots, less the frames that are mixed with their neighbours."""
        edges = [self.first, *itertools.chain(*((t.start, t.end) for t in self.transitions)), self.duration]
        return [(start, end) for start, end in zip(edges[::2], edges[1::2], strict=True) if start < end]

    def motion(self, start: float, end: float) -> float | None:
        """The mean change of the picture in a quarter of a second, on a scale of 255."""
        inside = self.changes[
            math.ceil(start / _MOTION_STEP) : max(0, math.ceil(min(end, self.duration) / _MOTION_STEP) - 2)
        ]
        return round(float(np.mean(inside)), 3) if inside else None


class LengthStage:
    """Reads the packets only; the length is in the result's `info`."""

    key, in_flight = "length/1", 0

    def __call__(self, media: Media, clip: Clip, tick: Tick) -> Callable[[], bytes]:
        clip_times(media, clip)
        return bytes


class ScanStage:
    """Without a detector it measures motion only."""

    in_flight = 0

    def __init__(self, detector: str | None) -> None:
        self._detector, self.key = detector, f"scan/1 {detector}"

    def __call__(self, media: Media, clip: Clip, tick: Tick) -> Callable[[], bytes]:
        if not isinstance(media, Video):
            return lambda: b"[0, [], []]"
        times, changes, first = media.frame_times(), list[float](), list[float]()

        def measured() -> Iterator[tuple[Picture, Pixels]]:
            mark = None
            for picture in media.every(roughly=self._detector != "content"):
                tick(picture.time)
                thumbnail = _thumbnail(picture)
                if mark is None:
                    mark = thumbnail
                    first.append(picture.time)
                while picture.time >= (len(changes) + 1) * _MOTION_STEP:
                    changes.append(round(float(np.abs(thumbnail.astype(np.int16) - mark).mean()), 3))
                    mark = thumbnail
                yield picture, thumbnail

        if self._detector == "default":
            with open_media(clip.path) as again:
                found = list(_Detection(times, again).run(measured()))
        elif self._detector == "content":
            found = list(_content_cuts(picture for picture, _ in measured()))
        else:
            found = []
            deque(measured(), maxlen=0)
        if not first:
            raise MediaError("no frame can be decoded")
        return json.dumps([first[0], [(t.start, t.end) for t in found], changes]).encode


def _thumbnail(picture: Picture) -> Pixels:
    return picture.render(WIDTH, HEIGHT, "area")


class _Detection:
    """Works through a rough scan a minute at a time. A second reader fills in the frames round likely cuts."""

    def __init__(self, frame_times: list[float], again: Media) -> None:
        self._frame_times, self._wanted = frame_times, deque[float]()
        self._exact = again.at(iter(self._wanted.popleft, None))
        self._seen: dict[float, Pixels] = {}
        self._filled_to = self._reported_to = -math.inf

    def run(self, scan: Iterator[tuple[Picture, Pixels]]) -> Iterator[Transition]:
        due = _CHUNK_SECONDS
        for picture, thumbnail in scan:
            self._seen[picture.time] = thumbnail
            if picture.time > due:
                yield from self._report(picture.time - _MARGIN_SECONDS)
                due = picture.time + _CHUNK_SECONDS
        if self._seen:
            yield from self._report(math.inf)

    def _report(self, until: float) -> Iterator[Transition]:
        thumbnails = self._thumbnails()
        thumbnails = self._thumbnails() if self._fill_in(thumbnails) else thumbnails
        for found in find_transitions(thumbnails):
            if self._reported_to < (found.start + found.end) / 2 <= until and not _fades_an_end(
                found, thumbnails, self._frame_times
            ):
                self._reported_to = found.end
                yield found
        self._reported_to = max(self._reported_to, until - LONGEST_SECONDS / 2)
        self._seen = {
            time: pixels for time, pixels in self._seen.items() if time > until - _MARGIN_SECONDS
        } or self._seen

    def _thumbnails(self) -> Thumbnails:
        times = sorted(self._seen)
        return Thumbnails(np.array(times), np.stack([self._seen[time] for time in times]))

    def _fill_in(self, thumbnails: Thumbnails) -> bool:
        before = len(self._seen)
        for frame in thumbnails.cuts(_WORTH_A_LOOK):
            low, high = (
                bisect.bisect_left(self._frame_times, time - 1e-4) for time in thumbnails.times[frame - 1 : frame + 1]
            )
            for time in (
                self._frame_times[max(0, low - _CONTEXT_FRAMES) : high + _CONTEXT_FRAMES + 1] if high - low > 1 else ()
            ):
                if time > self._filled_to and time not in self._seen:
                    self._wanted.append(time)
                    self._seen[time], self._filled_to = _thumbnail(next(self._exact)), time
        return len(self._seen) > before


def _fades_an_end(found: Transition, thumbnails: Thumbnails, frame_times: list[float]) -> bool:
    """A fade from black at the start, or to black at the end, divides no shots."""
    opens = found.start < frame_times[0] + 1 and thumbnails.is_blank(0)
    return found.start < found.end and (opens or (found.end > frame_times[-1] - 1 and thumbnails.is_blank(-1)))


def _content_cuts(pictures: Iterator[Picture]) -> Iterator[Transition]:
    """The mean change of hue, saturation and value, with hue from 0 to 180 as OpenCV has it."""
    last, since = None, 0
    for since_start, picture in enumerate(pictures):
        hsv = np.asarray(Image.fromarray(picture.rgb(_CONTENT_PIXELS)).convert("HSV")) * np.array(
            [180 / 255, 1, 1], np.float32
        )
        if (
            last is not None
            and since_start - since >= _CONTENT_FRAMES
            and np.abs(hsv - last).mean() >= _CONTENT_THRESHOLD
        ):
            since = since_start
            yield Transition(picture.time, picture.time)
        last = hsv
