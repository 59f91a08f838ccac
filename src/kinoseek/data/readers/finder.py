"""From the names in an annotation file to media files."""

import glob
import os
import unicodedata
from functools import cached_property
from pathlib import Path, PureWindowsPath

from kinoseek.core.errors import DatasetError
from kinoseek.core.remote import Remote, as_path
from kinoseek.core.types import as_text
from kinoseek.media.files import is_file
from kinoseek.media.find import MEDIA_SUFFIXES, walk

# Where archives keep their media, as seen from a folder of annotations.
_NEARBY = ("*[vV]ideo*", "*[iI]mage*", "*[cC]lips*", "Flic*Dataset", "UCF-101", "hmdb51*", "*201[47]")


class Finder:
    """A name that matches nothing gives the path where it was expected; using it reports it missing."""

    def __init__(self, folder: Path, media: Path | None) -> None:
        if media is not None and not media.is_dir():
            raise DatasetError(f"{media} is not a folder.")
        self._root, self._given = (media or folder).resolve(), media is not None
        self._found: dict[str, Path] = {}

    def by_id(self, *ids: str) -> Path:
        """A file named by one of a dataset's ids, with any ending, at any depth."""
        for name in ids:
            for path in self._by_name.get(_fold(name), []):
                if name in _names(path):  # YouTube ids can differ in letter case alone
                    return path
        return self._root / ids[0]

    def by_path(self, written: str) -> Path:
        """A path relative to the table, also as Windows writes it."""
        if written not in self._found:
            self._found[written] = self._search(written)
        return self._found[written]

    def _search(self, written: str) -> Path:
        if isinstance(named := as_path(written), Remote) or isinstance(self._root, Remote):
            return named if named.is_absolute() else self._root / written  # looking for each would take a request
        if is_file(direct := self._root / named):
            return Path(os.path.abspath(direct))
        if "\N{REPLACEMENT CHARACTER}" in written:  # stands for bytes of a name that a table cannot hold
            matches = glob.glob(glob.escape(str(direct)).replace("\N{REPLACEMENT CHARACTER}", "*"))
            if len(matches := [name for name in matches if as_text(name) == str(direct)]) == 1:
                return Path(matches[0])
        windows = PureWindowsPath(written)
        if not windows.anchor and is_file(direct := self._root.joinpath(*windows.parts)):
            return Path(os.path.abspath(direct))
        # From another machine, or in another letter case: the one file here whose path ends alike.
        parts = [_fold(part) for part in reversed(windows.parts)]
        fits = [
            path
            for path in (self._by_name.get(parts[0], []) if parts else [])
            if path.is_relative_to(self._root)
            and all(a == _fold(b) for a, b in zip(parts, path.relative_to(self._root).parts[::-1], strict=False))
        ]
        if len(fits) > 1:
            raise ValueError(f"{written} could be {fits[0]} or {fits[1]}")
        return fits[0] if fits else direct

    @cached_property
    def _by_name(self) -> dict[str, list[Path]]:
        above = [] if self._given else self._root.parents[:2]
        roots = [
            self._root,
            *(path for parent in above for pattern in _NEARBY for path in sorted(parent.glob(pattern))),
        ]
        names: dict[str, list[Path]] = {}
        files = (path for root in roots if root.is_dir() for path in sorted(walk(root, MEDIA_SUFFIXES | {"", "."})))
        for path in dict.fromkeys(files):
            for name in set(map(_fold, _names(path))):
                names.setdefault(name, []).append(path)
        return names


def _names(path: Path) -> tuple[str, ...]:
    return path.name, path.stem, path.name.rstrip(".")


def _fold(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()
