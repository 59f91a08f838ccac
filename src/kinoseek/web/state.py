"""What the server keeps between requests."""

import collections
import itertools
import secrets
import tempfile
import threading
from pathlib import Path
from typing import Annotated, Generic, TypeVar

from fastapi import Depends, HTTPException, Request

from kinoseek.api.library import Library
from kinoseek.core.remote import as_path
from kinoseek.library.queries import Example
from kinoseek.web.folders import FolderQueue

Value = TypeVar("Value")


class Recent(Generic[Value]):
    """The last few things made, under names that cannot be guessed."""

    def __init__(self, most: int) -> None:
        self._most, self._values, self._lock = most, dict[str, Value](), threading.Lock()

    def add(self, value: Value) -> str:
        with self._lock:
            self._values[name := secrets.token_hex(12)] = value
            self._values = dict(itertools.islice(self._values.items(), max(0, len(self._values) - self._most), None))
        return name

    def get(self, name: str) -> Value:
        if (value := self._values.get(name)) is None:
            raise HTTPException(404, "That is no longer kept. Please send it again.")
        return value


class State:
    def __init__(self, library: Library, cpu: float | None) -> None:
        self.library, self.folders = library, FolderQueue(library, cpu)
        self._scratch = tempfile.TemporaryDirectory(prefix="kinoseek-", ignore_cleanup_errors=True)
        self.scratch = Path(self._scratch.name)
        self.examples = Recent[Example](100)
        # A folder is deleted when it drops out of here.
        self.exports = Recent[tuple[tempfile.TemporaryDirectory[str], Path]](4)
        self.previewing = collections.defaultdict[Path, threading.Lock](threading.Lock)

    def close(self) -> None:
        self.folders.close()
        self._scratch.cleanup()

    def path_of(self, file: str) -> Path:
        """The only way from a request to a file: it must be one that was indexed as a video or photo."""
        rows = self.library.store.execute("SELECT path FROM files WHERE id = ? AND key NOT NULL", (int(file, 16),))
        if not rows:
            raise HTTPException(404, "The library has no such file.")
        return as_path(rows[0][0])


async def _state(request: Request) -> State:
    return request.app.state.kinoseek


Server = Annotated[State, Depends(_state)]
