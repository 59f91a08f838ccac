"""How many processor cores this process may use."""

import functools
import math
import os
from pathlib import Path

_CONTROL_GROUP = Path("/sys/fs/cgroup")  # inside a container, its own


def usable_cores() -> int:
    """The number of cores. A worker of a cluster is told its part of the machine through KINOSEEK_CORES."""
    given = os.environ.get("KINOSEEK_CORES", "")
    if given.isdecimal() and int(given) > 0:
        return int(given)
    count = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(count, _quota() or count)


def container_values(name: str) -> list[int]:
    """The numbers in a file of a Linux container's control group. There are none outside a container."""
    try:
        return [int(word) for word in (_CONTROL_GROUP / name).read_text().split() if word.isdecimal()]
    except OSError:
        return []


@functools.cache
def _quota() -> int | None:
    """As `docker run --cpus` sets it, while the container still sees all the machine's cores."""
    values = container_values("cpu.max")  # microseconds of work, or "max", and of each period
    return math.ceil(values[0] / values[1]) if len(values) == 2 else None
