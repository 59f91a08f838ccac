"""Give finished files their names, without ever replacing one."""

import os
from collections.abc import Sequence
from pathlib import Path

from kinoseek.core import atomic
from kinoseek.core.errors import KinoseekError
from kinoseek.media.discover.ignoring import IGNORE_FILE


class AlreadyThereError(KinoseekError):
    def __init__(self, path: Path) -> None:
        super().__init__(f"{path} exists already, and an export never overwrites. Choose another name.")


def check_free(out: Path, as_folder: bool) -> None:
    """Refuse a name that is taken, before any work is done. A folder may exist if it holds only hidden files."""
    is_empty = as_folder and out.is_dir() and all(entry.name.startswith(".") for entry in out.iterdir())
    if os.path.lexists(out) and not is_empty:
        raise AlreadyThereError(out)


def publish_clips(drafts: Sequence[Path], folder: Path) -> list[Path]:
    """Move clips into their folder, which is marked so that they are never indexed as footage."""
    folder.mkdir(exist_ok=True)
    if os.path.lexists(folder / IGNORE_FILE):
        return publish(drafts, folder)
    mark = drafts[0].with_name(IGNORE_FILE)
    mark.write_text("*\n")
    return publish([mark, *drafts], folder)[1:]


def publish(drafts: Sequence[Path], folder: Path) -> list[Path]:
    """Move all of the drafts into the folder, or none."""
    files: list[Path] = []
    try:
        for draft in drafts:
            file = folder / draft.name
            try:
                atomic.commit(draft, file, overwrite=False)
            except FileExistsError:
                raise AlreadyThereError(file) from None
            files.append(file)
    except BaseException:
        for file in files:
            file.unlink()
        raise
    return files
