"""What the server keeps between requests."""

import asyncio
import functools
import secrets
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, TypeVar

from fastapi import Depends, HTTPException, Request

from kinoseek.api.library import Library
from kinoseek.core.progress import Progress
from kinoseek.library.mounts import Mounts
from kinoseek.signals.retrieval import Example
from kinoseek.web.drives import Drives
from kinoseek.web.folders import FolderQueue
from kinoseek.web.jobs import IndexedFile
from kinoseek.web.pool import OnPart, WorkerPool
from kinoseek.web.scratch import RecentFiles, Scratch
from kinoseek.web.worker import Caller

Result = TypeVar("Result")

GONE = "That is no longer kept. Please send it again."
_MAX_EXAMPLES = 100
_MAX_PREVIEWS = 200
_MAX_EXPORTS = 4
_WATCHED = 10  # the niceness of work that somebody is looking at
_UNWATCHED = 19


class Examples:
    """The vectors of the last few uploads, under names that cannot be guessed."""

    def __init__(self) -> None:
        self._examples: dict[str, Example] = {}
        self._lock = threading.Lock()

    def add(self, example: Example) -> str:
        name = secrets.token_hex(12)
        with self._lock:
            self._examples[name] = example
            if len(self._examples) > _MAX_EXAMPLES:
                del self._examples[next(iter(self._examples))]
        return name

    def get(self, name: str) -> Example:
        example = self._examples.get(name)
        if example is None:
            raise HTTPException(404, GONE)
        return example


class State:
    """The library, and a pool of workers for each kind of heavy work, so that no kind waits for another."""

    def __init__(self, library: Library, cpu: float | None) -> None:
        self.library = library
        self.drives = Drives()
        self.scratch = Scratch()
        self.examples = Examples()
        self.previews = RecentFiles(self.scratch, _MAX_PREVIEWS)
        self.exports = RecentFiles(self.scratch, _MAX_EXPORTS)
        self.export_progress: Progress | None = None
        self.browser_types: dict[tuple[Path, str], str | None] = {}  # by path and version
        self.playback_pool = WorkerPool(2, niceness=_WATCHED, silence_seconds=60)
        self.upload_pool = WorkerPool(1, niceness=_UNWATCHED)
        self.export_pool = WorkerPool(1, niceness=_UNWATCHED)
        self._index_pool = WorkerPool(1, niceness=_UNWATCHED)
        self.folders = FolderQueue(library, cpu, self._index_pool)

    async def stop_work(self) -> None:
        pools = [self.playback_pool, self.upload_pool, self.export_pool, self._index_pool]
        await asyncio.gather(*(pool.close() for pool in pools))

    def close(self) -> None:
        self.scratch.close()

    def file(self, file_id: str) -> IndexedFile:
        """The only way from a request to a file: it must be one that was indexed as a video or photo."""
        catalogue = self.library.catalogue
        asset = catalogue.assets.get(int(file_id, 16))
        place = Mounts(catalogue).place_of(asset.id) if asset else None
        if asset is None or place is None:
            raise HTTPException(404, "The library has no such file.")
        return IndexedFile(place.source, asset.info.duration)

    async def decode(
        self, file: IndexedFile, job: Callable[[Caller], Result], on_part: OnPart = lambda part: None
    ) -> Result:
        """Run a job that reads `file` for a player. A file that cannot be read never takes a worker's turn."""
        await self.drives.version(file.path)
        with self.drives.reporting(file.path):
            check = functools.partial(self.drives.check, file.path)
            return await self.playback_pool.run(job, on_part=on_part, before=check)


async def _state(request: Request) -> State:
    return request.app.state.kinoseek


Server = Annotated[State, Depends(_state)]
