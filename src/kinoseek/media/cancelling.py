"""Open files so that long work on them can be cancelled, even while it only reads its way to a place."""

import contextlib
import io
import os
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, cast

from kinoseek.core.patience import Check
from kinoseek.media.clock import clock_may_jump
from kinoseek.media.files import open_file
from kinoseek.media.opening import Media, open_media
from kinoseek.media.video import Video

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer


def never_cancel() -> None:
    pass


@contextlib.contextmanager
def open_checked_file(path: Path, check: Check) -> Iterator[BinaryIO]:
    """A file that calls `check` before each read."""
    with open_file(path) as file, _checked(file, check) as checked:
        yield checked


@contextlib.contextmanager
def open_checked_media(path: Path, check: Check) -> Iterator[Media]:
    """As `open_media`. A broadcast stream, which may have to be read from its start, calls `check` meanwhile."""
    check()
    with open_media(path) as media:
        if isinstance(media, Video) and clock_may_jump(media.container):
            with _checked(media.file, check) as file, contextlib.closing(Video(file)) as video:
                yield video
        else:
            yield media


@contextlib.contextmanager
def _checked(file: BinaryIO, check: Check) -> Iterator[BinaryIO]:
    reader = _CheckedReader(file, check)
    try:
        yield cast(BinaryIO, reader)
    except Exception:
        if reader.cause is None:
            raise
    if reader.cause is not None:
        raise reader.cause


class _InterruptedReadError(Exception):
    """Stands for the cause while it passes through PyAV, which would lose a `KeyboardInterrupt`."""


class _CheckedReader(io.RawIOBase):
    """A file that calls a check before each read, and keeps what stopped it."""

    def __init__(self, file: BinaryIO, check: Check) -> None:
        self._file = file
        self._check = check
        self.cause: BaseException | None = None

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        return self._file.seek(offset, whence)

    def readinto(self, buffer: "WriteableBuffer") -> int:
        if self.cause is not None:  # FFmpeg may try again before it returns, and PyAV holds only one exception
            return 0
        try:
            self._check()
            space = memoryview(buffer)
            data = self._file.read(len(space))
            space[: len(data)] = data
            return len(data)
        except BaseException as error:
            self.cause = error
            raise _InterruptedReadError from error
