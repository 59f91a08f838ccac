"""A video as pictures: at given times, or often enough that nothing is missed."""

import functools
import math
from collections.abc import Iterable, Iterator
from typing import BinaryIO

from av.container import InputContainer

from kinoseek.core.errors import MediaError
from kinoseek.core.types import MediaInfo
from kinoseek.media.colour import Display
from kinoseek.media.dates import day_of_video
from kinoseek.media.decode import Decoder
from kinoseek.media.looks import plan_looks
from kinoseek.media.packets import Slot, Timeline, is_shown
from kinoseek.media.pictures import Picture

_SEEK_SECONDS = 20.0  # nearer than this, reading on is as quick as seeking


class Video:
    """Serves one request at a time: a new one ends the last."""

    def __init__(self, file: BinaryIO) -> None:
        self.file = file
        self._timeline = Timeline(file)
        self._display: Display | None = None
        self.stated_duration = self._timeline.stated_duration
        self.rate = self._timeline.rate
        self.has_subtitles = bool(self._timeline.container.streams.subtitles)
        self.trust_length = self._timeline.trust_length

    @property
    def container(self) -> InputContainer:
        """For its headers and tags. Reading packets from it would disturb the request under way."""
        return self._timeline.container

    def close(self) -> None:
        self._timeline.container.close()

    @property
    def info(self) -> MediaInfo:
        """Duration and damage are complete once the video has been read to its end."""
        if self._display is None:
            next(self.at([0.0]))
        assert self._display is not None
        timeline, display = self._timeline, self._display
        day = day_of_video(timeline.container.metadata)
        return MediaInfo("video", round(timeline.end, 3), display.width, display.height, timeline.damage, day)

    def frame_times(self, start: float = 0.0, end: float = math.inf) -> list[float]:
        """When each frame shown within a span appears. Nothing is decoded."""
        decoder, times = Decoder(self._timeline, start), []
        for slot in self._within(decoder, start, end):
            decoder.skip_to(slot)
            times.append(slot.time)
        return times

    def at(self, times: Iterable[float]) -> Iterator[Picture]:
        """The picture on screen at each time, which must not decrease."""
        slot: Slot | None = None
        picture: Picture | None = None
        for time in times:
            if slot is None or (time > slot.until + _SEEK_SECONDS and self._timeline.seekable):
                decoder = Decoder(self._timeline, time)
                slots, slot, shown = filter(is_shown, decoder), None, None
            while (slot is None or slot.until <= time + 1e-4) and (following := next(slots, None)):
                slot = following
                if slot.key:
                    decoder.skip_to(slot)
            if slot is not None and slot is not shown:
                picture, shown = self._picture(decoder, slot) or picture, slot
            if picture is None:
                raise MediaError("no frame can be decoded")
            yield picture

    def near(self, times: Iterable[float]) -> Iterator[Picture]:
        """As `at`, but the keyframe before each time will do, where one can seek to it."""
        if not self._timeline.seekable:
            yield from self.at(times)
            return
        for time in times:
            decoder = Decoder(self._timeline, time)
            if slot := next(filter(is_shown, decoder), None):
                if slot.key:
                    decoder.skip_to(slot)
                if picture := self._picture(decoder, slot, alone=slot.key):
                    yield picture

    def every(self, start: float = 0.0, end: float = math.inf, *, roughly: bool = False) -> Iterator[Picture]:
        """Each picture of a span; or `roughly`, only those that are quick to decode."""
        decoder, reached = Decoder(self._timeline, start, roughly=roughly), -math.inf
        for slot in self._within(decoder, start, end):
            if slot.time > reached and (picture := self._picture(decoder, slot)) and picture.time < end - 1e-4:
                reached = picture.time
                yield picture

    def looks(self, gap: float, start: float = 0.0, end: float = math.inf) -> Iterator[Picture]:
        """Pictures that show everything on screen for `gap` seconds, and more only where they come cheap."""
        decoder = Decoder(self._timeline, start)
        for slot, alone in plan_looks(self._within(decoder, start, end), decoder, gap, start, end):
            if picture := self._picture(decoder, slot, alone):
                yield picture

    @staticmethod
    def _within(decoder: Decoder, start: float, end: float) -> Iterator[Slot]:
        for slot in decoder:
            if slot.time >= end - 1e-4:
                return
            if slot.key and slot.time <= start:
                decoder.skip_to(slot)
            if is_shown(slot, start, end):
                yield slot

    def _picture(self, decoder: Decoder, slot: Slot, alone: bool = False) -> Picture | None:
        decoded = decoder.decode(slot, alone=alone)
        if decoded is None:
            return None
        time, frame = decoded
        if self._display is None:
            self._display = Display(frame, float(self._timeline.stream.sample_aspect_ratio or 1))
        display = self._display
        render = functools.partial(display.render, frame)
        render_yuv = functools.partial(display.render_yuv, frame) if display.is_plain(frame) else None
        return Picture(max(time, 0.0), max(slot.until, time), display.width, display.height, render, render_yuv)
