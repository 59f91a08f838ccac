"""Decode on a device, for as long as it is seen to give what software does."""

import contextlib
import logging
import math
from collections.abc import Sequence
from typing import Any

import av
import numpy as np
from av.codec.hwaccel import HWAccel, hwdevices_available
from av.stream import Stream

from kinoseek.media.colour import Display

log = logging.getLogger(__name__)

# A container may state these where the stream itself does not.
_PARAMETERS = ("width", "height", "extradata", "color_range", "color_primaries", "color_trc", "colorspace")
_CHECKED_FRAMES = 4  # of any kind, and as many that are predicted from others
_CHECKED_SIZE = (320, 180)
_MAX_DIFFERENCE = 3  # of 255; older codecs, such as MPEG-2, leave some rounding to the decoder
_MAX_UNMATCHED = 32  # more than reordering and threads can hold back
_MAX_HISTORY_BYTES = 100_000_000


def on_device(software: av.VideoCodecContext, devices: Sequence[str]) -> "HardwareCodec | None":
    """A codec on the first of the devices that takes the stream, if any does."""
    for device in devices:
        hardware = _open_on(device, software)
        if hardware is not None:
            return HardwareCodec(hardware, software)
    return None


def _open_on(device: str, software: av.VideoCodecContext) -> av.VideoCodecContext | None:
    if device not in hwdevices_available():
        return None
    try:
        # By the codec's own name, as the decoder that FFmpeg prefers for AV1 is for software only.
        codec = av.CodecContext.create(software.codec.canonical_name, "r", HWAccel(device, None, False))
    except (av.FFmpegError, ValueError) as error:
        log.debug("There is no %s decoder: %s", device, error)
        return None
    if not isinstance(codec, av.VideoCodecContext) or not codec.is_hwaccel:  # PyAV does not raise for that
        return None
    for name in _PARAMETERS:
        setattr(codec, name, getattr(software, name))
    codec.thread_count = 1
    return codec


class HardwareCodec:
    """Stands in for a software codec. Packets must carry their times, and frames come in the order of those.

    Both decode the first frames, and again the first that are predicted from others. If the device's pictures differ,
    or whenever it fails, software decodes the latest packets again and does all the rest. No frame is lost.
    """

    def __init__(self, hardware: av.VideoCodecContext, software: av.VideoCodecContext) -> None:
        self.software = software
        self.skip_frame: Any = "DEFAULT"
        self._hardware: av.VideoCodecContext | None = hardware
        self._is_checking = True
        self._checked_count = 0
        self._checked_predicted_count = 0
        self._expected: dict[int | None, av.VideoFrame] = {}  # by time: from software, and not yet from the device
        self._unchecked: dict[int | None, av.VideoFrame] = {}  # the other way round
        self._history: list[tuple[av.Packet[Stream], Any]] = []  # from the last keyframe but one, with `skip_frame`
        self._history_bytes = 0
        self._latest_given = -math.inf  # after a change of codec, the other may give the same frames again

    @property
    def is_on_device(self) -> bool:
        """Whether the device has passed its check, and not failed since."""
        return self._hardware is not None and not self._is_checking

    @property
    def _predicts_well(self) -> bool:
        return self._checked_predicted_count >= _CHECKED_FRAMES

    def flush_buffers(self) -> None:
        self.software.flush_buffers()
        if self._hardware is not None:
            self._hardware.flush_buffers()
        self._expected.clear()
        self._unchecked.clear()
        self._history.clear()
        self._history_bytes = 0
        self._latest_given = -math.inf

    def decode(self, packet: "av.Packet[Stream] | None") -> list[av.VideoFrame]:
        frames = []
        for frame in self._decode(packet):
            if frame.pts is not None and frame.pts > self._latest_given:
                self._latest_given = frame.pts
                frames.append(frame)
        return frames

    def _decode(self, packet: "av.Packet[Stream] | None") -> list[av.VideoFrame]:
        if self._hardware is None:
            return _fed(self.software, packet, self.skip_frame)
        caught_up = []
        if packet and not packet.is_keyframe and not self._is_checking and not self._predicts_well:
            caught_up = self._catch_up()
            self._is_checking = True
        try:
            frames = _fed(self._hardware, packet, self.skip_frame)
            if self._history_bytes > _MAX_HISTORY_BYTES:
                raise OverflowError("the keyframes are too far apart to start again from")
        except (av.FFmpegError, OverflowError) as error:
            self._give_up(str(error))
            caught_up += [] if self._is_checking else self._catch_up()
            return caught_up + _fed(self.software, packet, self.skip_frame)
        self._remember(packet)
        return caught_up + self._check(packet, frames) if self._is_checking else frames

    def _check(self, packet: "av.Packet[Stream] | None", from_device: list[av.VideoFrame]) -> list[av.VideoFrame]:
        """Software's frames for the packet; and once the check is passed, those that the device is ahead by."""
        self._unchecked.update((frame.pts, frame) for frame in from_device)
        frames = _fed(self.software, packet, self.skip_frame)
        self._expected.update((frame.pts, frame) for frame in frames if (frame.pts or 0) > self._latest_given)
        times = self._expected.keys() & self._unchecked.keys()
        self._checked_count += len(times)
        self._checked_predicted_count += sum(not self._expected[time].key_frame for time in times)
        are_alike = all(_look_alike(self._expected.pop(time), self._unchecked.pop(time)) for time in times)
        unmatched = len(self._expected) + len(self._unchecked)
        if not are_alike or unmatched > (_MAX_UNMATCHED if packet else 0):
            self._give_up("its pictures differ from software's")
            return frames
        needs_prediction = any(not earlier.is_keyframe for earlier, _ in self._history)
        if self._checked_count < _CHECKED_FRAMES or (needs_prediction and not self._predicts_well):
            return frames
        self._is_checking = False
        self._expected.clear()
        return frames + list(self._unchecked.values())

    def _catch_up(self) -> list[av.VideoFrame]:
        """Bring software to where the device is."""
        self._unchecked.clear()
        self.software.flush_buffers()
        frames = []
        for packet, skip_frame in self._history:
            with contextlib.suppress(av.FFmpegError):  # frames that lead a keyframe lack what they refer to
                frames += _fed(self.software, packet, skip_frame)
        return frames

    def _remember(self, packet: "av.Packet[Stream] | None") -> None:
        if packet is None:
            return
        if packet.is_keyframe:
            keys = [place for place, (earlier, _) in enumerate(self._history) if earlier.is_keyframe]
            del self._history[: keys[-1] if keys else 0]
            self._history_bytes = sum(earlier.size for earlier, _ in self._history)
        self._history.append((packet, self.skip_frame))
        self._history_bytes += packet.size

    def _give_up(self, reason: str) -> None:
        log.debug("Decoding goes on in software: %s", reason)
        self._hardware = None


def _fed(codec: av.VideoCodecContext, packet: "av.Packet[Stream] | None", skip_frame: Any) -> list[av.VideoFrame]:
    codec.skip_frame = skip_frame
    return codec.decode(packet)


def _look_alike(expected: av.VideoFrame, found: av.VideoFrame) -> bool:
    """As they would be shown, so that wrong tags of colour count too."""
    if (expected.width, expected.height) != (found.width, found.height):
        return False
    display = Display(expected, 1.0)
    try:
        pictures = [display.render(frame, *_CHECKED_SIZE, "area").astype(np.int16) for frame in (expected, found)]
    except (av.FFmpegError, ValueError):
        return False
    return bool(np.abs(pictures[0] - pictures[1]).max() <= _MAX_DIFFERENCE)
