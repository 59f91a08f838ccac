"""List the media files under some paths."""

import logging
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from kinoseek.errors import KinoseekError

log = logging.getLogger(__name__)


def _suffixes(names: str) -> frozenset[str]:
    return frozenset(f".{name}" for name in names.split())


VIDEO_SUFFIXES = _suffixes(
    "3g2 3gp asf avi divx dv f4v flv m2t m2ts m4v mkv mod mov mp4 mpe mpeg mpg mts mxf ogv qt tod ts vob webm wmv"
)
HEIF_SUFFIXES = _suffixes("heic heif hif")
PHOTO_SUFFIXES = _suffixes("avif bmp gif jfif jp2 jpe jpeg jpg png tif tiff webp") | HEIF_SUFFIXES
# Listed so that `status` can say why they are not searchable.
RAW_SUFFIXES = _suffixes("arw braw cr2 cr3 crm dng nef orf r3d raf rw2")
MEDIA_SUFFIXES = VIDEO_SUFFIXES | PHOTO_SUFFIXES | RAW_SUFFIXES
_SYSTEM_FOLDERS = {"@eaDir", "#recycle", "$RECYCLE.BIN", "System Volume Information"}


def canonical(path: Path) -> Path:
    """The absolute path under which a file or folder is known. A link to a file keeps its own name."""
    return path.resolve() if path.is_dir() else path.parent.resolve() / path.name


def find_media(paths: Iterable[Path]) -> list[Path]:
    """Files named outright, and media files at any depth in folders, each once."""
    found: dict[Path, None] = {}
    for path in map(canonical, paths):
        if path.is_dir():
            found.update(dict.fromkeys(walk(path)))
        elif path.is_file():
            found[path] = None
        else:
            raise KinoseekError(f"{path} is not a file or folder. If it is on a drive, plug that in.")
    return list(found)


def walk(root: Path, suffixes: frozenset[str] = MEDIA_SUFFIXES) -> Iterator[Path]:
    seen: set[Path] = set()
    folders, links = [root], list[Path]()
    # Links wait until last, so that a folder reachable both ways is listed under its real name.
    while folders or links:
        folder = (folders or links).pop()
        if (real := folder.resolve()) in seen:
            continue
        seen.add(real)
        try:
            entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
        except OSError as error:
            log.warning("Cannot list %s: %s", folder, error.strerror)
            continue
        for entry in entries:
            if entry.is_symlink() and not os.path.exists(entry):
                continue
            if entry.is_dir():
                if not entry.name.startswith(".") and entry.name not in _SYSTEM_FOLDERS:
                    (links if entry.is_symlink() else folders).append(folder / entry.name)
            elif os.path.splitext(entry.name)[1].lower() in suffixes and entry.is_file():
                yield folder / entry.name
