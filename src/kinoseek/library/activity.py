"""Tell other processes how far indexing has come."""

import contextlib
import dataclasses
import json
import time
from collections.abc import Iterator
from pathlib import Path

from kinoseek.core.progress import OnProgress, Progress

_FILE = "progress.json"
_STALE_SECONDS = 30  # the writer was killed


@contextlib.contextmanager
def announcing(folder: Path, on_progress: OnProgress) -> Iterator[OnProgress]:
    last = 0.0

    def announce(state: Progress) -> None:
        nonlocal last
        on_progress(state)
        if time.monotonic() - last >= 0.5:
            last, draft = time.monotonic(), folder / f".{_FILE}"
            with contextlib.suppress(OSError):  # a full disk is the store's to report
                draft.write_text(json.dumps(dataclasses.asdict(state)), "utf-8")
                draft.replace(folder / _FILE)

    try:
        yield announce
    finally:
        (folder / _FILE).unlink(missing_ok=True)


def under_way(folder: Path) -> Progress | None:
    try:
        fresh = time.time() - (folder / _FILE).stat().st_mtime < _STALE_SECONDS
        return Progress(**json.loads((folder / _FILE).read_bytes())) if fresh else None
    except (OSError, ValueError):
        return None
