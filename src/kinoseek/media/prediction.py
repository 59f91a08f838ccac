"""How much of an H.264 frame its encoder predicted from other frames, read from that frame's packet alone.

The packet says of each block what it is predicted from, and that can be parsed without the frames referred to. The
picture comes out wrong, but costs one frame where a true one costs all those since the keyframe.
"""

import contextlib
import math
from collections import deque
from collections.abc import Iterator
from typing import Any, NamedTuple

import av
import numpy as np
from av.sidedata.motionvectors import MotionVectors
from av.video.frame import PictureType
from numpy.typing import NDArray

from kinoseek.core.types import Integers
from kinoseek.media.decode import PROGRESSIVE
from kinoseek.media.packets import TIME_TOLERANCE, Slot, Timeline
from kinoseek.media.parameters import with_height_divided

_OPTIONS = {
    "flags2": "+export_mvs+showall",
    "flags": "+output_corrupt",
    "skip_loop_filter": "all",
    "ec": "0",  # concealment would invent motion
}
_MIN_MARGIN = 0.14  # of each side is left out, as captions and logos outlast a cut
_MAX_MARGIN = 0.4
_GLANCED_SHARE = 0.09  # of a packet's bytes
_GLANCED_PARTS = 3  # a glance reaches no lower than the first of this many parts of the height
_MIN_GLANCED_BYTES = 1500
_BLOCK_SIDE = 16
_GARBLED_BLOCKS = 6  # are made of the padding where a packet was cut off
_KEPT_PACKETS = 80
_READ_ON_SECONDS = 2.0
_LEAD_PACKETS = 3


class _Blocks(NamedTuple):
    """Those of a frame's blocks that are predicted from before it."""

    x: Integers  # of the centre
    y: Integers
    areas: Integers
    has_moved: NDArray[np.bool_]

    @classmethod
    def of(cls, vectors: MotionVectors) -> "_Blocks":
        rows = vectors.to_ndarray()
        is_from_before = rows["source"] < 0
        areas = rows["w"].astype(np.int32) * rows["h"]
        has_moved = np.logical_or(rows["motion_x"], rows["motion_y"])
        return cls(*(column[is_from_before] for column in (rows["dst_x"], rows["dst_y"], areas, has_moved)))


_NO_BLOCKS = _Blocks(np.zeros(0, int), np.zeros(0, int), np.zeros(0, int), np.zeros(0, bool))


def shows_prediction(timeline: Timeline) -> bool:
    """FFmpeg gives no motion vectors for HEVC, VP9 or AV1. An interlaced frame may come as two packets."""
    codec = timeline.stream.codec_context
    is_readable = codec.codec.canonical_name == "h264" and codec.field_order in PROGRESSIVE
    return is_readable and timeline.has_times and timeline.seekable


