"""Recognise what kinoseek wrote, so that it does not come back as footage."""

import os
from collections.abc import Container
from pathlib import Path

from kinoseek.core.errors import MediaError
from kinoseek.core.remote import as_path
from kinoseek.media.files import open_file

_FORMAT_KEY = b'"kinoseek_format"'
_HEAD_BYTES = 1 << 17
_TAIL_BYTES = 1 << 13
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


def is_export(path: Path) -> bool:
    """Whether `export` wrote a file. It is opened as media only if the mark's bytes are where a comment would be."""
    from kinoseek.media.facts import EXPORT_MARK  # it brings NumPy, which a survey does without

    try:
        with open_file(path) as file:
            head = file.read(_HEAD_BYTES)
            file.seek(max(0, file.seek(0, os.SEEK_END) - _TAIL_BYTES))
            tail = file.read()
        if EXPORT_MARK.encode() not in head + tail:
            return False
        from kinoseek.media.opening import open_media

        with open_media(path) as media:
            return media.is_our_export
    except (MediaError, OSError):  # whoever reads it as footage will say what is wrong
        return False


def _has_format_key(path: str) -> bool:
    try:
        with open_file(as_path(path)) as file:
            return _FORMAT_KEY in file.read(_HEAD_BYTES)
    except OSError:
        return False
