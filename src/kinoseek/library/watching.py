"""Notice files that are new or changed, once nothing writes to them any more."""

import threading
import time
from collections.abc import Callable, Iterator

from kinoseek.media.find import Found

QUIET_SECONDS = 5.0
_LEAST_PAUSE = 1.0
_PAUSE_A_SECOND_LISTING = 20  # keeps a large folder's cost near 5% of one core


def settled(
    list_files: Callable[[], dict[str, Found]], done: dict[str, Found], stop: threading.Event
) -> Iterator[dict[str, Found]]:
    """Batches of files that differ from `done`, which the caller keeps, and have stayed so for a while.

    It lists rather than subscribes, since network shares send no events. Times in a file's status are
    not trusted either, as copying sets them and a server has its own clock.
    """
    since: dict[str, tuple[Found, float]] = {}
    while not stop.is_set():
        started = time.monotonic()
        changed = {name: found for name, found in list_files().items() if done.get(name) != found}
        now = time.monotonic()
        since = {n: since[n] if n in since and since[n][0] == found else (found, now) for n, found in changed.items()}
        if quiet := {name: found for name, (found, at) in since.items() if started - at >= QUIET_SECONDS}:
            yield quiet
        stop.wait(max(_LEAST_PAUSE, _PAUSE_A_SECOND_LISTING * (now - started)))
