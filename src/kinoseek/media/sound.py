"""A file with sound and no picture, as media."""

import contextlib
import functools
import math
from collections.abc import Iterable, Iterator
from typing import BinaryIO, NoReturn

import av

from kinoseek.core.errors import MediaError, NoPictureError
from kinoseek.core.types import MediaInfo
from kinoseek.media import packets
from kinoseek.media.audio import sound_streams
from kinoseek.media.clock import clock_may_jump
from kinoseek.media.dates import day_of_sound
from kinoseek.media.facts import EXPORT_MARK
from kinoseek.media.pictures import Picture
from kinoseek.media.truncation import is_cut_short

_FORMATS_WITHOUT_LENGTH = ("aac", "ac3", "amr")  # FFmpeg guesses theirs from the bit rate


class Sound:
    """A recording. Cover art is not a picture of it."""

    def __init__(self, file: BinaryIO) -> None:
        self.file = file
        self.container = packets.open_container(file)  # for its headers and tags
        if not sound_streams(self.container):
            has_sound = bool(self.container.streams.audio)
            self.container.close()
            raise MediaError("no sound can be decoded") if has_sound else NoPictureError("no picture and no sound")
        self.stated_duration = max(0, self.container.duration or 0) / av.time_base
        self.has_subtitles = bool(self.container.streams.subtitles)
        tags = {name.lower(): value for name, value in self.container.metadata.items()}
        self.is_our_export = tags.get("comment") == EXPORT_MARK

    def close(self) -> None:
        self.container.close()

    @functools.cached_property
    def info(self) -> MediaInfo:
        """Its length is that of its packets, whatever the header says."""
        end = 0.0
        if self.stated_duration <= packets.MAX_SECONDS and self._states_length():
            end = self._find_end(self.stated_duration - packets.TAIL_SECONDS)
        end = end or self._find_end(0.0)
        if not end:
            raise MediaError("no sound can be decoded")
        packets.check_within_limit(end)
        return MediaInfo("sound", round(end, 3), None, None, self._damage(end), day_of_sound(self.container.metadata))

    def checked_duration(self) -> float:
        return self.info.duration

    def looks(self, gap: float, start: float = 0.0, end: float = math.inf) -> Iterator[Picture]:
        return iter(())

    def frame_times(self, start: float = 0.0, end: float = math.inf) -> list[float]:
        _refuse_pictures()

    def at(self, times: Iterable[float]) -> Iterator[Picture]:
        _refuse_pictures()

    near = at

    def every(self, start: float = 0.0, end: float = math.inf, *, roughly: bool = False) -> Iterator[Picture]:
        _refuse_pictures()

    def _states_length(self) -> bool:
        name = self.container.format.name
        if name == "mp3":  # only with an encoder's header, which also gives it a late start
            return bool(self.container.start_time)
        return name not in _FORMATS_WITHOUT_LENGTH and not clock_may_jump(self.container)

    def _find_end(self, start: float) -> float:
        """When the packets from `start` on end, or 0 if there are none."""
        end = 0.0
        total_length = 0.0
        with packets.open_container(self.file) as container, contextlib.suppress(av.FFmpegError, IndexError):
            streams = sound_streams(container)
            origin = (container.start_time or 0) / av.time_base
            if start > 0:
                container.seek(int((start + origin) * av.time_base))
            is_timed_by_lengths = clock_may_jump(container)
            for packet in container.demux(streams[:1] if is_timed_by_lengths else streams):
                if packet.size:
                    total_length += float((packet.duration or 0) * packet.time_base)
                    end = total_length if is_timed_by_lengths else max(end, packets.end_of(packet) - origin)
        return end

    def _damage(self, end: float) -> str | None:
        origin = max(0, self.container.start_time or 0) / av.time_base
        if self._states_length() and origin + end < self.stated_duration - packets.SHORTFALL_SECONDS:
            return packets.describe_shortfall(end, self.stated_duration)
        return packets.describe_shortfall(end) if is_cut_short(self.file, self.container.format.name) else None


def _refuse_pictures() -> NoReturn:
    raise NoPictureError("sound only, no picture")
