"""The revision of a local model: a hash of its own files."""

import contextlib
import itertools
from collections.abc import Iterable, Iterator
from pathlib import Path

import xxhash

from kinoseek.core import atomic
from kinoseek.core.errors import ModelError
from kinoseek.core.folders import cache_folder
from kinoseek.media.identity import fingerprint
from kinoseek.models.layouts import OPEN_CLIP_WEIGHTS, own_files

# Version 0.2.0 hashed every file of these patterns, so its revisions may count files that are no part of the model.
_ONCE_HASHED = ("*.json", "*.model", "*.txt", "model*.safetensors", "pytorch_model*.bin", OPEN_CLIP_WEIGHTS)
_MAX_SUBSETS = 1 << 15


def revision_of(path: Path) -> str:
    return _combined(map(fingerprint, _model_files(path)))


def has_revision(path: Path, revision: str) -> bool:
    """Whether the model's own files are those that `revision` was made from, by this version or by 0.2.0."""
    own = {file: fingerprint(file) for file in _model_files(path)}
    current = _combined(own.values())
    if current == revision:
        return True
    # A match is noted, so that it outlives the stray files that explain it.
    note = cache_folder() / "revisions" / _combined([revision, current])
    if note.exists():
        return True
    strays = {file for pattern in _ONCE_HASHED for file in path.glob(pattern) if file.is_file()} - own.keys()
    fingerprints = own | {file: fingerprint(file) for file in strays}
    for counted in _likely_subsets(strays):
        if _combined(fingerprints[file] for file in sorted([*own, *counted])) == revision:
            with contextlib.suppress(OSError):  # the cache may be read-only
                note.parent.mkdir(parents=True, exist_ok=True)
                atomic.write_bytes(note, b"")
            return True
    return False


def _likely_subsets(files: set[Path]) -> Iterator[list[Path]]:
    """The oldest few first. A copy of the folder may have lost the dates, so then any, the small ones first."""
    by_age = sorted(files, key=lambda file: file.stat().st_mtime_ns)
    for count in range(1, len(by_age) + 1):
        yield by_age[:count]
    subsets = (subset for size in range(1, len(by_age)) for subset in itertools.combinations(by_age, size))
    yield from map(list, itertools.islice(subsets, _MAX_SUBSETS))


def _model_files(path: Path) -> list[Path]:
    files = [path] if path.is_file() else own_files(path)
    if not files:
        raise ModelError(f"{path} holds no model.")
    return files


def _combined(digests: Iterable[str]) -> str:
    return xxhash.xxh3_128_hexdigest("".join(digests).encode())
