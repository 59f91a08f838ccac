"""Index the folders added from the page, one after another, in a worker. The queue outlasts a restart."""

import asyncio
import dataclasses
import functools
import json
import logging
from dataclasses import dataclass
from pathlib import Path

from kinoseek.api.library import Library
from kinoseek.core import atomic
from kinoseek.core.errors import KinoseekError
from kinoseek.web import jobs
from kinoseek.web.pool import JobPool, ServerStoppingError

log = logging.getLogger(__name__)

_FILE_NAME = "scans.json"


@dataclass(frozen=True, slots=True)
class FolderScan:
    """A folder to index. A signal that is None stays as the library remembers it."""

    path: str
    speech: bool | None = None
    text: bool | None = None


class FolderQueue:
    """The folders that wait to be indexed; the first is under way. `work` must be running for it to move."""

    def __init__(self, library: Library, cpu: float | None, pool: JobPool) -> None:
        self.waiting: list[FolderScan] = []
        self.left_out: dict[str, list[str]] = {}  # what each folder's last scan passed over
        self.error: str | None = None
        self._library = library
        self._cpu = cpu
        self._pool = pool
        self._has_work = asyncio.Event()
        self._scanning: asyncio.Task[None] | None = None
        self._load()

    def add(self, scan: FolderScan) -> None:
        self.error = None
        if scan not in self.waiting:
            self.waiting.append(scan)
            self.save()
        self._has_work.set()

    def withdraw(self, path: str) -> None:
        if self._scanning and self.waiting and self.waiting[0].path == path:
            self._scanning.cancel()
        self.waiting = [scan for scan in self.waiting if scan.path != path]
        self.save()

    def save(self) -> None:
        state = {"waiting": [dataclasses.asdict(scan) for scan in self.waiting], "left_out": self.left_out}
        try:
            atomic.write_bytes(self._library.folder / _FILE_NAME, json.dumps(state).encode())
        except OSError as error:
            log.warning("The queue of folders will not outlast a restart: %s", error)

    async def work(self) -> None:
        while True:
            while not self.waiting:
                self._has_work.clear()
                await self._has_work.wait()
            scan = self.waiting[0]
            self._scanning = asyncio.create_task(self._index(scan))
            await asyncio.wait([self._scanning])
            if self._scanning.cancelled():
                continue
            error = self._scanning.exception()
            if isinstance(error, ServerStoppingError):
                return
            if isinstance(error, KinoseekError | OSError):
                self.error = f"{scan.path}: {error}"
            elif error:  # the page must hear of it, and later folders must still be done
                log.error("Indexing %s failed.", scan.path, exc_info=error)
                self.error = (
                    f"{scan.path}: a fault in kinoseek stopped its indexing. The server's output has the cause."
                )
            self.waiting = [other for other in self.waiting if other is not scan]
            self.save()

    async def _index(self, scan: FolderScan) -> None:
        job = functools.partial(
            jobs.index_folder,
            library=self._library.folder,
            model=self._library.encoder.given.name,
            path=Path(scan.path),
            options={"speech": scan.speech, "text": scan.text, "cpu": self._cpu},
        )
        report = await self._pool.run(job)
        others = [f"{count} {ending or 'with no ending'}" for ending, count in report.other_files.items()]
        reasons = [f"{count} {reason}" for reason, count in report.left_out.items()]
        self.left_out[scan.path] = [*reasons, f"not footage ({', '.join(others)})"] if others else reasons
        if report.offline:
            self.error = f"The drive of {scan.path} went offline. Plug it in, and scan the folder again."
        elif not (report.embedded or report.reused or report.unchanged or report.failed or report.skipped):
            self.error = f"No videos, photos or sound were found in {scan.path}. Is its drive plugged in?"

    def _load(self) -> None:
        path = self._library.folder / _FILE_NAME
        try:
            state = json.loads(path.read_bytes())
            self.waiting = [FolderScan(**fields) for fields in state["waiting"]]
            self.left_out = dict(state["left_out"])
        except FileNotFoundError:
            pass
        except (OSError, ValueError, TypeError, KeyError):
            self.error = f"{path} cannot be read, so no unfinished folder is resumed. Scan your folders again."
