"""Put the keyframes of an open GOP in their place, in a stream that stores no times of display.

The B-frames that come just after such a keyframe are shown before it. A decoder that starts there drops them.
"""

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from kinoseek.media.packets import Slot

_MAX_LEADING = 16
PLACEHOLDER_BYTES = 8


class _Headers(NamedTuple):
    picture: re.Pattern[bytes]  # where a picture begins
    leading: re.Pattern[bytes]  # what comes next if it is shown before the keyframe that it follows


def _headers(picture: bytes, leading: bytes) -> _Headers:
    return _Headers(re.compile(b"\0\0\1" + picture), re.compile(leading, re.DOTALL))


# The frame's type is in bits 2 to 4 of the second byte, after the number of the frame.
_MPEG = _headers(b"\0", rb".[\x18-\x1f\x58-\x5f\x98-\x9f\xd8-\xdf]")
_HEADERS = {
    "mpeg1video": _MPEG,
    "mpeg2video": _MPEG,
    "mpeg4": _headers(rb"\xb6", rb"[\x80-\xbf]"),  # vop_coding_type 2
    "h264": _headers(rb"[\x01\x21\x41\x61]", rb"[\x9c-\x9f\xa0-\xaf]"),  # a first slice, of type 6 or 1
    "hevc": _headers(rb"(?=[\x00-\x2b])", rb"[\x0c-\x13]"),  # RADL and RASL units
}


def with_keyframes_placed(slots: Iterator["Slot"], codec: str) -> Iterator["Slot"]:
    """Takes slots that are timed in decoding order. Each keyframe gets the time of the last frame that leads it."""
    headers = _HEADERS.get(codec)
    held: list[Slot] = []  # a keyframe and those that lead it
    for slot in slots:
        if held and not (headers and len(held) <= _MAX_LEADING and _leads(slot, held[0], headers)):
            yield from _rotated(held)
            held = []
        if held or slot.key:
            held.append(slot)
        else:
            yield slot
    yield from _rotated(held)


def _leads(slot: "Slot", key: "Slot", headers: _Headers) -> bool:
    # DivX and Xvid pack the first B-frame into the keyframe's packet, and later send an empty one in its stead.
    if slot.packet.size <= PLACEHOLDER_BYTES and any(_pictures_lead(key, headers)):
        return True
    return next(_pictures_lead(slot, headers), False)


def _pictures_lead(slot: "Slot", headers: _Headers) -> Iterator[bool]:
    """For each picture in a packet."""
    data = bytes(slot.packet)
    return (bool(headers.leading.match(data, start.end())) for start in headers.picture.finditer(data))


def _rotated(held: list["Slot"]) -> list["Slot"]:
    spans = [(slot.time, slot.until) for slot in held]
    for slot, span in zip(held, spans[-1:] + spans[:-1], strict=True):
        slot.time, slot.until = span
    return held
