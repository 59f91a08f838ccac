"""A dataset's folder, replaced whole or not at all."""

import contextlib
import shutil
from collections.abc import Iterator
from pathlib import Path

from kinoseek.errors import DatasetError
from kinoseek.locks import exclusive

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
    if foreign := sorted(names - _OURS if {MARK, "clips.parquet"} <= names else names):
        raise DatasetError(
            f"{out} holds {foreign[0]}, which `curate` did not write, so it is not replaced. Choose another --out."
        )


@contextlib.contextmanager
def replacing(out: Path) -> Iterator[Path]:
    """Gives a hidden folder to fill, which then takes the place of `out`."""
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
