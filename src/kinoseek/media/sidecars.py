"""Which subtitle file belongs to a video."""

import functools
import os
import re
import time
from collections.abc import Iterable
from pathlib import Path

SUFFIXES = (".srt", ".vtt", ".ass", ".ssa")
_LANGUAGE_PART = re.compile(r"[a-z]{2,3}([-_][a-z0-9]+)*|english|forced|default", re.IGNORECASE)
_TRUSTED_SECONDS = 10  # object storage has no time of change for a folder


class Sidecars:
    """`name.srt`, `name.en.vtt`, `name.mp4.srt` and the like. No language, then English, is preferred."""

    def __init__(self, paths: Iterable[str]) -> None:
        self._by_video: dict[str, list[tuple[bool, bool, bool, int, str]]] = {}
        for path in paths:
            stem, suffix = os.path.splitext(_folded(path))
            tags: list[str] = []
            while suffix in SUFFIXES:
                preference = "forced" in tags, bool(tags), not any(tag.startswith("en") for tag in tags)
                self._by_video.setdefault(stem, []).append((*preference, SUFFIXES.index(suffix), path))
                stem, _, tag = stem.rpartition(".")
                if not stem or not _LANGUAGE_PART.fullmatch(tag):
                    break
                tags.append(tag)

    def of(self, video: str) -> str | None:
        name = _folded(video)
        ranked = self._by_video.get(name.rpartition(".")[0], []) + self._by_video.get(name, [])
        return min(ranked)[-1] if ranked else None


def sidecar_of(video: Path) -> Path | None:
    version = video.parent.stat().st_mtime_ns or time.monotonic() // _TRUSTED_SECONDS
    found = _in_folder(video.parent, version).of(str(video))
    return type(video)(found) if found else None


@functools.lru_cache(maxsize=16)
def _in_folder(folder: Path, version: float) -> Sidecars:
    return Sidecars(map(str, folder.iterdir()))


def _folded(path: str) -> str:
    folder, separator, name = path.rpartition(os.sep)
    return folder + separator + name.casefold()
