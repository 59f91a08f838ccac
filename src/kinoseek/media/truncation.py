"""Tell that a file is cut short, in the formats where FFmpeg just reports a shorter length."""

import os
import struct
import uuid
from collections.abc import Callable
from typing import BinaryIO

_ASF_FILE_PROPERTIES = uuid.UUID("8CABDCA1-A947-11CF-8EE4-00C00C205365").bytes_le
_ASF_SIZE_AND_FLAGS = struct.Struct("<40xQ40xI")
_ASF_IS_BROADCAST = 1  # its size was not known when the header was written
_OGG_PAGE_HEAD = struct.Struct("<5xB20xB")  # the flags, and the number of segments
_OGG_LAST_PAGE = 4
_TS_SYNC = 0x47
_TS_LAYOUTS = ((188, 188), (188, 192), (204, 204))  # from the last sync byte to the end, and between two of them
_PS_START = b"\0\0\1"
_PS_PACK = _PS_START + b"\xba"
_PS_FIRST_STREAM_ID = 0xBB
_GIF_SCREEN_BYTES = 13
_UNKNOWN_RIFF_SIZES = (0, 0x7FFFFFFF, 0xFFFFFFFF)
_WINDOW_BYTES = 1 << 16  # no Ogg page or MPEG packet is longer


def is_cut_short(file: BinaryIO, format_name: str) -> bool:
    """Whether the format's own structure shows it. The file's position is kept, as FFmpeg is reading it too."""
    check = _CHECKS.get(format_name)
    if check is None:
        return False
    position = file.tell()
    try:
        return check(file, file.seek(0, os.SEEK_END))
    finally:
        file.seek(position)


def _read(file: BinaryIO, offset: int) -> bytes:
    file.seek(max(0, offset))
    return file.read(_WINDOW_BYTES)


def _asf_is_cut_short(file: BinaryIO, size: int) -> bool:
    head = _read(file, 0)
    start = head.find(_ASF_FILE_PROPERTIES)
    if not 0 <= start <= len(head) - _ASF_SIZE_AND_FLAGS.size:
        return False
    stated_size, flags = _ASF_SIZE_AND_FLAGS.unpack_from(head, start)
    return not flags & _ASF_IS_BROADCAST and size < stated_size


def _wav_is_cut_short(file: BinaryIO, size: int) -> bool:
    head = _read(file, 0)
    stated_size = int.from_bytes(head[4:8], "little")  # of what follows; some writers count these eight bytes too
    return head.startswith(b"RIFF") and stated_size not in _UNKNOWN_RIFF_SIZES and size < stated_size


def _ogg_is_cut_short(file: BinaryIO, size: int) -> bool:
    tail = _read(file, size - _WINDOW_BYTES)
    start = tail.rfind(b"OggS\0")
    if not 0 <= start <= len(tail) - _OGG_PAGE_HEAD.size:
        return True
    flags, segments = _OGG_PAGE_HEAD.unpack_from(tail, start)
    table_start = start + _OGG_PAGE_HEAD.size
    page_end = table_start + segments + sum(tail[table_start : table_start + segments])
    return page_end > len(tail) or not flags & _OGG_LAST_PAGE


def _transport_stream_is_cut_short(file: BinaryIO, size: int) -> bool:
    """A cut between two packets leaves no trace, as the format is made to be cut."""
    tail = _read(file, size - _WINDOW_BYTES)
    if not any(tail[-188:]):  # recorders pad to a whole block
        return False
    return not any(set(tail[-last::-step][:3]) == {_TS_SYNC} for last, step in _TS_LAYOUTS)


def _program_stream_is_cut_short(file: BinaryIO, size: int) -> bool:
    tail = _read(file, size - _WINDOW_BYTES)
    pack = tail.rfind(_PS_PACK)
    if pack < 0:
        return False
    position = tail.find(_PS_START, pack + len(_PS_PACK))
    while position >= 0 and tail.startswith(_PS_START, position) and position + 6 <= len(tail):
        if tail[position + 3] < _PS_FIRST_STREAM_ID:
            return False
        position += 6 + int.from_bytes(tail[position + 4 : position + 6])
    return position > len(tail)


def _gif_is_cut_short(file: BinaryIO, size: int) -> bool:
    """Follow the blocks to the trailer. The last byte alone would not do, as some programs write after it."""
    screen = _read(file, 0)[:_GIF_SCREEN_BYTES]
    file.seek(_GIF_SCREEN_BYTES + _palette_bytes(screen[10:11]))
    while (introducer := file.read(1)) in (b"!", b","):
        if introducer == b",":  # a picture: its place and flags, its palette, and its code size
            file.read(_palette_bytes(file.read(9)[8:]))
        file.read(1)
        while (length := file.read(1)) not in (b"", b"\0"):
            file.read(length[0])
    return introducer == b""


def _palette_bytes(flags: bytes) -> int:
    bits = int.from_bytes(flags)
    return 3 * 2 ** ((bits & 7) + 1) if bits & 0x80 else 0


_CHECKS: dict[str, Callable[[BinaryIO, int], bool]] = {
    "asf": _asf_is_cut_short,
    "gif": _gif_is_cut_short,
    "mpeg": _program_stream_is_cut_short,
    "mpegts": _transport_stream_is_cut_short,
    "ogg": _ogg_is_cut_short,
    "wav": _wav_is_cut_short,
}
