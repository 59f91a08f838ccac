"""Tell other processes how far indexing has come."""

import contextlib
import dataclasses
import json
import time
from collections.abc import Iterator
from pathlib import Path

from kinoseek.core import atomic
from kinoseek.core.progress import OnProgress, Progress

_FILE = "progress.json"
_PAUSE_SECONDS = 1.0
_STALE_SECONDS = 30  # the writer was killed


@contextlib.contextmanager
def announcing(folder: Path, on_progress: OnProgress) -> Iterator[OnProgress]:
    last = 0.0

    def announce(progress: Progress) -> None:
        nonlocal last
        on_progress(progress)
        if time.monotonic() - last >= _PAUSE_SECONDS:
            last = time.monotonic()
            with contextlib.suppress(OSError):  # a full disk is the catalogue's to report
                atomic.write_bytes(folder / _FILE, json.dumps(dataclasses.asdict(progress)).encode())

    try:
        yield announce
    finally:
        with contextlib.suppress(OSError):  # on Windows, while a reader has it open
            (folder / _FILE).unlink()


def under_way(folder: Path) -> Progress | None:
    try:
        is_fresh = time.time() - (folder / _FILE).stat().st_mtime < _STALE_SECONDS
        return Progress(**json.loads((folder / _FILE).read_bytes())) if is_fresh else None
    except (OSError, ValueError):
        return None
