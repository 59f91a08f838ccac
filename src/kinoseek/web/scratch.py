"""The server's temporary folders, for uploads, previews and exports."""

import collections
import contextlib
import secrets
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path


class Scratch:
    """Windows cannot delete a file that is open, so a folder that will not go is tried again with each later one."""

    def __init__(self) -> None:
        self._root = Path(tempfile.mkdtemp(prefix="kinoseek-"))
        self._unwanted: list[Path] = []

    @contextlib.contextmanager
    def folder(self, *, keep: bool = False) -> Iterator[Path]:
        """A new folder, which is discarded at the end; with `keep`, only if the block fails."""
        folder = self._root / secrets.token_hex(12)
        folder.mkdir()
        try:
            yield folder
        except BaseException:
            self.discard(folder)
            raise
        if not keep:
            self.discard(folder)

    def discard(self, folder: Path) -> None:
        self._unwanted.append(folder)
        for unwanted in self._unwanted:
            shutil.rmtree(unwanted, ignore_errors=True)
        self._unwanted = [unwanted for unwanted in self._unwanted if unwanted.exists()]

    def close(self) -> None:
        shutil.rmtree(self._root, ignore_errors=True)


class RecentFiles:
    """The last few files made of one kind, by key. Each lies alone in a scratch folder, which goes with it."""

    def __init__(self, scratch: Scratch, max_count: int) -> None:
        self._scratch = scratch
        self._max_count = max_count
        self._made = collections.OrderedDict[str, tuple[Path, Path]]()

    def add(self, key: str, folder: Path, file: Path) -> Path:
        """Gives the file that is kept, which is the earlier one if two were made at once."""
        if key in self._made:
            self._scratch.discard(folder)
            return self._made[key][1]
        self._made[key] = folder, file
        if len(self._made) > self._max_count:
            oldest_folder, _ = self._made.popitem(last=False)[1]
            self._scratch.discard(oldest_folder)
        return file

    def get(self, key: str) -> Path | None:
        if key not in self._made:
            return None
        self._made.move_to_end(key)
        return self._made[key][1]
