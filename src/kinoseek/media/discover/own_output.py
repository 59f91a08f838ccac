"""Recognise what kinoseek wrote, so that it does not come back as footage."""

from collections.abc import Container

from kinoseek.core.remote import as_path
from kinoseek.media.files import open_file

_FORMAT_KEY = b'"kinoseek_format"'
_HEAD_BYTES = 1 << 16
_DATASET_FOLDERS = frozenset({"clips", "shards", "layout", "interleaved"})
_MODEL_PICTURES = frozenset({"loss.png"})


def own_names(prefix: str, names: Container[str]) -> frozenset[str] | None:
    """For a dataset, a model folder or a library, the names in it under which we write media. None for other folders.

    Only those are left out, since people do put footage of their own in such folders.
    """
    if "dataset.json" in names and _has_format_key(prefix + "dataset.json"):
        return _DATASET_FOLDERS
    if "run.signature" in names or ("config.json" in names and _has_format_key(prefix + "config.json")):
        return _MODEL_PICTURES
    if "library.sqlite" in names:
        return frozenset()
    return None


def _has_format_key(path: str) -> bool:
    try:
        with open_file(as_path(path)) as file:
            return _FORMAT_KEY in file.read(_HEAD_BYTES)
    except OSError:
        return False
