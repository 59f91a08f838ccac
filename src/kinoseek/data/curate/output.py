"""A dataset's folder, which is replaced whole or not at all, and never by a worse one."""

import contextlib
import json
import shutil
import stat
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from kinoseek.core import atomic
from kinoseek.core.errors import DatasetError
from kinoseek.core.locks import exclusive
from kinoseek.core.remote import Remote
from kinoseek.data.curate.rows import FAILURES, Candidate, alive
from kinoseek.data.curate.work import commonest_reason

MARK = "dataset.json"
TABLE = "clips.parquet"
_OUR_FILES = {MARK, TABLE, "dropped.parquet", "README.md", "report.html"}
_OUR_FOLDERS = {"clips", "shards", "layout", "interleaved"}
_LITTER = {".DS_Store", "Thumbs.db"}


@dataclass(frozen=True)
class DatasetDraft:
    """A folder to fill. Unless `publish` is called, it is thrown away."""

    folder: Path
    publish: Callable[[], None]


def check_replaceable(out: Path) -> None:
    """Refuse a folder that holds anything but an earlier dataset."""
    if out.is_file():
        raise DatasetError(f"{out} is a file. Choose another --out.")
    names = {path.name for path in out.iterdir()} - _LITTER if out.exists() else set()
    foreign = names - _OUR_FILES - _OUR_FOLDERS if _is_ours(out, names) else names
    if foreign:
        raise DatasetError(
            f"{out} holds {min(foreign)}, which `curate` did not write, so it is not replaced. Choose another --out."
        )


def _is_ours(out: Path, names: set[str]) -> bool:
    """An upload that was cut short has the mark but no table."""
    return MARK in names and (TABLE in names or b'"kinoseek_format"' in (out / MARK).read_bytes())


def holds_dataset(out: Path) -> bool:
    """Whether there is something to lose in `out`: a table with clips in it, and not a trial's."""
    return _failures_of_dataset(out) is not None


def check_no_worse(out: Path, rows: Sequence[Candidate]) -> None:
    """Stop if these rows are no dataset, or if the one in `out` would give way to an empty or mostly failed one."""
    failed = [row for row in rows if row.reason_kind in FAILURES]
    kept = alive(rows)
    mostly_failed = _are_most(failed, rows)
    if mostly_failed and not kept:
        raise DatasetError(f"No clip could be made, so {out} is left as it was. {commonest_reason(failed)}")
    earlier_failures = _failures_of_dataset(out)
    if earlier_failures is None:
        return
    advice = f"so the dataset in {out} is not replaced. To write this result all the same, choose another --out."
    if not kept:
        raise DatasetError(f"Every clip was dropped, {advice} {commonest_reason(rows)}")
    if mostly_failed and len(failed) > earlier_failures:
        raise DatasetError(f"Most of the footage failed, {advice} {commonest_reason(failed)}")


def _are_most(failed: Sequence[Candidate], rows: Sequence[Candidate]) -> bool:
    """Whether they outnumber what was scored, in clips or in files: one long video gives many clips."""
    scored = [row for row in rows if row.similarity is not None]
    if not scored:  # rules dropped the rest
        return len(failed) > len(rows) / 2
    scored_files = {row.path for row in scored}
    return len(failed) > len(scored) or len({row.path for row in failed} - scored_files) > len(scored_files)


def _failures_of_dataset(out: Path) -> int | None:
    """How many rows failed when the dataset in `out` was made; None if there is none to lose."""
    if not (out / TABLE).is_file():
        return None
    try:
        facts = json.loads((out / MARK).read_bytes())
        if facts.get("trial") or not facts["clips"]:
            return None
        return sum(facts["dropped"].get(kind, 0) for kind in FAILURES)
    except (ValueError, LookupError, TypeError, AttributeError):  # edited by hand, so assume the best of it
        return 0


def drafting(out: Path) -> contextlib.AbstractContextManager[DatasetDraft]:
    return _remote_draft(out) if isinstance(out, Remote) else _local_draft(out)


@contextlib.contextmanager
def _remote_draft(out: Remote) -> Iterator[DatasetDraft]:
    with tempfile.TemporaryDirectory(prefix="kinoseek-") as folder:
        yield DatasetDraft(Path(folder), partial(_upload, Path(folder), out))


def _upload(draft: Path, out: Remote) -> None:
    """Object storage cannot swap folders. The mark goes up first, the table last, and old files go after that."""
    check_replaceable(out)
    files = {Remote(out, file.relative_to(draft)): file for file in draft.rglob("*") if file.is_file()}
    for target in sorted(files, key=lambda path: (path != out / MARK, path == out / TABLE)):
        target.upload(files[target])
    for old, status in out.listing(deep=True).items():
        if old not in files and stat.S_ISREG(status.st_mode):
            old.unlink()


@contextlib.contextmanager
def _local_draft(out: Path) -> Iterator[DatasetDraft]:
    out.parent.mkdir(parents=True, exist_ok=True)
    # The names are fixed, so that the next run into `out` can clear up after a kill.
    draft = out.with_name(f".{out.name}.kinoseek-draft")
    old = out.with_name(f".{out.name}.kinoseek-old")
    lock = out.with_name(f".{out.name}.kinoseek-lock")
    with exclusive(lock, DatasetError(f"Another process is writing {out}.")):
        if old.exists() and not out.exists():  # a kill fell in the middle of the swap
            atomic.move(old, out)
        for leftover in (draft, old):
            shutil.rmtree(leftover, ignore_errors=True)
        draft.mkdir()
        try:
            yield DatasetDraft(draft, partial(_swap, draft, out, old))
        finally:
            shutil.rmtree(draft, ignore_errors=True)
            with contextlib.suppress(OSError):
                lock.unlink()


def _swap(draft: Path, out: Path, old: Path) -> None:
    check_replaceable(out)
    if out.exists():
        atomic.move(out, old)
    try:
        atomic.commit(draft, out)
    except BaseException:
        if old.exists() and not out.exists():
            atomic.move(old, out)
        raise
    shutil.rmtree(old, ignore_errors=True)
