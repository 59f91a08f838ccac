"""A few bytes of a file, which tell it from another of the same name, size and times without reading it."""

import os

import xxhash

from kinoseek.core.patience import within
from kinoseek.library.mounts import PATIENCE_SECONDS, is_remote

_BLOCKS = 4
_BLOCK_BYTES = 4096


def sample_of(name: str) -> str | None:
    """None if the file cannot be read just now, and in object storage, where nothing is renumbered."""
    if is_remote(name):
        return None
    try:
        return within(PATIENCE_SECONDS, name, lambda: _hash_blocks(name))
    except OSError:
        return None


def _hash_blocks(name: str) -> str:
    digest = xxhash.xxh3_64()
    with open(name, "rb", buffering=0) as file:
        size = os.fstat(file.fileno()).st_size
        for block in range(_BLOCKS):
            file.seek(size * block // _BLOCKS)
            digest.update(file.read(_BLOCK_BYTES))
    return digest.hexdigest()
