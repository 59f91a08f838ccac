"""What `curate` is given, as batches of files or of a table's rows."""

import collections
import itertools
import os
import random
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import pyarrow as pa
import xxhash

from kinoseek.core.errors import DatasetError, UsageError
from kinoseek.core.remote import Remote, as_path
from kinoseek.data.curate.rows import Candidate, as_table, candidates, exact_paths
from kinoseek.data.readers.reading import read_rows
from kinoseek.data.readers.table import PATH_BYTES
from kinoseek.media.endings import SUBTITLE_SUFFIXES
from kinoseek.media.find import find_media
from kinoseek.media.identity import Stamp, version_of
from kinoseek.media.sidecars import fold
from kinoseek.pipeline.drives import Drives

_TABLES = (".csv", ".tsv", ".json", ".jsonl", ".parquet")
_SIDECARS = (".json", ".txt", *SUBTITLE_SUFFIXES)
_TABLE_COLUMNS = ["path", "start", "end", "caption", "source"]
_MIN_ROWS = 512  # of a batch, which holds about 1,000
_MAX_ROWS = 2048
_MAX_BYTES = 100 * 10**9  # as long videos give many clips each


@dataclass(frozen=True)
class Batch:
    """Sources that pass through the stages together. `digest` changes with any of them, or any of their sidecars."""

    rows: list[Candidate]
    digest: str


class Sources:
    """The files under some paths, then the rows of any tables among them. The rows wait on disk, in `scratch`."""

    def __init__(
        self, paths: list[Path], out: Path, scratch: Path, *, takes_tables: bool, columns: Mapping[str, str] | None
    ) -> None:
        if any(path.resolve().is_relative_to(out) for path in paths):
            raise UsageError(f"{out} will be replaced, so the sources cannot lie inside it.")
        tables = [path for path in paths if takes_tables and path.suffix.lower() in _TABLES]
        self._inside_out = (f"{out}/", f"{out}{os.sep}")
        self._spool = scratch / "sources.arrows"
        self.count = self._spool_rows(_table_rows(tables, columns))
        files = find_media(path for path in paths if path not in tables)
        self._names = [str(file) for file in files if self._is_source(file) and not file.name.startswith("._")]
        self._names.sort(key=lambda name: name.replace(os.sep, "\0"))  # folder by folder
        self.count += len(self._names)
        if not self.count:
            raise DatasetError(f"There are no videos or photos in {', '.join(map(str, paths))}.")

    def __iter__(self) -> Iterator[Candidate]:
        yield from (Candidate(as_path(name)) for name in self._names)
        if self._spool.exists():
            with open(self._spool, "rb") as file:
                for rows in pa.ipc.open_stream(file):
                    yield from candidates(pa.table(rows))

    def sample(self, count: int, seed: int) -> list[Candidate]:
        chosen = set(random.Random(seed).sample(range(self.count), min(count, self.count)))
        return [row for number, row in enumerate(self) if number in chosen]

    def _is_source(self, path: Path) -> bool:
        return not str(path).startswith(self._inside_out)

    def _spool_rows(self, rows: Iterable[Candidate]) -> int:
        """All are read at once, so that a fault in a table's last row stops the run before any work."""
        count = 0
        writer = None
        with open(self._spool, "wb") as file:
            for some in chunks(row for row in rows if self._is_source(row.path)):
                table = as_table(some, _TABLE_COLUMNS).append_column(PATH_BYTES, exact_paths(some))
                writer = writer or pa.ipc.new_stream(file, table.schema)
                writer.write_table(table)
                count += len(some)
        if not count:
            self._spool.unlink()
        return count


def _table_rows(tables: list[Path], columns: Mapping[str, str] | None) -> Iterator[Candidate]:
    for row in read_rows(tables, columns=columns, keep_uncaptioned=True):
        yield Candidate(row.path, row.start, row.end, row.caption, source=row.source or str(row.path))


def chunks(rows: Iterable[Candidate], size: int = 4096) -> Iterator[list[Candidate]]:
    remaining = iter(rows)
    while some := list(itertools.islice(remaining, size)):
        yield some


def batches(sources: Iterable[Candidate]) -> Iterator[Batch]:
    """A batch ends before a file whose name has a certain hash, so that a new file changes only its own batch."""
    _sidecar_versions.cache_clear()
    rows: list[Candidate] = []
    digest = xxhash.xxh3_128()
    size = 0
    for row, stamp in _stamped(sources):
        name = os.fsencode(row.path)
        is_new_file = not rows or name != os.fsencode(rows[-1].path)
        is_due = size > _MAX_BYTES or (len(rows) >= _MIN_ROWS and xxhash.xxh3_64_intdigest(name) % _MIN_ROWS == 0)
        if (is_new_file and is_due) or len(rows) >= _MAX_ROWS:
            yield Batch(rows, digest.hexdigest())
            rows = []
            digest.reset()
            size = 0
        folder, file_name = os.path.split(row.path)
        sidecars = _sidecar_versions(folder).get(_family(file_name))
        digest.update(ascii((name, row.start, row.end, row.caption, row.source, stamp, sidecars)).encode())
        row.place = len(rows)
        rows.append(row)
        size += stamp.size if stamp and is_new_file else 0
    yield Batch(rows, digest.hexdigest())


def _stamped(sources: Iterable[Candidate]) -> Iterator[tuple[Candidate, Stamp | None]]:
    """A file that has no stamp is left for the first stage to report."""
    drives = Drives()
    for rows in chunks(sources):
        paths = list(dict.fromkeys(row.path for row in rows))
        stamps = dict(zip(paths, drives.stamps(paths), strict=True))
        for row in rows:
            stamp = stamps[row.path]
            yield row, stamp if isinstance(stamp, Stamp) else None


def _family(name: str) -> str:
    """What a file's name shares with those of its sidecars."""
    return fold(name.partition(".")[0])


@lru_cache(maxsize=4096)
def _sidecar_versions(folder: str) -> dict[str, int]:
    """For each family of names in a folder, a number that changes with its subtitles, metadata and alt text."""
    sums: dict[str, int] = collections.defaultdict(int)
    for name, version in _sidecars_in(as_path(folder)):
        sums[_family(name)] += xxhash.xxh3_64_intdigest(os.fsencode(f"{name} {version}"))
    return sums


def _sidecars_in(folder: Path) -> Sequence[tuple[str, str]]:
    try:
        if isinstance(folder, Remote):
            listing = folder.listing(deep=False).items()
            return [(path.name, version_of(status)) for path, status in listing if _is_sidecar(path.name)]
        with os.scandir(folder) as entries:
            return [(one.name, version_of(one.stat())) for one in entries if _is_sidecar(one.name) and one.is_file()]
    except OSError:  # a shard, or a folder whose files the first stage reports
        return []


def _is_sidecar(name: str) -> bool:
    return name.lower().endswith(_SIDECARS)
