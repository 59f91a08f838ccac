"""PNG files written by hand, for sizes and layouts that would be slow or impossible through Pillow."""

import struct
import zlib


def chunk(kind, content):
    return struct.pack(">I", len(content)) + kind + content + struct.pack(">I", zlib.crc32(kind + content))


def save_clear_png(path, side):
    """A square of RGBA zeros. One compressed row is repeated, which a full flush allows."""
    row = bytes(1 + 4 * side)
    deflater = zlib.compressobj(wbits=-15)
    packed_row = deflater.compress(row) + deflater.flush(zlib.Z_FULL_FLUSH)
    checksum = (len(row) * side % 65521) << 16 | 1  # Adler-32 of zeros
    pixels = b"\x78\x9c" + packed_row * side + deflater.flush() + struct.pack(">I", checksum)
    header = struct.pack(">IIBBBBB", side, side, 8, 6, 0, 0, 0)
    path.write_bytes(b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", pixels) + chunk(b"IEND", b""))
    return path
