"""A dataset's folder, replaced whole or not at all."""

import contextlib
import shutil
import stat
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from kinoseek.core.errors import DatasetError
from kinoseek.core.locks import exclusive
from kinoseek.core.remote import Remote

MARK = "dataset.json"
_OURS = {
    MARK,
    "clips.parquet",
    "dropped.parquet",
    "README.md",
    "report.html",
    "clips",
    "shards",
    "layout",
    "interleaved",
}
_LITTER = {".DS_Store", "Thumbs.db"}


def check_replaceable(out: Path) -> None:
    if out.is_file():
        raise DatasetError(f"{out} is a file. Choose another --out.")
    names = {path.name for path in out.iterdir()} - _LITTER if out.exists() else set()
    if foreign := sorted(names - _OURS if _is_ours(out, names) else names):
        raise DatasetError(
            f"{out} holds {foreign[0]}, which `curate` did not write, so it is not replaced. Choose another --out."
        )


def _is_ours(out: Path, names: set[str]) -> bool:
    """An upload that was cut short has the mark but no table."""
    return MARK in names and ("clips.parquet" in names or b'"kinoseek_format"' in (out / MARK).read_bytes())


def replacing(out: Path) -> contextlib.AbstractContextManager[Path]:
    """Gives a folder to fill, which then takes the place of `out`."""
    return _uploading(out) if isinstance(out, Remote) else _renaming(out)


@contextlib.contextmanager
def _uploading(out: Remote) -> Iterator[Path]:
    """Object storage cannot swap folders. The table goes up last, in one step, and old files go after it."""
    with tempfile.TemporaryDirectory(prefix="kinoseek-") as draft:
        yield Path(draft)
        check_replaceable(out)
        files: dict[Any, Path] = {
            out / file.relative_to(draft): file for file in Path(draft).rglob("*") if file.is_file()
        }
        for target in sorted(files, key=lambda path: (path != out / MARK, path == out / "clips.parquet")):
            target.upload(files[target])
        for old, status in out.listing(deep=True).items():
            if old not in files and stat.S_ISREG(status.st_mode):
                old.unlink()


@contextlib.contextmanager
def _renaming(out: Path) -> Iterator[Path]:
    out.parent.mkdir(parents=True, exist_ok=True)
    draft, old, lock = (out.with_name(f".{out.name}.kinoseek-{part}") for part in ("draft", "old", "lock"))
    with exclusive(lock, DatasetError(f"Another process is writing {out}.")):
        if old.exists() and not out.exists():  # a kill fell between the two renames below
            old.rename(out)
        for leftover in (draft, old):
            shutil.rmtree(leftover, ignore_errors=True)
        draft.mkdir()
        try:
            yield draft
            check_replaceable(out)
            if out.exists():
                out.rename(old)
            draft.rename(out)
            shutil.rmtree(old, ignore_errors=True)
        finally:
            shutil.rmtree(draft, ignore_errors=True)
            with contextlib.suppress(OSError):
                lock.unlink()
