"""Write a file or a folder so that readers, a kill and a power cut all see either the old one or the whole new one."""

import contextlib
import os
import secrets
import shutil
from collections.abc import Iterator
from pathlib import Path

DRAFT_SUFFIX = ".kinoseek-draft"


@contextlib.contextmanager
def writing(target: Path) -> Iterator[Path]:
    """Gives a free path beside `target`. The file or folder made there takes its name if the block ends well."""
    with draft_in(target.parent) as draft:
        yield draft
        commit(draft, target)


def write_bytes(target: Path, content: bytes) -> None:
    with writing(target) as draft:
        draft.write_bytes(content)


@contextlib.contextmanager
def draft_in(folder: Path) -> Iterator[Path]:
    """A free, hidden path in `folder`. Whatever is still there at the end is deleted."""
    draft = folder / f".{secrets.token_hex(8)}{DRAFT_SUFFIX}"
    try:
        yield draft
    finally:
        _delete(draft)


def delete_drafts(folder: Path) -> None:
    """Clear up after a killed process. Only for a caller that holds the folder's lock."""
    for draft in folder.glob(f".*{DRAFT_SUFFIX}*"):  # with what a writer keeps beside one, such as SQLite's journal
        _delete(draft)


def commit(draft: Path, target: Path, *, overwrite: bool = True) -> None:
    """Give a finished draft its name, once its bytes are on the disk.

    A file replaces a file. A folder needs a free name. Without `overwrite`, a name that is taken raises
    `FileExistsError`.
    """
    for path in [*draft.rglob("*"), draft] if draft.is_dir() else [draft]:
        _sync(path)
    if overwrite:
        move(draft, target)
    else:
        _move_to_free_name(draft, target)
        _sync(target.parent)


def move(source: Path, target: Path) -> None:
    """Rename what is on the disk already, so that a power cut cannot undo it."""
    os.replace(source, target)
    _sync(target.parent)


def _move_to_free_name(draft: Path, target: Path) -> None:
    try:
        os.link(draft, target)  # unlike a rename, this fails if the name is taken
    except OSError:  # that, or a drive without hard links, such as exFAT: claim the name, then fill it
        target.touch(exist_ok=False)
        try:
            os.replace(draft, target)
        except OSError:
            target.unlink()
            raise
    else:
        draft.unlink()


def _sync(path: Path) -> None:
    if path.is_dir():
        # Windows cannot open a folder, and some network shares refuse to sync one.
        with contextlib.suppress(OSError):
            _sync_opened(path, os.O_RDONLY)
    else:
        _sync_opened(path, os.O_RDWR)  # Windows syncs only what is open for writing


def _sync_opened(path: Path, flags: int) -> None:
    descriptor = os.open(path, flags)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _delete(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path, ignore_errors=True)
    else:
        with contextlib.suppress(OSError):
            path.unlink()
