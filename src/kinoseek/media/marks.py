"""Copy a photo with the comment that tells our output from footage. Its pixels are not touched."""

import shutil
import struct
from typing import BinaryIO

from kinoseek.media.facts import EXPORT_MARK
from kinoseek.media.photo import png

_PNG_HEADER_BYTES = 33  # the signature and the IHDR chunk
_JPEG_START = b"\xff\xd8"
_JPEG_LEADING_SEGMENTS = (b"\xff\xe0", b"\xff\xe1")  # JFIF and Exif, which readers expect first
_JPEG_COMMENT = b"\xff\xfe"


def copy_marked(photo: BinaryIO, copy: BinaryIO) -> None:
    """Formats other than JPEG and PNG are copied as they are."""
    head = photo.read(_PNG_HEADER_BYTES)
    if head.startswith(png.SIGNATURE):
        copy.write(head + png.chunk(b"tEXt", b"Comment\0" + EXPORT_MARK.encode()))
    elif head.startswith(_JPEG_START):
        photo.seek(len(_JPEG_START))
        copy.write(_JPEG_START)
        _copy_leading_segments(photo, copy)
        copy.write(_jpeg_comment())
    else:
        copy.write(head)
    shutil.copyfileobj(photo, copy)


def _copy_leading_segments(photo: BinaryIO, copy: BinaryIO) -> None:
    """Later segments stay after the comment, as one of them may hold the distance to a gain map."""
    while True:
        header = photo.read(4)
        length = int.from_bytes(header[2:])
        if header[:2] not in _JPEG_LEADING_SEGMENTS or length < 2:
            photo.seek(photo.tell() - len(header))
            return
        copy.write(header + photo.read(length - 2))


def _jpeg_comment() -> bytes:
    return _JPEG_COMMENT + struct.pack(">H", len(EXPORT_MARK) + 2) + EXPORT_MARK.encode()
