"""Rewrite the parameters of an H.264 stream (ITU-T H.264, 7.3.2.1.1), so that a codec sees only the top of its frames.

A codec clears and walks a whole frame for each packet, however little of the packet it is given.
"""

import re

_FIRST_SET = 8  # where it begins in the header of MP4 and Matroska, after its length
_SIMPLE_PROFILES = (66, 77, 88)  # these have no fields for colour and depth
_FULL_COLOUR = 3


class _Bits:
    def __init__(self, data: bytes) -> None:
        self.text = "".join(f"{byte:08b}" for byte in data)
        self.position = 0

    def read(self, count: int) -> int:
        self.position += count
        return int(self.text[self.position - count : self.position], 2)

    def number(self) -> int:
        """An Exp-Golomb code: as many zeros as there are further digits, then the number plus one."""
        zeros = self.text.index("1", self.position) - self.position
        return self.read(2 * zeros + 1) - 1


def with_height_divided(header: bytes, divisor: int) -> bytes:
    """A header of an unusual form comes back as it is."""
    if header[:1] != b"\1":
        return header
    end = _FIRST_SET + int.from_bytes(header[_FIRST_SET - 2 : _FIRST_SET])
    bits = _Bits(header[_FIRST_SET:end].replace(b"\0\0\3", b"\0\0"))
    try:
        _skip_to_height(bits)
        start = bits.position
        rows = f"{bits.number() // divisor + 1:b}"
    except ValueError:
        return header
    text = bits.text[:start] + rows.zfill(2 * len(rows) - 1) + bits.text[bits.position :].rstrip("0")
    data = bytes(int(text[at : at + 8].ljust(8, "0"), 2) for at in range(0, len(text), 8))
    escaped = re.sub(rb"\x00\x00(?=[\x00-\x03])", b"\0\0\3", data)
    return header[: _FIRST_SET - 2] + len(escaped).to_bytes(2) + escaped + header[end:]


def _skip_to_height(bits: _Bits) -> None:
    bits.read(8)  # the kind of unit
    profile = bits.read(8)
    bits.read(16)  # constraints and level
    bits.number()  # id
    if profile not in _SIMPLE_PROFILES:
        if bits.number() == _FULL_COLOUR:
            bits.read(1)
        bits.number()  # depth of luma
        bits.number()  # depth of chroma
        bits.read(1)  # lossless
        if bits.read(1):
            raise ValueError("it has scaling matrices")
    bits.number()  # range of frame numbers
    order_type = bits.number()
    if order_type == 1:
        raise ValueError("it has a cycle of frame orders")
    if order_type == 0:
        bits.number()
    bits.number()  # reference frames
    bits.read(1)  # gaps in frame numbers
    bits.number()  # width