class PredictionReader:
    """Reads a timeline's packets in any order, with codecs of its own."""

    def __init__(self, timeline: Timeline) -> None:
        self._timeline = timeline
        header = timeline.stream.codec_context.extradata or b""
        # In MP4 and Matroska each unit of a packet begins with its length. Elsewhere start codes divide them.
        self._length_bytes = (header[4] & 3) + 1 if len(header) > 4 and header[0] == 1 else 0
        self._height = timeline.stream.codec_context.height
        self._whole_codec = _parsing_codec(header)
        self._top_codec = _parsing_codec(with_height_divided(header, _GLANCED_PARTS))
        self._slots: Iterator[Slot] = iter(())
        self._recent: deque[Slot] = deque(maxlen=_KEPT_PACKETS)  # in decoding order

    def predicted_share(self, time: float, bar_share: float = 0.0) -> float | None:
        """How much of a frame comes from those shown before it. None for an I-frame, or if the packet does not tell.

        Black bars outlast a cut, so `bar_share` of each side is left out.
        """
        parsed = self._blocks(time, whole=True)
        if parsed is None:
            return None
        blocks, frame = parsed
        margin = max(bar_share, _MIN_MARGIN)
        in_columns, width = _within_margins(blocks.x, frame.width, margin)
        in_rows, height = _within_margins(blocks.y, frame.height, margin)
        return int(blocks.areas[in_columns & in_rows].sum()) / (width * height)

    def glance(self, time: float, bar_share: float = 0.0) -> float | None:
        """The same of the frame's top alone, in a fraction of the time. It counts only blocks that have moved."""
        parsed = self._blocks(time, whole=False)
        if parsed is None:
            return None
        blocks, frame = parsed
        in_columns, width = _within_margins(blocks.x, frame.width, bar_share)
        is_counted = in_columns & blocks.has_moved
        area = int(blocks.areas[is_counted].sum()) - _GARBLED_BLOCKS * _BLOCK_SIDE**2
        if area <= 0:
            return 0.0
        # How far the parsing got is not told, but it was at least as far as these blocks go.
        height = max(int(np.ptp(blocks.y[is_counted])) + _BLOCK_SIDE, _GLANCED_SHARE * self._height)
        return min(1.0, area / (width * height))

    def _blocks(self, time: float, *, whole: bool) -> tuple[_Blocks, av.VideoFrame] | None:
        position = self._position_of(time)
        if position is None:
            return None
        packets = [self._packet_of(self._recent[position], whole=whole)]
        # Where the frames' numbers wrap round, the codec makes no stand-in for the missing ones, and parses nothing.
        # That looks like a frame with no predicted block, so earlier packets are put first until one is parsed.
        while True:
            frames = _parse(self._whole_codec if whole else self._top_codec, packets)
            frame = frames.pop(packets[-1].pts, None)
            if frame is None or frame.pict_type == PictureType.I:
                return None
            vectors = _vectors_of(frame)
            if vectors is not None:
                return _Blocks.of(vectors), frame
            if any(lead.key_frame or _vectors_of(lead) is not None for lead in frames.values()):
                return _NO_BLOCKS, frame
            if len(packets) > min(_LEAD_PACKETS, position):
                return None
            packets.insert(0, self._packet_of(self._recent[position - len(packets)], whole=False))

    def _position_of(self, time: float) -> int | None:
        for position, slot in enumerate(self._recent):
            if abs(slot.time - time) < TIME_TOLERANCE:
                return position
        if not self._recent or not 0 < time - self._recent[-1].time < _READ_ON_SECONDS:
            self._recent.clear()
            self._slots = self._timeline.slots(time)
        for slot in self._slots:
            self._recent.append(slot)
            if slot.key:
                self._take_parameters(slot)
            if abs(slot.time - time) < TIME_TOLERANCE:
                return len(self._recent) - 1
            if slot.time > time + _READ_ON_SECONDS:
                break
        return None

    def _take_parameters(self, key: Slot) -> None:
        """In clips that were joined without encoding, a keyframe may bring new rules for parsing."""
        for codec in (self._whole_codec, self._top_codec):
            codec.skip_frame = "ALL"
            _parse(codec, [self._packet_of(key, whole=False)])
            codec.skip_frame = "DEFAULT"

    def _packet_of(self, slot: Slot, *, whole: bool) -> "av.Packet[Any]":
        packet = slot.packet
        size = max(_MIN_GLANCED_BYTES, int(_GLANCED_SHARE * packet.size))
        if not whole and size < packet.size:
            packet = av.Packet(_shortened(bytearray(memoryview(packet)[:size]), self._length_bytes))
        packet.pts = slot.number
        return packet


def _parsing_codec(header: bytes) -> av.VideoCodecContext:
    codec = av.CodecContext.create("h264", "r")
    codec.extradata = header
    codec.options = dict(_OPTIONS)
    codec.thread_count = 1
    return codec


def _parse(codec: av.VideoCodecContext, packets: "list[av.Packet[Any]]") -> dict[int | None, av.VideoFrame]:
    """The frames, by the `pts` of their packets."""
    codec.flush_buffers()
    frames = []
    for packet in [*packets, None]:
        with contextlib.suppress(av.FFmpegError):
            frames += codec.decode(packet)
    return {frame.pts: frame for frame in frames}


def _shortened(start: bytearray, length_bytes: int) -> bytes:
    """The start of a packet, with the length of its last unit put right."""
    position = 0
    while length_bytes and position + length_bytes < len(start):
        body = position + length_bytes
        length = min(int.from_bytes(start[position:body]), len(start) - body)
        start[position:body] = length.to_bytes(length_bytes)
        position = body + length
    return bytes(start[: position or None])


def _vectors_of(frame: av.VideoFrame) -> MotionVectors | None:
    vectors = frame.side_data.get("MOTION_VECTORS")
    return vectors if isinstance(vectors, MotionVectors) else None


def _within_margins(centres: Integers, length: int, margin: float) -> tuple[NDArray[np.bool_], int]:
    """Which blocks lie in the macroblocks that are clear of a margin at each end, and how long a run those make."""
    count = math.ceil(length / _BLOCK_SIDE)
    skipped = min(math.ceil(min(margin, _MAX_MARGIN) * count), (count - 1) // 2)
    start = skipped * _BLOCK_SIDE
    end = (count - skipped) * _BLOCK_SIDE
    return (start <= centres) & (centres < end), end - start
