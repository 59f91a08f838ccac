"""Read a large PNG a few rows at a time (ISO/IEC 15948). Pillow decodes only whole pictures."""

import io
import os
import struct
import zlib
from collections.abc import Iterator
from typing import BinaryIO, NamedTuple

import numpy as np
from PIL import Image

from kinoseek.core.errors import MediaError
from kinoseek.media.photo.still import parsing

SIGNATURE = b"\x89PNG\r\n\x1a\n"
_CHUNK_HEAD = struct.Struct(">I4s")
_HEADER = struct.Struct(">IIBBBBB")
_CHECKSUM_BYTES = 4
_BLOCK_BYTES = 1 << 20
# By colour type, the channels that are stored, as places in RGBA. The other types take a byte or two a pixel anyway.
_STORED_CHANNELS = {2: [0, 1, 2], 4: [0, 3], 6: [0, 1, 2, 3]}
_NO_FILTER = b"\0"


class _Header(NamedTuple):
    width: int
    height: int
    bit_depth: int
    colour_type: int
    compression: int
    filtering: int
    interlacing: int


def exif_chunk(file: BinaryIO) -> bytes:
    return _read_chunk(file, b"eXIf")


def can_stream(file: BinaryIO) -> bool:
    header = _read_header(file)
    return header.colour_type in _STORED_CHANNELS and header.bit_depth in (8, 16) and not header.interlacing


def strips(file: BinaryIO, rows: int) -> Iterator[Image.Image]:
    """Each strip is decoded as a PNG of its own. It starts with the row above, to which the filters refer."""
    header = _read_header(file)
    clear_colour = _read_chunk(file, b"tRNS")
    channels = _STORED_CHANNELS[header.colour_type]
    sample_bytes = header.bit_depth // 8
    row_above = bytes(header.width * len(channels) * sample_bytes)
    pixels = _Inflater(_compressed_blocks(file))
    for top in range(0, header.height, rows):
        count = min(rows, header.height - top)
        filtered = pixels.read(count * (len(_NO_FILTER) + len(row_above)))
        content = _small_png(header._replace(height=count + 1), clear_colour, _NO_FILTER + row_above + filtered)
        with parsing():
            image = Image.open(io.BytesIO(content), formats=["PNG"])
            image.load()
        last_row = np.asarray(image.crop((0, count, header.width, count + 1)).convert("RGBA"))
        # Pillow keeps only the high byte of 16. Filters treat each byte apart, so the low one may be anything.
        row_above = last_row[..., channels].repeat(sample_bytes, axis=-1).tobytes()
        yield image.crop((0, 1, header.width, count + 1))


class _Inflater:
    """Decompresses no more than is asked for, however well the data was packed."""

    def __init__(self, blocks: Iterator[bytes]) -> None:
        self._blocks = blocks
        self._stream = zlib.decompressobj()

    def read(self, count: int) -> bytes:
        content = bytearray()
        while len(content) < count:
            block = self._stream.unconsumed_tail or next(self._blocks, b"")
            with parsing():
                inflated = self._stream.decompress(block, count - len(content))
            if not inflated and (not block or self._stream.eof):
                raise MediaError("the photo cannot be read: image file is truncated")
            content += inflated
        return bytes(content)


def _chunks(file: BinaryIO) -> Iterator[tuple[bytes, int]]:
    """The type and length of each chunk, with the file at its content."""
    file.seek(len(SIGNATURE), os.SEEK_SET)
    while len(head := file.read(_CHUNK_HEAD.size)) == _CHUNK_HEAD.size:
        length, kind = _CHUNK_HEAD.unpack(head)
        if kind == b"IEND" or not kind.isalpha():
            return
        following = file.tell() + length + _CHECKSUM_BYTES
        yield kind, length
        file.seek(following)


def _read_chunk(file: BinaryIO, wanted: bytes) -> bytes:
    for kind, length in _chunks(file):
        if kind == wanted:
            return file.read(min(length, _BLOCK_BYTES))
    return b""


def _read_header(file: BinaryIO) -> _Header:
    content = _read_chunk(file, b"IHDR")
    with parsing():
        return _Header(*_HEADER.unpack_from(content))


def _compressed_blocks(file: BinaryIO) -> Iterator[bytes]:
    for kind, length in _chunks(file):
        if kind == b"IDAT":
            for offset in range(0, length, _BLOCK_BYTES):
                block = file.read(min(_BLOCK_BYTES, length - offset))
                if not block:
                    return
                yield block


def _small_png(header: _Header, clear_colour: bytes, filtered: bytes) -> bytes:
    contents = {b"IHDR": _HEADER.pack(*header), b"tRNS": clear_colour, b"IDAT": zlib.compress(filtered, level=0)}
    chunks = [chunk(kind, content) for kind, content in contents.items() if content]
    return b"".join([SIGNATURE, *chunks, chunk(b"IEND", b"")])


def chunk(kind: bytes, content: bytes) -> bytes:
    checksum = zlib.crc32(content, zlib.crc32(kind))
    return _CHUNK_HEAD.pack(len(content), kind) + content + checksum.to_bytes(_CHECKSUM_BYTES)
