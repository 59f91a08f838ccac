"""List the files with pictures under some paths, for the commands that take each file by itself."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from kinoseek.core.remote import as_path
from kinoseek.media import discover
from kinoseek.media.discover import Survey, canonical
from kinoseek.media.discover.surveying import split_paths
from kinoseek.media.discover.walking import Walk
from kinoseek.media.endings import MEDIA_SUFFIXES, PHOTO_SUFFIXES, VIDEO_SUFFIXES

__all__ = ["MEDIA_SUFFIXES", "PHOTO_SUFFIXES", "VIDEO_SUFFIXES", "Found", "canonical", "find_media", "survey", "walk"]


class Found(NamedTuple):
    """Enough to tell whether a file, or its subtitles, changed."""

    version: str
    sidecar: str = ""  # the subtitle file's version

    @property
    def size(self) -> int:
        return int(self.version.partition(":")[0])


def survey(paths: Iterable[Path], *, missing_ok: bool = False) -> dict[str, Found]:
    return {
        path: Found(found.version, next((c.version for c in found.companions if c.role == "subtitles"), ""))
        for path, found in discover.survey(paths, missing_ok=missing_ok).files.items()
    }


def find_media(paths: Iterable[Path]) -> list[Path]:
    """Files named outright, and files with pictures at any depth in folders, each once."""
    files: list[Path] = []
    for path in paths:
        folders, named_files = split_paths([path])
        files += walk(folders[0]) if folders else named_files
    return list(dict.fromkeys(files))


def walk(root: Path, suffixes: frozenset[str] = MEDIA_SUFFIXES) -> Iterator[Path]:
    """Every file below a folder that has one of the endings, unless it is ignored or in a folder that we wrote."""
    listed = Survey()
    Walk(listed, suffixes).list_all(root)
    return map(as_path, listed.files)
