"""Read the rows of an SQLite file page by page, so that a lost page costs only what was on it.

SQL cannot reach the rows below a lost interior page, nor any row once the first page is lost, and Python's SQLite
bindings lack the recovery extension. The layout is that of https://www.sqlite.org/fileformat2.html.
"""

import contextlib
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

Value = int | float | str | bytes | None

_MAGIC = b"SQLite format 3\0"
_FILE_HEADER_BYTES = 100
_DEFAULT_PAGE_BYTES = 4096
_PAGE_SIZES = [2**power for power in range(9, 16)]
_TABLE_LEAF = 13
_INDEX_LEAF = 10
_INDEX_INTERIOR = 2
_POINTER_BYTES = 4
_INTEGER_BYTES = {1: 1, 2: 2, 3: 3, 4: 4, 5: 6, 6: 8}
_CONSTANTS = {0: None, 8: 0, 9: 1}
_FLOAT = 7
_FIRST_STRING = 12


class Record(NamedTuple):
    """A row of some table, or an entry of some index."""

    rowid: int | None  # None in an index, and in a table without row ids
    values: list[Value]


class PageFile:
    """A database file, opened as plain bytes."""

    def __init__(self, path: Path) -> None:
        size = path.stat().st_size
        self._file = path.open("rb", buffering=0)
        self._page_bytes = _DEFAULT_PAGE_BYTES
        header = self._page(1)[:_FILE_HEADER_BYTES]
        stated_page_bytes = _integer(header, 16, 2)
        if header.startswith(_MAGIC) and stated_page_bytes in _PAGE_SIZES:
            self._page_bytes = stated_page_bytes
        else:
            header = bytes(_FILE_HEADER_BYTES)
        self._page_count = size // self._page_bytes  # a page that was cut short would give records that end in zeros
        self._first_free_trunk = _integer(header, 32)
        self.is_truncated = size < _integer(header, 28) * self._page_bytes
        self.version = _integer(header, 60)  # SQLite's `user_version`; 0 if it is lost

    def close(self) -> None:
        self._file.close()

    def records(self) -> Iterator[Record]:
        """Every record that is whole, in the order of the file."""
        free = self._free_pages()
        for number in range(1, self._page_count + 1):
            if number not in free:
                yield from self._records_on(self._page(number), _FILE_HEADER_BYTES if number == 1 else 0)

    def _page(self, number: int) -> bytes:
        """What lies past the end, or on a bad sector, is read as zeros."""
        content = b""
        with contextlib.suppress(OSError):
            self._file.seek((number - 1) * self._page_bytes)
            content = self._file.read(self._page_bytes)
        return content.ljust(self._page_bytes, b"\0")

    def _free_pages(self) -> set[int]:
        """These may still hold rows that were deleted."""
        free: set[int] = set()
        trunk = self._first_free_trunk
        while 0 < trunk <= self._page_count and trunk not in free:
            free.add(trunk)
            page = self._page(trunk)
            count = _integer(page, _POINTER_BYTES)
            if count > self._page_bytes // _POINTER_BYTES - 2:
                break
            free.update(struct.unpack_from(f">{count}I", page, 2 * _POINTER_BYTES))
            trunk = _integer(page, 0)
        return free

    def _records_on(self, page: bytes, start: int) -> Iterator[Record]:
        kind = page[start]
        if kind not in (_TABLE_LEAF, _INDEX_LEAF, _INDEX_INTERIOR):
            return
        pointers = start + (12 if kind == _INDEX_INTERIOR else 8)
        end = pointers + 2 * _integer(page, start + 3, 2)
        for pointer in range(pointers, end if end <= len(page) else 0, 2):
            try:
                record = self._record_at(page, _integer(page, pointer, 2), kind)
            except (ValueError, IndexError, struct.error):
                continue
            yield record

    def _record_at(self, page: bytes, at: int, kind: int) -> Record:
        if kind == _INDEX_INTERIOR:
            at += _POINTER_BYTES
        size, at = _varint(page, at)
        rowid = None
        if kind == _TABLE_LEAF:
            rowid, at = _varint(page, at)
        local = self._local_bytes(size, kind)
        payload = page[at : at + local]
        if local < size:
            payload += self._overflow(_integer(page, at + local), size - local)
        if len(payload) != size:
            raise ValueError("the record is cut short")
        return Record(rowid, _values_in(payload))

    def _local_bytes(self, size: int, kind: int) -> int:
        """How much of a record lies on its own page."""
        usable = self._page_bytes
        max_local = usable - 35 if kind == _TABLE_LEAF else (usable - 12) * 64 // 255 - 23
        if size <= max_local:
            return size
        min_local = (usable - 12) * 32 // 255 - 23
        local = min_local + (size - min_local) % (usable - _POINTER_BYTES)
        return local if local <= max_local else min_local

    def _overflow(self, number: int, size: int) -> bytes:
        parts: dict[int, bytes] = {}
        for _ in range(0, size, self._page_bytes - _POINTER_BYTES):
            if not 1 < number <= self._page_count or number in parts:
                raise ValueError("the chain of pages is broken")
            page = self._page(number)
            parts[number] = page[_POINTER_BYTES:]
            number = _integer(page, 0)
        return b"".join(parts.values())[:size]


def _integer(data: bytes, at: int, size: int = _POINTER_BYTES) -> int:
    return int.from_bytes(data[at : at + size])


def _varint(data: bytes, start: int) -> tuple[int, int]:
    """A number that is not negative, and where it ends."""
    number = 0
    for at in range(start, start + 8):
        number = number << 7 | data[at] & 0x7F
        if data[at] < 0x80:
            return number, at + 1
    number = number << 8 | data[start + 8]
    if number >= 2**63:
        raise ValueError("no size or id of ours is negative")
    return number, start + 9


def _values_in(payload: bytes) -> list[Value]:
    header_bytes, type_at = _varint(payload, 0)
    at = header_bytes
    values: list[Value] = []
    while type_at < header_bytes:
        serial_type, type_at = _varint(payload, type_at)
        value, size = _value_at(payload, at, serial_type)
        values.append(value)
        at += size
    if at != len(payload):
        raise ValueError("the values do not fill the record")
    return values


def _value_at(payload: bytes, at: int, serial_type: int) -> tuple[Value, int]:
    """A value, and how many bytes it takes."""
    if serial_type >= _FIRST_STRING:
        size, is_text = divmod(serial_type - _FIRST_STRING, 2)
        content = payload[at : at + size]
        return (content.decode() if is_text else content), size
    if serial_type in _CONSTANTS:
        return _CONSTANTS[serial_type], 0
    if serial_type == _FLOAT:
        return struct.unpack_from(">d", payload, at)[0], 8
    if serial_type not in _INTEGER_BYTES:
        raise ValueError("a reserved type")
    size = _INTEGER_BYTES[serial_type]
    return int.from_bytes(payload[at : at + size], signed=True), size
