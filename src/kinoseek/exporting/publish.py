"""Give finished files their names, without ever replacing one."""

import os
from collections.abc import Sequence
from pathlib import Path

from kinoseek.core.errors import KinoseekError


class AlreadyThereError(KinoseekError):
    def __init__(self, path: Path) -> None:
        super().__init__(f"{path} exists already, and an export never overwrites. Choose another name.")


def check_free(out: Path, as_folder: bool) -> None:
    """Before any work is done. A folder may exist if it holds only hidden files, such as a file manager's."""
    is_empty = as_folder and out.is_dir() and all(entry.name.startswith(".") for entry in out.iterdir())
    if os.path.lexists(out) and not is_empty:
        raise AlreadyThereError(out)


def publish(drafts: Sequence[Path], folder: Path) -> list[Path]:
    """Move all of the drafts into the folder, or none."""
    folder.mkdir(exist_ok=True)
    files: list[Path] = []
    try:
        for draft in drafts:
            _move(draft, folder / draft.name)
            files.append(folder / draft.name)
    except BaseException:
        for file in files:
            file.unlink()
        raise
    return files


def _move(draft: Path, path: Path) -> None:
    try:
        os.link(draft, path)  # unlike a rename, this fails if the name is taken
    except OSError:  # that, or a drive without hard links, such as exFAT: claim the name, then fill it
        try:
            path.touch(exist_ok=False)
        except FileExistsError:
            raise AlreadyThereError(path) from None
        try:
            draft.replace(path)
        except OSError:
            path.unlink()
            raise
