"""How much memory there is, and how it is given back."""

import contextlib
import ctypes
import functools
import gc
import sys
from collections.abc import Iterator

from kinoseek.core.cores import container_values

_M_ARENA_MAX = -8


@functools.cache
def total_memory() -> int:
    """In bytes: the machine's, or less if this process is in a container with a limit."""
    import psutil

    return min([psutil.virtual_memory().total, *container_values("memory.max")])


def available_memory() -> int:
    """The bytes that can still be taken without swapping, or passing a container's limit."""
    import psutil

    available = psutil.virtual_memory().available
    if container_values("memory.max"):
        used = container_values("memory.stat")[0]  # `anon`, which leaves out the files that are merely cached
        return min(available, total_memory() - used)
    return available


@contextlib.contextmanager
def without_collection() -> Iterator[None]:
    """Pause Python's garbage collector, which would go through a long list of files again and again as it grows."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def release_free_memory() -> None:
    """Give back what has been freed in the middle of a heap, which is otherwise kept."""
    _call_c_library("malloc_trim", 0)


def share_one_heap() -> None:
    """Let the threads started from now on reuse each other's freed memory, instead of having a heap each.

    It changes the whole process, so it is for a command, not for a function that other programs call.
    """
    _call_c_library("mallopt", _M_ARENA_MAX, 1)


def _call_c_library(name: str, *args: int) -> None:
    if sys.platform == "linux":
        function = getattr(ctypes.CDLL(None), name, None)
        if function is not None:
            function(*args)
