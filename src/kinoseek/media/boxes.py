"""Read the few boxes of a QuickTime or MP4 file that PyAV does not show (Apple's QuickTime File Format)."""

import contextlib
import os
import struct
from collections.abc import Iterator
from fractions import Fraction
from typing import BinaryIO

_HEADER = struct.Struct(">I4s")
_MAX_BOXES = 64  # side by side; a fragmented file has thousands, all after those that we want
_MAX_XML_BYTES = 1 << 16
_SAMPLE_DESCRIPTION = (b"moov", b"trak", b"mdia", b"minf", b"stbl", b"stsd")
# Version and count, the entry's size, its format, reserved bytes and flags, then its time scale and frame duration.
_TIMECODE_ENTRY = struct.Struct(">12x4s16xII")


def data_formats(file: BinaryIO) -> dict[bytes, Fraction | None]:
    """The format of each track, such as `rtmd`. For `tmcd`, also the rate of its timecode."""
    formats: dict[bytes, Fraction | None] = {}
    for entry in _contents(file, _SAMPLE_DESCRIPTION, _TIMECODE_ENTRY.size):
        name, time_scale, frame_duration = _TIMECODE_ENTRY.unpack(entry.ljust(_TIMECODE_ENTRY.size, b"\0"))
        has_rate = name == b"tmcd" and time_scale and frame_duration
        formats.setdefault(name, Fraction(time_scale, frame_duration) if has_rate else None)
    return formats


def sony_xml(file: BinaryIO) -> str:
    """The description that an XAVC camera appends to its file."""
    return b"".join(_contents(file, (b"meta",), _MAX_XML_BYTES)).decode(errors="replace")


def _contents(file: BinaryIO, path: tuple[bytes, ...], max_bytes: int) -> list[bytes]:
    """The start of each box at a path. The file's position is kept, as FFmpeg may be reading it too."""
    position = file.tell()
    try:
        spans = [(0, file.seek(0, os.SEEK_END))]
        for name in path:
            spans = [span for parent in spans for span in _children(file, *parent, name)][:_MAX_BOXES]
        contents = []
        for start, end in spans:
            file.seek(start)
            contents.append(file.read(min(end - start, max_bytes)))
        return contents
    finally:
        file.seek(position)


def _children(file: BinaryIO, start: int, end: int, wanted: bytes) -> Iterator[tuple[int, int]]:
    """Where the content of each box of one name starts and ends."""
    with contextlib.suppress(struct.error):  # a file that is cut short
        for _ in range(_MAX_BOXES):
            if start + _HEADER.size > end:
                return
            file.seek(start)
            size, name = _HEADER.unpack(file.read(_HEADER.size))
            if size == 1:  # too large for 32 bits
                [size] = struct.unpack(">Q", file.read(8))
            content = file.tell()
            if size < content - start:  # 0 means "to the end"; anything else is damage
                size = end - start
            if name == wanted:
                yield content, max(content, min(start + size, end))
            start += size
