"""Index the folders added from the page, one after another, in the background."""

import queue
import threading
from concurrent.futures import CancelledError
from pathlib import Path

from kinoseek.api.library import Library
from kinoseek.core.errors import KinoseekError, LibraryBusyError
from kinoseek.core.progress import Progress


class FolderQueue:
    def __init__(self, library: Library, cpu: float | None) -> None:
        self._library, self._cpu = library, cpu
        self.waiting: list[Path] = []
        self.error: str | None = None
        self._jobs, self._closed = queue.SimpleQueue[tuple[Path, bool] | None](), threading.Event()
        self._thread = threading.Thread(target=self._work, daemon=True)
        self._thread.start()

    def add(self, path: Path, speech: bool) -> None:
        self.waiting.append(path)
        self.error = None
        self._jobs.put((path, speech))

    def close(self) -> None:
        self._closed.set()
        self._jobs.put(None)
        self._thread.join()

    def _work(self) -> None:
        while (job := self._jobs.get()) and not self._closed.is_set():
            try:
                self._index(*job)
            except CancelledError:
                return
            except Exception as error:  # the page must hear of it, and later folders must still be done
                self.error = str(error) if isinstance(error, KinoseekError) else f"{job[0]}: {error!r}"
            self.waiting.pop(0)

    def _index(self, path: Path, speech: bool) -> None:
        # With a connection of its own, so that searches do not wait for its transactions.
        with Library(self._library.folder) as writer:
            writer.encoder = self._library.encoder
            while not self._closed.is_set():
                try:
                    report = writer.index(path, speech=speech, cpu=self._cpu, on_progress=self._check_open)
                except LibraryBusyError:
                    continue  # taking the lock has waited a second
                if not (report.embedded or report.reused or report.unchanged or report.failed):
                    self.error = f"There are no videos or photos in {path}."
                return

    def _check_open(self, progress: Progress) -> None:
        if self._closed.is_set():
            raise CancelledError
