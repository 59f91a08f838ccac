"""A video whose pictures are taken from its proxy."""

import dataclasses
from typing import BinaryIO

from av.container import InputContainer

from kinoseek.core.types import MediaInfo
from kinoseek.media.video import Video

_SAME_LENGTH_SECONDS = 0.5  # a camera may close its two files some frames apart
_MIN_PROXY_SIDE = 224  # the shorter side; models see this many pixels


def is_same_length(seconds: float, other_seconds: float) -> bool:
    return abs(seconds - other_seconds) <= _SAME_LENGTH_SECONDS


class ProxiedVideo(Video):
    """Its pictures and their times are the proxy's. All else is the original's, which the caller closes."""

    def __init__(self, proxy_file: BinaryIO, original: Video) -> None:
        super().__init__(proxy_file)
        self._original = original
        self.file = original.file
        self.rate = original.rate
        self.stated_duration = original.stated_duration
        self.has_subtitles = original.has_subtitles

    @property
    def container(self) -> InputContainer:
        return self._original.container

    @property
    def info(self) -> MediaInfo:
        original = self._original.info
        return dataclasses.replace(original, damage=original.damage or super().info.damage)

    def checked_duration(self) -> float:
        return self._original.checked_duration()

    def can_stand_in(self) -> bool:
        """Whether the proxy is whole, as long as the original, and large enough."""
        if not is_same_length(super().checked_duration(), self._original.checked_duration()):
            return False
        return min(self.displayed_size()) >= _MIN_PROXY_SIDE and super().info.damage is None
