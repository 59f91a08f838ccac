"""Read a file from its drive once, for its hash and for a decoder that jumps back and forth."""

import io
import math
import os
from collections import OrderedDict
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from kinoseek.media.files import open_file
from kinoseek.media.identity import BLOCK_BYTES, Digest, Identity, has_sample

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

_MAX_EARLY_BLOCKS = 64  # enough for the index at the end of a day-long MP4


class BlockFile(io.RawIOBase):
    """A file that is fetched in numbered blocks, and keeps the `capacity` that were used last.

    If it `hashes`, each block is hashed in its turn, and one that is fetched early is kept until then. `given` are
    blocks that another process has fetched.
    """

    def __init__(self, path: Path, given: Mapping[int, bytes], *, hashes: bool) -> None:
        self._file = file = open_file(path)
        self._size = file.seek(0, os.SEEK_END)
        self.block_count = math.ceil(self._size / BLOCK_BYTES)
        self.capacity = self.block_count
        self._digest = Digest(self._size, samples=has_sample(path)) if hashes else None
        self._position = 0
        self._hashed_count = 0
        self._early = dict(given) if hashes else {}
        self._kept = OrderedDict({} if hashes else given)
        if hasattr(file, "name"):  # FFmpeg takes a hint from its ending
            self.name = file.name

    @property
    def held(self) -> dict[int, bytes]:
        """The blocks that are in memory."""
        return {**self._kept, **self._early}

    def block(self, number: int) -> bytes:
        if number in self._kept:
            self._kept.move_to_end(number)
            return self._kept[number]
        block = self._early.get(number) or self._fetch(number)
        if self._digest is None or number < self._hashed_count:
            self._keep(number, block)
            return block
        self._early[number] = block
        while self._hashed_count in self._early or len(self._early) > _MAX_EARLY_BLOCKS:
            self._hash_next()
        return block

    def identity(self, tick: Callable[[], None]) -> Identity | None:
        """Hash what is left, calling `tick` after each block. None unless it `hashes`."""
        if self._digest is None:
            return None
        self.capacity = 0
        while self._hashed_count < self.block_count:
            self._hash_next()
            tick()
        return self._digest.identity()

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        position = (0, self._position, self._size)[whence] + offset
        # Outside the file, its own rules apply: an impossible place must raise what the decoders expect.
        self._position = position if 0 <= position <= self._size else self._file.seek(position)
        return self._position

    def read(self, size: int | None = -1) -> bytes:
        end = self._size if size is None or size < 0 else min(self._size, self._position + size)
        pieces = []
        while self._position < end:
            number, offset = divmod(self._position, BLOCK_BYTES)
            piece = memoryview(self.block(number))[offset : offset + end - self._position]
            if not piece:  # the file has shrunk
                break
            pieces.append(piece)
            self._position += len(piece)
        return b"".join(pieces)

    def readinto(self, buffer: "WriteableBuffer") -> int:
        space = memoryview(buffer).cast("B")
        data = self.read(len(space))
        space[: len(data)] = data
        return len(data)

    def __exit__(self, *exception: object) -> None:
        self._kept.clear()
        self._early.clear()
        self._file.close()
        self.close()

    def _fetch(self, number: int) -> bytes:
        start = number * BLOCK_BYTES
        self._file.seek(start)
        return self._file.read(max(0, min(BLOCK_BYTES, self._size - start)))

    def _hash_next(self) -> None:
        assert self._digest is not None
        number = self._hashed_count
        block = self._early.pop(number, None) or self._fetch(number)
        self._digest.add(block)
        self._hashed_count += 1
        self._keep(number, block)

    def _keep(self, number: int, block: bytes) -> None:
        self._kept[number] = block
        while len(self._kept) > self.capacity:
            self._kept.popitem(last=False)
