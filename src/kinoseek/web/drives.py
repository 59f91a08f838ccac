"""Touch users' files without ever waiting long for them, and remember those that could not be read."""

import contextlib
import errno
import functools
import os
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import anyio
import anyio.to_thread

from kinoseek.core import patience
from kinoseek.core.errors import KinoseekError
from kinoseek.media.files import open_file
from kinoseek.media.identity import stamp
from kinoseek.web.jobs import IndexedFile
from kinoseek.web.pool import WorkerCrashError

Answer = TypeVar("Answer")

READ_SECONDS = 15.0  # a sleeping disk needs up to ten to spin up
_RETRY_SECONDS = 30.0
_MAX_READERS = 16
_OFFLINE = "The file is offline. Plug in its drive."


class UnreadableError(KinoseekError):
    """A file is there, but reading it fails or never ends."""


@dataclass(frozen=True, slots=True)
class FileVersion:
    size: int
    tag: str  # differs after any write


class FileReader:
    """Reads in threads of its own, so that a hung share takes none from the other routes."""

    def __init__(self) -> None:
        self.problems: dict[Path, str] = {}  # why each file could not be read when it was last tried
        self._stuck_until: dict[Path, float] = {}
        self._readers = anyio.CapacityLimiter(_MAX_READERS)

    async def version(self, file: IndexedFile) -> FileVersion:
        """Also shows that the file can be opened and read."""
        path = file.path
        if not file.is_present:
            raise FileNotFoundError(_OFFLINE)
        self.check(path)
        version = await self._patiently(path, functools.partial(_probe, path))
        self.problems.pop(path, None)
        return version

    async def read(self, path: Path, offset: int, size: int) -> bytes:
        """The file is closed between blocks, or Windows would not let it be moved while it is paused in a player."""
        return await self._patiently(path, functools.partial(_read, path, offset, size))

    def check(self, path: Path) -> None:
        """Fail at once for a file that has just kept somebody waiting."""
        if time.monotonic() < self._stuck_until.get(path, 0.0):
            raise self._unreadable(path, str(patience.no_answer().strerror))

    @contextlib.contextmanager
    def reporting(self, path: Path) -> Iterator[None]:
        """Turns a fault in reading `path` into an error that names it, and lists it among the problems."""
        try:
            yield
        except (FileNotFoundError, NotADirectoryError):
            raise FileNotFoundError(_OFFLINE) from None
        except WorkerCrashError as error:
            raise self._unreadable(path, "it crashed the decoder") from error
        except OSError as error:
            if error.errno == errno.ENOSPC:  # the temporary folder's fault
                raise
            if isinstance(error, TimeoutError):
                self._stuck_until[path] = time.monotonic() + _RETRY_SECONDS
            raise self._unreadable(path, error.strerror or str(error)) from error

    def _unreadable(self, path: Path, reason: str) -> UnreadableError:
        self.problems[path] = reason
        return UnreadableError(f"{path} cannot be read: {reason}.")

    async def _patiently(self, path: Path, call: Callable[[], Answer]) -> Answer:
        with self.reporting(path):
            return await anyio.to_thread.run_sync(
                patience.within, READ_SECONDS, path, call, limiter=self._readers, abandon_on_cancel=True
            )


def _probe(path: Path) -> FileVersion:
    _read(path, 0, 1)
    found = stamp(path)
    return FileVersion(found.size, found.version)


def _read(path: Path, offset: int, size: int) -> bytes:
    with open_file(path) as file:
        file.seek(offset, os.SEEK_SET)
        return file.read(size)
