"""Scan a whole video for its shots, and for how much it moves. `extractor.py` finds cuts with far less decoding."""

import bisect
import contextvars
import json
import math
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import Literal

import numpy as np
from PIL import Image

from kinoseek.core.errors import MediaError
from kinoseek.core.types import Clip, Pixels, Span
from kinoseek.media.opening import Media, open_media
from kinoseek.media.photo import Photo
from kinoseek.media.pictures import Picture
from kinoseek.pipeline.stage import Result, Tick
from kinoseek.signals.cuts import gradual
from kinoseek.signals.cuts.filmstrip import Filmstrip, thumbnail_of
from kinoseek.signals.cuts.hard import find_cuts
from kinoseek.signals.cuts.transitions import Transition, fades_an_end, find_transitions

Detector = Literal["default", "content"]
_CHUNK_SECONDS = 60.0
_MARGIN_SECONDS = 2 * gradual.MAX_SECONDS
_MOTION_STEP_SECONDS = 0.25
_FILL_IN_LOG_ODDS = -4.0  # of a cut, from which the frames that a rough scan skipped are decoded
_FILL_IN_FRAMES = 2  # on each side of it
# PySceneDetect's defaults, which InternVid used.
_CONTENT_THRESHOLD = 27
_CONTENT_MIN_FRAMES = 15
_CONTENT_PIXELS = 256
_OPENCV_HSV = np.array([180 / 255, 1, 1], np.float32)  # its hue runs from 0 to 180


@dataclass(frozen=True, slots=True)
class Shot:
    """A span between two transitions. `transition` is how it begins; a gradual one is placed at its middle."""

    start: float
    end: float
    transition: Literal["start", "cut", "gradual"]


@dataclass(frozen=True)
class Scan:
    """What `ScanStage` found in one video."""

    first: float  # when the first picture appears
    duration: float
    transitions: list[Transition]
    changes: list[float]  # from each step of `_MOTION_STEP_SECONDS` to the next

    @classmethod
    def of(cls, result: Result) -> "Scan":
        first, transitions, changes = json.loads(result.data)
        return cls(first, result.info.duration, [Transition(*span) for span in transitions], changes)

    @property
    def shots(self) -> list[Shot]:
        if not self.duration:
            return []
        edges = [*(round(transition.middle, 6) for transition in self.transitions), self.duration]
        shots = [Shot(self.first, edges[0], "start")]
        for transition, end in zip(self.transitions, edges[1:], strict=True):
            shots.append(Shot(shots[-1].end, end, "gradual" if transition.is_gradual else "cut"))
        return shots

    @property
    def clean_spans(self) -> list[Span]:
        """The shots, less the frames that are mixed with their neighbours."""
        starts = [self.first, *(transition.end for transition in self.transitions)]
        ends = [*(transition.start for transition in self.transitions), self.duration]
        return [(start, end) for start, end in zip(starts, ends, strict=True) if start < end]

    def motion(self, start: float, end: float) -> float | None:
        """The mean change of the picture in a quarter of a second, on a scale of 255."""
        first_step = math.ceil(start / _MOTION_STEP_SECONDS)
        # The last steps may reach into the next shot.
        end_step = math.ceil(min(end, self.duration) / _MOTION_STEP_SECONDS) - 2
        inside = self.changes[first_step : max(0, end_step)]
        return round(float(np.mean(inside)), 3) if inside else None


class ScanStage:
    """Makes a video's `Scan`. Without a detector it measures motion only."""

    in_flight = 0

    def __init__(self, detector: str | None) -> None:
        self._detector = detector
        self.key = f"scan/2 {detector}"

    def __call__(self, media: Media, clip: Clip, tick: Tick) -> Callable[[], bytes]:
        if isinstance(media, Photo):
            return lambda: b"[0, [], []]"
        frame_times = media.frame_times()
        motion = _MotionMeter()
        scan = motion.measuring(media.every(roughly=self._detector != "content"), tick)
        if self._detector == "default":
            with open_media(clip.path) as second_reader:
                found = list(_Detection(frame_times, second_reader).run(scan))
        elif self._detector == "content":
            found = list(_content_cuts(picture for picture, _ in scan))
        else:
            found = []
            deque(scan, maxlen=0)
        if motion.first_time is None:
            raise MediaError("no frame can be decoded")
        spans = [(transition.start, transition.end) for transition in found]
        return json.dumps([motion.first_time, spans, motion.changes]).encode


