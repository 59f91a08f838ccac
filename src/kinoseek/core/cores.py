"""How many processor cores this process may use."""

import os


def usable_cores() -> int:
    """A worker of a cluster is told its part of the machine through KINOSEEK_CORES."""
    if (given := os.environ.get("KINOSEEK_CORES", "")).isdecimal() and int(given):
        return int(given)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
