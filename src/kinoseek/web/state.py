"""What the server keeps between requests."""

import asyncio
import contextlib
import functools
import secrets
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Generic, TypeVar

import anyio
from fastapi import Depends, HTTPException, Request

from kinoseek.api.library import Library
from kinoseek.core.progress import Progress
from kinoseek.core.remote import as_path
from kinoseek.dialogue.ask import Answer
from kinoseek.dialogue.respondent import Respondent
from kinoseek.library.assets import Asset, asset_id_of
from kinoseek.library.mounts import Mounts
from kinoseek.signals.retrieval import Example
from kinoseek.web import jobs
from kinoseek.web.drives import FileReader
from kinoseek.web.folder_queue import FolderQueue
from kinoseek.web.jobs import FileInspection, IndexedFile
from kinoseek.web.pool import JobPool, OnPart, ServerStoppingError, ignore_part
from kinoseek.web.scratch import RecentFiles, Scratch
from kinoseek.web.worker import Caller

Result = TypeVar("Result")
Kept = TypeVar("Kept")

GONE = "That is no longer kept. Please send it again."
_NO_SUCH_FILE = "The library has no such file."
_MAX_RECENT = 100
_MAX_PREVIEWS = 200
_MAX_EXPORTS = 4
_MAX_SEARCHES = 8  # at once
_WATCHED = 10  # the niceness of work that somebody is looking at
_UNWATCHED = 19
_SILENCE_SECONDS = 60


@dataclass(frozen=True, slots=True)
class Upload:
    example: Example
    thumbnail: bytes


class Recent(Generic[Kept]):
    """The last few things of a kind, under names that cannot be guessed. `gone` is said of any other name."""

    def __init__(self, gone: str) -> None:
        self._gone = gone
        self._kept: dict[str, Kept] = {}

    def add(self, thing: Kept) -> str:
        name = secrets.token_hex(12)
        self._kept[name] = thing
        if len(self._kept) > _MAX_RECENT:
            del self._kept[next(iter(self._kept))]
        return name

    def get(self, name: str) -> Kept:
        thing = self._kept.get(name)
        if thing is None:
            raise HTTPException(404, self._gone)
        return thing


class State:
    """The library, and threads or workers for each kind of work, so that no kind waits for another."""

    def __init__(self, library: Library, cpu: float | None, respondent: Respondent) -> None:
        self.library = library
        self.respondent = respondent
        self.drives = FileReader()
        self.scratch = Scratch()
        self.uploads = Recent[Upload](GONE)
        self.conversations = Recent[list[Answer]]("That conversation is no longer kept. Please begin a new one.")
        self.previews = RecentFiles(self.scratch, _MAX_PREVIEWS)
        self.exports = RecentFiles(self.scratch, _MAX_EXPORTS)
        self.export_progress: Progress | None = None
        self.inspections: dict[tuple[Path, str], FileInspection] = {}  # by path and version
        self.search_turns = anyio.CapacityLimiter(_MAX_SEARCHES)
        self.upload_pool = JobPool(1, niceness=_UNWATCHED, idle_seconds=600)
        self.export_pool = JobPool(1, niceness=_UNWATCHED, idle_seconds=600)
        self.answer_pool = JobPool(1, niceness=_WATCHED, idle_seconds=600)
        self._looking_pool = JobPool(2, niceness=_WATCHED, silence_seconds=_SILENCE_SECONDS)
        self._transcoding_pool = JobPool(2, niceness=_WATCHED, silence_seconds=_SILENCE_SECONDS)
        self._index_pool = JobPool(1, niceness=_UNWATCHED, idle_seconds=5)
        self.folders = FolderQueue(library, cpu, self._index_pool)

    async def warm_up(self) -> None:
        """Start the workers that the first click on a hit would wait for."""
        with contextlib.suppress(ServerStoppingError):
            for pool in (self._looking_pool, self._transcoding_pool):
                await pool.run(jobs.warm_up)

    async def stop_work(self) -> None:
        pools = [self.upload_pool, self.export_pool, self.answer_pool]
        pools += [self._looking_pool, self._transcoding_pool, self._index_pool]
        await asyncio.gather(*(pool.close() for pool in pools))

    def close(self) -> None:
        self.scratch.close()

    def asset(self, file_id: str) -> Asset:
        asset = self.library.catalogue.assets.get(asset_id_of(file_id))
        if asset is None:
            raise HTTPException(404, _NO_SUCH_FILE)
        return asset

    def file(self, file_id: str) -> IndexedFile:
        """The only way from a request to a file: it must be one that was indexed."""
        catalogue = self.library.catalogue
        asset = self.asset(file_id)
        place = Mounts(catalogue).place_of(asset.id)
        if place is None:
            raise HTTPException(404, _NO_SUCH_FILE)
        companions = catalogue.locations.companions(place.location.id)
        proxy = next((as_path(place.mount.absolute(own.path)) for own in companions if own.role == "proxy"), None)
        return IndexedFile(place.path, place.source, proxy, asset.info.duration, place.is_present)

    def forget_problems_under(self, folder: Path) -> None:
        self.drives.problems = {
            path: reason for path, reason in self.drives.problems.copy().items() if not path.is_relative_to(folder)
        }
        self.folders.left_out.pop(str(folder), None)
        self.folders.save()

    async def look(self, file: IndexedFile, job: Callable[[Caller], Result]) -> Result:
        """Run a short job that reads a file."""
        return await self._read(self._looking_pool, file, job, ignore_part)

    async def transcode(
        self, file: IndexedFile, job: Callable[[Caller], Result], on_part: OnPart = ignore_part
    ) -> Result:
        """Run a job that reads seconds of a file."""
        return await self._read(self._transcoding_pool, file, job, on_part)

    async def _read(self, pool: JobPool, file: IndexedFile, job: Callable[[Caller], Result], on_part: OnPart) -> Result:
        """A file that cannot be read never takes a worker's turn."""
        await self.drives.version(file)
        with self.drives.reporting(file.path):
            return await pool.run(job, on_part=on_part, before=functools.partial(self.drives.check, file.path))


async def _state(request: Request) -> State:
    return request.app.state.kinoseek


Server = Annotated[State, Depends(_state)]
