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
from kinoseek.media.facts import EXPORT_MARK
from kinoseek.media.looks import plan_looks
from kinoseek.media.packets import TIME_TOLERANCE, Slot, Timeline, is_shown
from kinoseek.media.pictures import Picture
from kinoseek.media.prediction import PredictionReader, shows_prediction
from kinoseek.media.scanning import FrameTable, PacketLog
from kinoseek.media.seams import Section, sections_of

_SEEK_SECONDS = 20.0  # nearer than this, reading on is as quick as seeking


class Video:
    """An open video. It serves one request at a time: a new one ends the last."""

    def __init__(self, file: BinaryIO) -> None:
        self.file = file
        self._timeline = Timeline(file)
        self._display: Display | None = None
        self._size: tuple[int, int] | None = None  # as displayed; known once a frame is decoded
        self._day = day_of_video(self._timeline.container.metadata)
        self.stated_duration = self._timeline.stated_duration  # a claim; see `checked_duration`
        self._looked_over = PacketLog()
        self.rate = self._timeline.rate
        self.has_subtitles = bool(self._timeline.container.streams.subtitles)
        self.trust_length = self._timeline.trust_length

    @property
    def container(self) -> InputContainer:
        """For its headers and tags. Reading packets from it would disturb the request under way."""
        return self._timeline.container

    @property
    def is_our_export(self) -> bool:
        return any(name.lower() == "comment" and text == EXPORT_MARK for name, text in self.container.metadata.items())

    @property
    def info(self) -> MediaInfo:
        """What is known so far. Duration and damage are complete once the video has been read to its end."""
        width, height = self.displayed_size()
        return MediaInfo("video", round(self._timeline.end, 3), width, height, self._timeline.damage, self._day)

    def close(self) -> None:
        self._timeline.container.close()

    def displayed_size(self) -> tuple[int, int]:
        """The pictures' width and height. If none has been decoded yet, this is a request."""
        if self._size is None:
            next(self.at([0.0]))
        assert self._size is not None
        return self._size

    def checked_duration(self) -> float:
        """The true length, from the last packets. It also completes `info`.

        Nothing is decoded, and only the file's end is read, unless its format allows no seeking.
        """
        self._timeline.read_to_end()
        return round(self._timeline.end, 6)

    def frame_times(self, start: float = 0.0, end: float = math.inf) -> list[float]:
        """When each frame shown within a span appears. Nothing is decoded."""
        decoder = Decoder(self._timeline, start)
        times = []
        for slot in self._within(decoder, start, end):
            decoder.skip_to(slot)
            times.append(slot.time)
        return times

    def sections(self, margin: float) -> list[Section]:
        """See `sections_of`. Nothing is decoded."""
        return sections_of(self._timeline, margin)

    def confirm_sections(self) -> None:
        """Raises `MediaError` if those read so far do not fit together, as where a broadcast stream's clock jumps."""
        if self._timeline.trial and not self._timeline.trial.holds:
            raise MediaError("its clock jumps")

    def abandon_sections(self) -> None:
        """Forget what they showed, before the video is read whole."""
        self._timeline.trial = None
        self._timeline.end = 0.0
        self._timeline.damage = None

    def keyframe_before(self, time: float) -> float:
        """When the last keyframe at or before a time is shown. Nothing is decoded."""
        slot = next(self._timeline.slots(time), None)
        return max(slot.time, 0.0) if slot else 0.0

    def at(self, times: Iterable[float]) -> Iterator[Picture]:
        """The picture on screen at each time, which must not decrease."""
        slot: Slot | None = None
        decoded_slot: Slot | None = None
        picture: Picture | None = None
        for time in times:
            if slot is None or (time > slot.until + _SEEK_SECONDS and self._timeline.seekable):
                decoder = Decoder(self._timeline, time)
                slots = filter(is_shown, decoder)
                slot = None
            while slot is None or slot.until <= time + TIME_TOLERANCE:
                following = next(slots, None)
                if following is None:
                    break
                slot = following
                if slot.key:
                    decoder.skip_to(slot)
            if slot is not None and slot is not decoded_slot:
                picture = self._picture(decoder, slot) or picture
                decoded_slot = slot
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
            slot = next(filter(is_shown, decoder), None)
            if slot is None:
                continue
            if slot.key:
                decoder.skip_to(slot)
            picture = self._picture(decoder, slot, alone=slot.key)
            if picture:
                yield picture

    def every(self, start: float = 0.0, end: float = math.inf, *, roughly: bool = False) -> Iterator[Picture]:
        """Each picture of a span; or `roughly`, only those that are quick to decode."""
        decoder = Decoder(self._timeline, start, roughly=roughly)
        reached = -math.inf
        for slot in self._within(decoder, start, end):
            picture = self._picture(decoder, slot) if slot.time > reached else None
            if picture and picture.time < end - TIME_TOLERANCE:
                reached = picture.time
                yield picture

    def looks(
        self, gap: float, start: float = 0.0, end: float = math.inf, *, from_first: bool = False
    ) -> Iterator[Picture]:
        """Pictures that show everything on screen for `gap` seconds, and more only where they come cheap."""
        decoder = Decoder(self._timeline, start)
        self._looked_over = PacketLog()
        slots = self._looked_over.noting(self._within(decoder, start, end))
        for slot, alone in plan_looks(slots, decoder, gap, start, end, from_first=from_first):
            picture = self._picture(decoder, slot, alone)
            if picture:
                yield picture

    def frames_looked_over(self) -> FrameTable:
        """All the frames that the latest `looks` went through, decoded or not."""
        return self._looked_over.table(is_ordered=self._timeline.has_times, is_seekable=self._timeline.seekable)

    def predictions(self) -> PredictionReader | None:
        """A request for what single packets predict, where the codec tells that."""
        return PredictionReader(self._timeline) if shows_prediction(self._timeline) else None

    @staticmethod
    def _within(decoder: Decoder, start: float, end: float) -> Iterator[Slot]:
        for slot in decoder:
            if slot.time >= end - TIME_TOLERANCE:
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
            self._size = self._display.width, self._display.height
        display = self._display
        render = functools.partial(display.render, frame)
        render_yuv = functools.partial(display.render_yuv, frame) if display.is_plain(frame) else None
        return Picture(max(time, 0.0), max(slot.until, time), display.width, display.height, render, render_yuv)
