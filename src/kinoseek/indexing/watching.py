"""Notice files that are new or changed, once nothing writes to them any more."""

import dataclasses
import threading
import time
from collections.abc import Callable, Iterator

from kinoseek.media.discover import Found, Survey

QUIET_SECONDS = 5.0
_MIN_PAUSE = 1.0
_PAUSE_A_SECOND_LISTING = 20  # keeps a large folder's cost near 5% of one core


def settled(take_survey: Callable[[], Survey], done: dict[str, Found], stop: threading.Event) -> Iterator[Survey]:
    """Batches of files that differ from `done`, which the caller keeps, and have stayed so for a while.

    It lists rather than subscribes, since network shares send no events. Times in a file's status are
    not trusted either, as copying sets them and a server has its own clock.
    """
    first_seen: dict[tuple[str, Found], float] = {}
    while not stop.is_set():
        started = time.monotonic()
        survey = take_survey()
        now = time.monotonic()
        changed = [(name, found) for name, found in survey.files.items() if done.get(name) != found]
        first_seen = {file: first_seen.get(file, now) for file in changed}
        quiet = dict(file for file, seen in first_seen.items() if started - seen >= QUIET_SECONDS)
        if quiet:
            yield dataclasses.replace(survey, files=quiet)
        stop.wait(max(_MIN_PAUSE, _PAUSE_A_SECOND_LISTING * (now - started)))
