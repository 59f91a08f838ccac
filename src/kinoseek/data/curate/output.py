"""A dataset's folder, which is replaced whole or not at all, and never by a worse one."""

import contextlib
import json
import secrets
import shutil
import stat
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from kinoseek.core import atomic
from kinoseek.core.errors import DatasetError
from kinoseek.core.locks import exclusive
from kinoseek.core.remote import POINTER, VERSION_NAME, VERSIONS, Remote, current_version
from kinoseek.data.curate.rows import FAILURES, with_column
from kinoseek.data.curate.tally import Tally

MARK = "dataset.json"
TABLE = "clips.parquet"
DROPPED_TABLE = "dropped.parquet"
_OUR_FILES = {MARK, TABLE, DROPPED_TABLE, "README.md", "report.html", POINTER}
_MEDIA_FOLDERS = {"clips", "shards"}
_OUR_FOLDERS = {*_MEDIA_FOLDERS, "layout", "interleaved", VERSIONS}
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
    """A first upload that was cut short has only versions; or, by an earlier kinoseek, the mark but no table."""
    if VERSIONS in names and not all(VERSION_NAME.fullmatch(path.name) for path in (out / VERSIONS).iterdir()):
        return False
    if VERSIONS in names and names <= {VERSIONS, POINTER}:
        return True
    return MARK in names and (TABLE in names or b'"kinoseek_format"' in (out / MARK).read_bytes())


def holds_dataset(out: Path) -> bool:
    """Whether there is something to lose in `out`: a table with clips in it, and not a trial's."""
    return _failures_of_dataset(out) is not None


def check_no_worse(out: Path, tally: Tally) -> None:
    """Stop if these rows are no dataset, or if the one in `out` would give way to an empty or mostly failed one."""
    if tally.is_mostly_failed and not tally.clips:
        raise DatasetError(f"No clip could be made, so {out} is left as it was. {tally.commonest_reason(FAILURES)}")
    earlier_failures = _failures_of_dataset(out)
    if earlier_failures is None:
        return
    advice = f"so the dataset in {out} is not replaced. To write this result all the same, choose another --out."
    if not tally.clips:
        raise DatasetError(f"Every clip was dropped, {advice} {tally.commonest_reason(tally.dropped)}")
    if tally.is_mostly_failed and tally.failed > earlier_failures:
        raise DatasetError(f"Most of the footage failed, {advice} {tally.commonest_reason(FAILURES)}")


def _failures_of_dataset(out: Path) -> int | None:
    """How many rows failed when the dataset in `out` was made; None if there is none to lose."""
    out = current_version(out)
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
    """Object storage cannot swap folders. So the dataset gets a new folder, which one small object then names.

    The version that it replaces stays until the next replacement, for those who are still reading it.
    """
    check_replaceable(out)
    previous = current_version(out)
    name = f"{time.strftime('%Y%m%dT%H%M%SZ', time.gmtime())}-{secrets.token_hex(4)}"
    files = [file.relative_to(draft) for file in draft.rglob("*") if file.is_file()]
    for file in files:
        Remote(out, VERSIONS, name, file).upload(draft / file)
    (draft / POINTER).write_text(name, "ascii")
    Remote(out, POINTER).upload(draft / POINTER)

    # Other programs find all but the media at the top, as on a disk. The table comes last.
    _prefix_files(draft / TABLE, f"{VERSIONS}/{name}/")
    copies = [file for file in files if file.parts[0] not in _MEDIA_FOLDERS]
    for file in sorted(copies, key=lambda file: (file != Path(MARK), file == Path(TABLE))):
        Remote(out, file).upload(draft / file)
    wanted = {file.parts for file in (*copies, Path(POINTER))}
    for old, status in out.listing(deep=True).items():
        parts = old.parts[len(out.parts) :]
        if parts[0] == VERSIONS:
            # One that is later than the previous may be another process's upload, under way.
            is_needed = previous == out or len(parts) < 2 or parts[1] == name or parts[1] >= previous.name
        else:
            is_needed = parts in wanted or (previous == out and parts[0] in _MEDIA_FOLDERS)
        if not is_needed and stat.S_ISREG(status.st_mode):
            old.unlink()


def _prefix_files(table: Path, prefix: str) -> None:
    """Put a prefix before each path in a table's column `file`, if it has one."""
    with atomic.writing(table) as draft, open(table, "rb") as file, open(draft, "wb") as new_file:
        parquet = pq.ParquetFile(file)
        with pq.ParquetWriter(new_file, parquet.schema_arrow) as writer:
            for rows in map(pa.table, parquet.iter_batches()):
                if "file" in rows.column_names:
                    rows = with_column(rows, "file", pc.binary_join_element_wise(prefix, rows["file"], ""))
                writer.write_table(rows)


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
