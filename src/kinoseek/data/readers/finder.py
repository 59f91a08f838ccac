"""From the names in an annotation file to media files."""

import glob
import os
import unicodedata
from functools import cached_property
from pathlib import Path, PureWindowsPath

from kinoseek.core.errors import DatasetError
from kinoseek.core.remote import Remote, as_path
from kinoseek.core.types import as_text
from kinoseek.media.endings import MEDIA_SUFFIXES
from kinoseek.media.files import is_file
from kinoseek.media.find import walk

# Where archives keep their media, as seen from a folder of annotations.
_NEARBY = ("*[vV]ideo*", "*[iI]mage*", "*[cC]lips*", "Flic*Dataset", "UCF-101", "hmdb51*", "*201[47]")
_MAX_REMEMBERED = 100_000


class Finder:
    """Finds media by id or by path. A name that matches nothing gives the path where it was expected."""

    def __init__(self, folder: Path, media: Path | None) -> None:
        if media is not None and not media.is_dir():
            raise DatasetError(f"{media} is not a folder.")
        self._root = (media or folder).resolve()
        self._is_root_given = media is not None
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
            if len(self._found) == _MAX_REMEMBERED:
                self._found.clear()
            self._found[written] = self._search(written)
        return self._found[written]

    def own_clip(self, name: str) -> Path | None:
        """A clip that `curate` wrote into the dataset. None if it is gone, or if the sources' folder was named."""
        path = self._root / name
        is_there = not self._is_root_given and (isinstance(path, Remote) or is_file(path))
        return path if is_there else None

    def _search(self, written: str) -> Path:
        named = as_path(written)
        if isinstance(named, Remote) or isinstance(self._root, Remote):
            return named if named.is_absolute() else self._root / written  # looking for each would take a request
        expected = self._root / named
        if is_file(expected):
            return Path(os.path.abspath(expected))
        undecodable = _with_bytes_restored(expected)
        if undecodable:
            return undecodable
        windows_path = PureWindowsPath(written)
        if not windows_path.anchor:
            expected = self._root.joinpath(*windows_path.parts)
            if is_file(expected):
                return Path(os.path.abspath(expected))
        # From another machine, or in another letter case: the one file here whose path ends alike.
        same_name = self._by_name.get(_fold(windows_path.name), [])
        fits = [path for path in same_name if self._ends_alike(path, windows_path)]
        if len(fits) > 1:
            raise ValueError(f"{written} could be {fits[0]} or {fits[1]}")
        return fits[0] if fits else expected

    def _ends_alike(self, path: Path, written: PureWindowsPath) -> bool:
        if not path.is_relative_to(self._root):
            return False
        pairs = zip(reversed(written.parts), reversed(path.relative_to(self._root).parts), strict=False)
        return all(_fold(theirs) == _fold(ours) for theirs, ours in pairs)

    @cached_property
    def _by_name(self) -> dict[str, list[Path]]:
        roots = [self._root]
        if not self._is_root_given:
            for parent in self._root.parents[:2]:
                roots += [path for pattern in _NEARBY for path in sorted(parent.glob(pattern))]
        suffixes = MEDIA_SUFFIXES | {"", "."}
        files = [path for root in roots if root.is_dir() for path in sorted(walk(root, suffixes))]
        by_name: dict[str, list[Path]] = {}
        for path in dict.fromkeys(files):
            for name in set(map(_fold, _names(path))):
                by_name.setdefault(name, []).append(path)
        return by_name


def _with_bytes_restored(path: Path) -> Path | None:
    """The one file that is meant, where replacement characters stand for bytes that a table could not hold."""
    if "\N{REPLACEMENT CHARACTER}" not in str(path):
        return None
    pattern = glob.escape(str(path)).replace("\N{REPLACEMENT CHARACTER}", "*")
    matches = [name for name in glob.glob(pattern) if as_text(name) == str(path)]
    return Path(matches[0]) if len(matches) == 1 else None


def _names(path: Path) -> tuple[str, ...]:
    return path.name, path.stem, path.name.rstrip(".")


def _fold(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()