class _MotionMeter:
    """Notes how much the picture changes in each step of time."""

    def __init__(self) -> None:
        self.first_time: float | None = None
        self.changes: list[float] = []

    def measuring(self, pictures: Iterator[Picture], tick: Tick) -> Iterator[tuple[Picture, Pixels]]:
        """Pass each picture on, with its thumbnail."""
        at_last_step = None
        for picture in pictures:
            tick(picture.time)
            thumbnail = thumbnail_of(picture)
            if at_last_step is None:
                at_last_step = thumbnail
                self.first_time = picture.time
            while picture.time >= (len(self.changes) + 1) * _MOTION_STEP_SECONDS:
                change = np.abs(thumbnail.astype(np.int16) - at_last_step).mean()
                self.changes.append(round(float(change), 3))
                at_last_step = thumbnail
            yield picture, thumbnail


class _Detection:
    """Works through a rough scan a minute at a time. A second reader fills in the frames round likely cuts."""

    def __init__(self, frame_times: list[float], second_reader: Media) -> None:
        self._frame_times = frame_times
        self._wanted_times: deque[float] = deque()
        self._wanted_pictures = second_reader.at(iter(self._wanted_times.popleft, None))
        self._thumbnails: dict[float, Pixels] = {}
        self._filled_to = -math.inf
        self._reported_to = -math.inf

    def run(self, scan: Iterator[tuple[Picture, Pixels]]) -> Iterator[Transition]:
        """Each minute is searched on a thread of its own while the next is decoded."""
        context = contextvars.copy_context()  # it holds the limits on decoders
        with ThreadPoolExecutor(1) as searching:
            under_way: Future[list[Transition]] = searching.submit(list)
            for thumbnails, until in _chunks(scan):
                yield from under_way.result()
                under_way = searching.submit(context.run, self._transitions_in, thumbnails, until)
            yield from under_way.result()

    def _transitions_in(self, thumbnails: dict[float, Pixels], until: float) -> list[Transition]:
        self._thumbnails |= thumbnails
        if not self._thumbnails:
            return []
        strip = Filmstrip.of(self._thumbnails)
        self._fill_in(strip)
        if len(self._thumbnails) > len(strip):
            strip = Filmstrip.of(self._thumbnails)
        reported = []
        for found in find_transitions(strip, find_cuts(strip)):
            is_due = self._reported_to < found.middle <= until
            if is_due and not fades_an_end(found, strip, self._frame_times[0], self._frame_times[-1]):
                self._reported_to = found.end
                reported.append(found)
        self._reported_to = max(self._reported_to, until - gradual.MAX_SECONDS / 2)
        self._thumbnails = {time: pixels for time, pixels in self._thumbnails.items() if time > until - _MARGIN_SECONDS}
        return reported

    def _fill_in(self, strip: Filmstrip) -> None:
        for position in find_cuts(strip, _FILL_IN_LOG_ODDS):
            before = bisect.bisect_left(self._frame_times, strip.times[position - 1] - 1e-4)
            after = bisect.bisect_left(self._frame_times, strip.times[position] - 1e-4)
            if after - before <= 1:
                continue
            for time in self._frame_times[max(0, before - _FILL_IN_FRAMES) : after + _FILL_IN_FRAMES + 1]:
                if time > self._filled_to and time not in self._thumbnails:
                    self._wanted_times.append(time)
                    self._thumbnails[time] = thumbnail_of(next(self._wanted_pictures))
                    self._filled_to = time


def _chunks(scan: Iterator[tuple[Picture, Pixels]]) -> Iterator[tuple[dict[float, Pixels], float]]:
    """Thumbnails by their times, and the time up to which transitions can then be judged."""
    thumbnails = {}
    due = _CHUNK_SECONDS
    for picture, thumbnail in scan:
        thumbnails[picture.time] = thumbnail
        if picture.time > due:
            yield thumbnails, picture.time - _MARGIN_SECONDS
            thumbnails = {}
            due = picture.time + _CHUNK_SECONDS
    yield thumbnails, math.inf


def _content_cuts(pictures: Iterator[Picture]) -> Iterator[Transition]:
    """Cuts where the mean change of hue, saturation and value passes a threshold."""
    previous = None
    shot_start = 0
    for number, picture in enumerate(pictures):
        hsv = np.asarray(Image.fromarray(picture.rgb(_CONTENT_PIXELS)).convert("HSV")) * _OPENCV_HSV
        may_cut = number - shot_start >= _CONTENT_MIN_FRAMES
        if previous is not None and may_cut and np.abs(hsv - previous).mean() >= _CONTENT_THRESHOLD:
            shot_start = number
            yield Transition(picture.time, picture.time)
        previous = hsv
