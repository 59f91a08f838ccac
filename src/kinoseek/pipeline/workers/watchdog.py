"""Tell a file that is merely slow to read from one that will never end."""

from kinoseek.core import patience
from kinoseek.core.errors import HarmfulFileError
from kinoseek.core.memory import total_memory
from kinoseek.pipeline.workers.pool import WorkerProcess

INSPECTION_SECONDS = 0.5
# Limits on processor time, unlike those on the clock, hold on a busy machine, a slow share and a sleeping laptop.
QUIET_CPU_SECONDS = 60.0  # without a tick
_QUIET_BYTES_A_SECOND = 1_000_000  # a stage may list every packet of a file before its first tick
TOTAL_CPU_SECONDS = 600.0
_TOTAL_BYTES_A_SECOND = 200  # far below the sparsest video, a still picture in 8K
MAX_MEMORY_SHARE = 0.5  # of the machine's; past this it would swap, or the system might kill the main process


class Watchdog:
    """Watches a worker while it reads one file of `size` bytes."""

    def __init__(self, worker: WorkerProcess, size: int) -> None:
        self._worker = worker
        self._max_quiet_seconds = QUIET_CPU_SECONDS + size / _QUIET_BYTES_A_SECOND
        self._max_total_seconds = TOTAL_CPU_SECONDS + size / _TOTAL_BYTES_A_SECOND
        self._last_cpu_seconds: float | None = None
        self._total_seconds = 0.0
        self._quiet_seconds = 0.0
        self._stalled_seconds = 0.0

    def ticked(self) -> None:
        self._quiet_seconds = 0.0
        self._stalled_seconds = 0.0

    def inspect(self) -> None:
        """Call this once in each `INSPECTION_SECONDS`.

        It raises `MemoryError`, `HarmfulFileError` for a worker that spins, or `TimeoutError` for one that is blocked.
        """
        if self._worker.memory_bytes() > MAX_MEMORY_SHARE * total_memory():
            raise MemoryError
        cpu_seconds = self._worker.cpu_seconds()
        spent = 0.0 if self._last_cpu_seconds is None else cpu_seconds - self._last_cpu_seconds
        self._last_cpu_seconds = cpu_seconds
        self._total_seconds += spent
        self._quiet_seconds += spent
        if self._quiet_seconds > self._max_quiet_seconds or self._total_seconds > self._max_total_seconds:
            raise HarmfulFileError(f"reading it does not end; it was stopped after {self._total_seconds:.0f} s of work")
        if spent > 0 or self._worker.awaits_answer:
            self._stalled_seconds = 0.0
        else:
            self._stalled_seconds += INSPECTION_SECONDS
        if self._stalled_seconds > patience.STALL_SECONDS:
            raise patience.no_answer()
