"""The few boxes of a QuickTime or MP4 file that PyAV does not reach (Apple's QuickTime File Format)."""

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
_EDIT_LIST = (b"moov", b"trak", b"edts", b"elst")
_DURATION_OFFSETS = {(b"moov", b"mvhd"): (16, 24), (b"moov", b"trak", b"tkhd"): (20, 28)}  # in versions 0 and 1
_NARROW = struct.Struct(">I")
_WIDE = struct.Struct(">Q")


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


def end_playback_at(movie: BinaryIO, duration: int) -> None:
    """Shorten the edit lists of a movie that FFmpeg wrote, so that players stop after `duration`, in its time scale.

    FFmpeg's own lists hide only what lies before the start.
    """
    for path, (narrow_offset, wide_offset) in _DURATION_OFFSETS.items():
        for start, _ in _find(movie, path):
            field = _duration_field(movie, start)
            _shorten(movie, start + (wide_offset if field is _WIDE else narrow_offset), field, duration)
    for start, _ in _find(movie, _EDIT_LIST):
        field = _duration_field(movie, start)
        movie.seek(start + 4)
        [edit_count] = _NARROW.unpack(movie.read(_NARROW.size))
        edit_bytes = 2 * field.size + 4  # its duration, where it starts in the media, and its speed
        remaining = duration
        for number in range(edit_count):
            remaining -= _shorten(movie, start + 8 + number * edit_bytes, field, remaining)


def _duration_field(movie: BinaryIO, start: int) -> struct.Struct:
    """A box of version 1 has times of 64 bits."""
    movie.seek(start)
    return _WIDE if movie.read(1) == b"\1" else _NARROW


def _shorten(movie: BinaryIO, position: int, field: struct.Struct, limit: int) -> int:
    movie.seek(position)
    [stated] = field.unpack(movie.read(field.size))
    duration = min(stated, limit)
    movie.seek(position)
    movie.write(field.pack(duration))
    return duration


def _contents(file: BinaryIO, path: tuple[bytes, ...], max_bytes: int) -> list[bytes]:
    """The start of each box at a path. The file's position is kept, as FFmpeg may be reading it too."""
    position = file.tell()
    try:
        contents = []
        for start, end in _find(file, path):
            file.seek(start)
            contents.append(file.read(min(end - start, max_bytes)))
        return contents
    finally:
        file.seek(position)


def _find(file: BinaryIO, path: tuple[bytes, ...]) -> list[tuple[int, int]]:
    spans = [(0, file.seek(0, os.SEEK_END))]
    for name in path:
        spans = [span for parent in spans for span in _children(file, *parent, name)][:_MAX_BOXES]
    return spans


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
