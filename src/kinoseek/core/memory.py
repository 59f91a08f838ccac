"""Keep the GNU C library from holding on to freed memory. On other systems these do nothing."""

import ctypes
import sys

_M_ARENA_MAX = -8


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
