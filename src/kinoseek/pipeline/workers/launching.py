"""A worker as a process of the system: how it is started, and how it ended."""

import contextlib
import logging
import signal
import subprocess
import sys
from typing import NamedTuple

from kinoseek.core.children import start_child
from kinoseek.core.cores import usable_cores

log = logging.getLogger(__name__)

_MAX_LINE_BYTES = 500
_MAX_PIPE_BYTES = 1 << 20  # several frames
_ALL_PIPES_BYTES = 32 << 20  # past twice this, Linux gives a user only tiny pipes
_WORKER_ENVIRONMENT = {
    # Each worker has a core of its own, and each further thread or heap costs memory.
    "OPENBLAS_NUM_THREADS": "1",
    "VECLIB_MAXIMUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    "MALLOC_ARENA_MAX": "1",
    # Frames and the blocks of a file come and go all the time, and fresh pages for each are slow.
    "MALLOC_MMAP_THRESHOLD_": str(32 << 20),
    "MALLOC_TRIM_THRESHOLD_": str(128 << 20),
}


class WorkerDied(NamedTuple):
    """The last event of each job that a worker had when it ended."""

    status: int | None  # None if it was ended on purpose
    last_words: str = ""

    @property
    def suggests_memory(self) -> bool:
        """Whether it was killed from outside, which is what the system does when memory runs out."""
        return sys.platform != "win32" and self.status == -signal.SIGKILL

    def __str__(self) -> str:
        if self.status is not None and self.status < 0:
            with contextlib.suppress(ValueError):
                return signal.Signals(-self.status).name
        if self.status and self.last_words:
            return f"exit status {self.status}: {self.last_words}"
        return f"exit status {self.status}"


def start_worker() -> "subprocess.Popen[bytes]":
    child = start_child("kinoseek.pipeline.workers.child", environment=_WORKER_ENVIRONMENT, stderr=subprocess.PIPE)
    if sys.platform == "linux":
        import fcntl

        assert child.stdin and child.stdout
        size = min(_MAX_PIPE_BYTES, _ALL_PIPES_BYTES // (2 * usable_cores()))
        with contextlib.suppress(OSError):  # the system may allow no more
            for pipe in (child.stdout, child.stdin):
                fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, 1 << size.bit_length() - 1)
    return child


def read_complaints(child: "subprocess.Popen[bytes]") -> str:
    """Read a worker's standard error to its end, and give the last line.

    It goes only to the debug log, as decoders remark on damaged files without naming them.
    """
    assert child.stderr
    last_line = ""
    with child.stderr:
        while line := child.stderr.readline(_MAX_LINE_BYTES):
            last_line = line.decode(errors="replace").strip() or last_line
            log.debug("Worker %d: %s", child.pid, last_line)
    return last_line
