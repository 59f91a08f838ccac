"""Where the work on one file is done. Every engine ends up in `LocalEngine`, here or on a worker."""

import math
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Protocol

from kinoseek.core.cores import usable_cores
from kinoseek.core.errors import UsageError
from kinoseek.core.types import Clip
from kinoseek.media.identity import fingerprint
from kinoseek.pipeline.stage import Result, Stage

Report = Callable[[float], None]  # takes the share that is done; raises if the run is stopping
_MOST_DECODERS = 6  # each holds its reference frames: up to 200 MB for 4K
_PAUSE_SECONDS = 0.05
_MOST_CREDIT_SECONDS = 0.5  # an idle hour must not buy an hour at full speed


def process(stage: Stage, clip: Clip, report: Report = lambda share: None) -> Callable[[], Result]:
    """The work on one file. Returns once the file is read, with a function that waits for the result."""
    from kinoseek.media.opening import open_media  # a run with nothing to do need not load the decoder

    with open_media(clip.path) as media:
        length = min(clip.end, media.stated_duration or math.inf) - clip.start
        finish = stage(media, clip, lambda time: report((time - clip.start) / length if length > 0 else 0))
        info = media.info
    return lambda: Result(info, *made) if isinstance(made := finish(), tuple) else Result(info, made)


class Engine(Protocol):
    """Its methods block, and are called from `slots` threads at once. `size` is the file's, to spread the load by."""

    def slots(self, stage: Stage) -> int: ...

    def fingerprint(self, path: Path, check: Callable[[], None], size: int = 0) -> str: ...

    def process(self, stage: Stage, clip: Clip, report: Report, size: int = 0) -> Result: ...


class LocalEngine:
    """`cpu` is the most to use of the machine's processor time, in percent."""

    def __init__(self, cpu: float | None = None) -> None:
        if cpu is not None and not 1 <= cpu <= 100:
            raise UsageError(f"The CPU limit is a percentage from 1 to 100, not {cpu:g}.")
        self._decoders = min(usable_cores(), _MOST_DECODERS)
        self._decoding = threading.Semaphore(self._decoders)
        self._cores = cpu and usable_cores() * cpu / 100
        self._paid_until, self._spent, self._paying = time.monotonic(), time.process_time(), threading.Lock()

    def slots(self, stage: Stage) -> int:
        return self._decoders + stage.in_flight

    def fingerprint(self, path: Path, check: Callable[[], None], size: int = 0) -> str:
        return fingerprint(path, lambda: self._hold_back(check))

    def process(self, stage: Stage, clip: Clip, report: Report, size: int = 0) -> Result:
        with self._decoding:
            report(0)
            finish = process(stage, clip, lambda share: self._hold_back(lambda: report(share)))
        return finish()

    def _hold_back(self, check: Callable[[], None]) -> None:
        """Pause until the process is within its share. Counting threads would miss the libraries' own."""
        check()
        while self._cores:
            with self._paying:
                now, spent = time.monotonic(), time.process_time()
                owed = (spent - self._spent) / self._cores
                self._paid_until, self._spent = max(self._paid_until + owed, now - _MOST_CREDIT_SECONDS), spent
            if self._paid_until <= now:
                return
            time.sleep(_PAUSE_SECONDS)
            check()
