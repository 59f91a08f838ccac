"""Index the folders added from the page, one after another, in a worker."""

import asyncio
import functools
import logging
from pathlib import Path

from kinoseek.api.library import Library
from kinoseek.core.errors import KinoseekError
from kinoseek.web import jobs
from kinoseek.web.pool import ServerStoppingError, WorkerPool

log = logging.getLogger(__name__)


class FolderQueue:
    """The folders that are waiting to be indexed. `work` must be running for it to move."""

    def __init__(self, library: Library, cpu: float | None, pool: WorkerPool) -> None:
        self.waiting: list[Path] = []
        self.error: str | None = None
        self._library = library
        self._cpu = cpu
        self._pool = pool
        self._jobs = asyncio.Queue[tuple[Path, bool]]()

    def add(self, path: Path, speech: bool) -> None:
        self.waiting.append(path)
        self.error = None
        self._jobs.put_nowait((path, speech))

    async def work(self) -> None:
        while True:
            path, speech = await self._jobs.get()
            try:
                await self._index(path, speech)
            except ServerStoppingError:
                return
            except (KinoseekError, OSError) as error:
                self.error = f"{path}: {error}"
            except Exception:  # the page must hear of it, and later folders must still be done
                log.exception("Indexing %s failed.", path)
                self.error = f"{path}: a fault in kinoseek stopped its indexing. The server's output has the cause."
            self.waiting.pop(0)

    async def _index(self, path: Path, speech: bool) -> None:
        job = functools.partial(
            jobs.index_folder,
            library=self._library.folder,
            model=self._library.encoder.given.name,
            path=path,
            speech=speech,
            cpu=self._cpu,
        )
        if not await self._pool.run(job):
            self.error = f"There are no videos or photos in {path}."
