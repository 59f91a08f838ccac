"""List the media files under some paths."""

import logging
import os
from collections.abc import Iterable, Iterator
from operator import attrgetter
from pathlib import Path
from stat import S_ISREG
from typing import NamedTuple

from kinoseek.core.errors import KinoseekError
from kinoseek.core.remote import Remote, as_path
from kinoseek.media.identity import version_of
from kinoseek.media.sidecars import SUFFIXES as SUBTITLE_SUFFIXES
from kinoseek.media.sidecars import Sidecars, sidecar_of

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


class Found(NamedTuple):
    """Enough to tell whether a file, or its subtitles, changed."""

    version: str
    sidecar: str = ""  # the subtitle file's version

    @property
    def size(self) -> int:
        return int(self.version.partition(":")[0])


def find_media(paths: Iterable[Path]) -> list[Path]:
    """Files named outright, and media files at any depth in folders, each once."""
    return list(map(as_path, survey(paths)))


def survey(paths: Iterable[Path], *, missing_ok: bool = False) -> dict[str, Found]:
    """As `find_media`, with versions. Paths stay strings, as making a `Path` costs more than a `stat`."""
    found: dict[str, Found] = {}
    for path in map(canonical, paths):
        if path.is_dir():
            versions = dict(_versions(path, MEDIA_SUFFIXES | {*SUBTITLE_SUFFIXES}))
            subtitles = {name: versions.pop(name) for name in [*versions] if name[-4:].lower() in SUBTITLE_SUFFIXES}
            sidecars = Sidecars(subtitles)
            for name, version in versions.items():
                found[name] = Found(version, subtitles.get(sidecars.of(name) or "", "") if subtitles else "")
        elif path.is_file():
            found[str(path)] = Found(version_of(path.stat()), _sidecar_version(path))
        elif not missing_ok:
            raise KinoseekError(f"{path} is not a file or folder. If it is on a drive, plug that in.")
    return found


def walk(root: Path, suffixes: frozenset[str] = MEDIA_SUFFIXES) -> Iterator[Path]:
    return (as_path(name) for name, _ in _versions(root, suffixes))


def _sidecar_version(video: Path) -> str:
    try:
        return version_of(sidecar.stat()) if (sidecar := sidecar_of(video)) else ""
    except OSError:
        return ""


def _is_searched(folder: str) -> bool:
    return not folder.startswith(".") and folder not in _SYSTEM_FOLDERS


def _versions(root: Path, suffixes: frozenset[str]) -> Iterator[tuple[str, str]]:
    if isinstance(root, Remote):
        for path, status in root.listing(deep=True).items():
            wanted = S_ISREG(status.st_mode) and path.suffix.lower() in suffixes
            if wanted and all(map(_is_searched, path.parts[len(root.parts) : -1])):
                yield str(path), version_of(status)
        return
    seen: set[str] = set()
    folders, links = [str(root)], list[str]()
    # Links wait until last, so that a folder reachable both ways is listed under its real name.
    while folders or links:
        folder = (folders or links).pop()
        if (real := os.path.realpath(folder)) in seen:
            continue
        seen.add(real)
        try:
            entries = sorted(os.scandir(folder), key=attrgetter("name"))
        except OSError as error:
            log.warning("Cannot list %s: %s", folder, error.strerror)
            continue
        for entry in entries:
            try:
                _, dot, ending = entry.name.rpartition(".")
                if entry.is_dir():
                    if _is_searched(entry.name):
                        (links if entry.is_symlink() else folders).append(entry.path)
                elif (dot and dot + ending.lower()) in suffixes and entry.is_file():
                    yield entry.path, version_of(entry.stat())
            except OSError:  # a link in a loop, or a file that went while we looked
                continue
