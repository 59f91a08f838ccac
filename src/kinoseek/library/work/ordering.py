"""Sort keys with room between any two, so that a move changes one row however long its list is.

A key is a fraction in base 256. Keys are drawn at random, so one that an undo brings back has not been taken meanwhile.
"""

import secrets

_WHOLE_BYTES = 5
_RANDOM_BYTES = 4


def key_between(low: bytes | None, high: bytes | None) -> bytes:
    """None stands for that end of the list."""
    low = low or bytes(_WHOLE_BYTES)
    if high is None:
        return (_number(low, _WHOLE_BYTES) + 1).to_bytes(_WHOLE_BYTES) + secrets.token_bytes(_RANDOM_BYTES)
    assert low < high
    width = _WHOLE_BYTES
    while _number(high, width) - _number(low, width) < 256**_RANDOM_BYTES:
        width += 1
    gap = _number(high, width) - _number(low, width)
    return (_number(low, width) + gap // 4 + secrets.randbelow(gap // 2)).to_bytes(width)


def keys_between(low: bytes | None, high: bytes | None, count: int) -> list[bytes]:
    """In rising order. Halving the gap keeps them short."""
    if count == 0:
        return []
    if high is None:
        keys = [key_between(low, None)]
        while len(keys) < count:
            keys.append(key_between(keys[-1], None))
        return keys
    middle = key_between(low, high)
    return [*keys_between(low, middle, count // 2), middle, *keys_between(middle, high, (count - 1) // 2)]


def _number(key: bytes, width: int) -> int:
    return int.from_bytes(key[:width].ljust(width, b"\0"))
