"""One writer at a time."""

from contextlib import AbstractContextManager
from pathlib import Path

from kinoseek.core.errors import KinoseekError


def exclusive(path: Path, if_taken: KinoseekError) -> AbstractContextManager[object]:
    """The system frees the lock when its process dies, so a kill leaves none behind."""
    from filelock import FileLock, Timeout

    try:
        return FileLock(path).acquire(timeout=1)
    except Timeout:
        raise if_taken from None
