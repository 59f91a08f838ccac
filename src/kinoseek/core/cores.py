"""How many processor cores this process may use."""

import os


def usable_cores() -> int:
    """The number of cores. A worker of a cluster is told its part of the machine through KINOSEEK_CORES."""
    given = os.environ.get("KINOSEEK_CORES", "")
    if given.isdecimal() and int(given) > 0:
        return int(given)
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
