"""Read whatever a user gives as DATA."""

import contextlib
import dataclasses
import logging
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from pathlib import Path

import pyarrow as pa

from kinoseek.core.errors import DatasetError, UsageError
from kinoseek.core.remote import as_path, current_version
from kinoseek.core.types import PathLike
from kinoseek.data.readers.annotation import Annotation
from kinoseek.data.readers.columns import Columns
from kinoseek.data.readers.finder import Finder
from kinoseek.data.readers.plain import class_folder_rows, shard_rows, table_rows, table_steps
from kinoseek.data.readers.published import LAYOUTS, Layout
from kinoseek.data.readers.table import ClipRow, Dataset, Steps

log = logging.getLogger(__name__)

_SELF_CONTAINED = ("webdataset", "classes")
_TABLE_SUFFIXES = {".csv", ".tsv", ".txt", ".token", ".json", ".jsonl", ".ndjson", ".parquet", ".xlsx"}
_DATASET_SUFFIXES = {*_TABLE_SUFFIXES, ".pkl", ".pickle", ".tar"}
_MAIN_FILES = ("clips.parquet", "tasks_primary.txt", "*_test_split1.txt")


def is_dataset(path: Path) -> bool:
    """Whether a path names a list of clips, rather than footage: a file of such a kind, or a folder that has one."""
    path = current_version(path)
    if path.is_dir():
        return any(any(path.glob(pattern)) for pattern in _MAIN_FILES) or _is_only_shards(path)
    return path.suffix.lower() in _DATASET_SUFFIXES


def _is_only_shards(folder: Path) -> bool:
    """Whether a folder has tar files, and no footage beside them."""
    suffixes = {"" if path.is_dir() else path.suffix.lower() for path in folder.iterdir() if path.name[0] != "."}
    return ".tar" in suffixes and suffixes <= _DATASET_SUFFIXES


def read_dataset(
    data: PathLike,
    *,
    media: PathLike | None = None,
    layout: str | None = None,
    columns: Mapping[str, str] | None = None,
    keep_uncaptioned: bool = False,
) -> Dataset:
    """Read a table, a published annotation file, WebDataset shards, or a folder of classes.

    `media` is the folder of the videos, if that is not near the file. `layout` overrides recognition. `columns` names
    the column of a field, as in `{"caption": "title"}`. Rows with no caption, label or dialogue are skipped and
    counted, unless `keep_uncaptioned` is set.
    """
    return read_datasets([data], media=media, layout=layout, columns=columns, keep_uncaptioned=keep_uncaptioned)[0]


def read_datasets(
    paths: Iterable[PathLike],
    *,
    media: PathLike | None = None,
    layout: str | None = None,
    columns: Mapping[str, str] | None = None,
    keep_uncaptioned: bool = False,
) -> list[Dataset]:
    """Read several. `media`, `layout` and each of `columns` must apply to at least one of them."""
    datasets = []
    for source in _sources(paths, media, layout, columns, keep_uncaptioned):
        with _naming_the_place(source.file):  # Arrow refuses a value of the wrong type
            data = Dataset.from_rows(source.rows(), source.origin, layout=source.layout, steps=source.steps)
        datasets.append(dataclasses.replace(data, skipped=source.skipped))
    if datasets and all(data.layout in _SELF_CONTAINED for data in datasets):
        first = datasets[0]
        if media or layout not in (None, first.layout):
            raise UsageError(f"{first.origin} holds its own media, so --media and --layout do not apply to it.")
    return datasets


def read_rows(
    paths: Iterable[PathLike], *, columns: Mapping[str, str] | None = None, keep_uncaptioned: bool = False
) -> Iterator[ClipRow]:
    """The rows of `read_datasets`, one at a time, for tables that are larger than memory."""
    for source in _sources(paths, None, None, columns, keep_uncaptioned):
        yield from source.rows()


def _sources(
    paths: Iterable[PathLike],
    media: PathLike | None,
    layout: str | None,
    columns: Mapping[str, str] | None,
    keep_uncaptioned: bool,
) -> Iterator["_Source"]:
    """Each must be read to its end before the next is asked for."""
    chosen = Columns(columns)
    for path in paths:
        yield _Source(as_path(path).absolute(), as_path(media) if media else None, layout, chosen, keep_uncaptioned)
    chosen.check_all_found()


class _Source:
    """One DATA argument whose layout has been recognised, and whose rows can be read once."""

    def __init__(
        self, path: Path, media: Path | None, layout_name: str | None, columns: Columns, keep_uncaptioned: bool
    ) -> None:
        path = current_version(path)
        if not path.exists():
            raise DatasetError(f"{path} does not exist.")
        self.origin = path = next((file for pattern in _MAIN_FILES for file in sorted(path.glob(pattern))), path)
        self.steps: Steps | None = None
        self.skipped = 0
        self.file = Annotation(path)
        self._columns = columns
        self._keep_uncaptioned = keep_uncaptioned
        shards = [path] if path.suffix == ".tar" and path.is_file() else sorted(path.glob("*.tar"))
        if shards:
            self.layout = "webdataset"
            self._rows = shard_rows(shards, columns)
        elif path.is_dir():
            self.layout = "classes"
            self._rows = class_folder_rows(path)
        else:
            with _naming_the_place(self.file):
                layout = self._choose_layout(self.file, layout_name)
                self.layout = layout.name
                self.steps = layout.steps(self.file) if layout.steps else None
                self.file.place = ""
                self._rows = layout.rows(self.file, Finder(path.parent, media))

    def rows(self) -> Iterator[ClipRow]:
        total = 0
        with _naming_the_place(self.file):
            for row in self._rows:
                total += 1
                if row.has_text or self._keep_uncaptioned:
                    yield row
                else:
                    self.skipped += 1
        if self.skipped and self.skipped == total:
            advice = "If the captions are in another column, name it with --column caption=NAME."
            raise DatasetError(f"{self.origin} has no row with a caption or a label. {advice}")
        if self.skipped:
            log.warning("Skipped %d of the %d rows of %s, for having no caption.", self.skipped, total, self.origin)

    def _choose_layout(self, file: Annotation, name: str | None) -> Layout:
        is_header = self._columns.has_path if self._keep_uncaptioned else self._columns.has_path_and_text
        rows = partial(table_rows, columns=self._columns)
        table = Layout("table", lambda file: file.has_header(is_header), rows, table_steps)
        layouts = [*LAYOUTS, table]
        candidates = [layout for layout in layouts if name in (None, layout.name)]
        if not candidates:
            names = ", ".join(dict.fromkeys(layout.name for layout in layouts))
            raise UsageError(f"There is no layout {name!r}. Choose from: {names}.")
        if table in candidates and file.has_header(self._columns.has_named):
            candidates = [table]  # whatever published layout it resembles
        for layout in candidates:
            if layout.fits(file):
                return layout
        if table not in candidates:
            return candidates[0]
        raise file.error(self._columns.advice(file, needs_text=not self._keep_uncaptioned) or _not_a_table(file))


@contextlib.contextmanager
def _naming_the_place(file: Annotation) -> Iterator[None]:
    """Turn what a reader trips over into an error with the file and the line."""
    try:
        yield
    except UsageError:
        raise
    except KeyError as error:
        raise file.error(f"{error} is missing.") from error
    except (ValueError, TypeError, IndexError, AttributeError, RecursionError, pa.ArrowException) as error:
        cause = "it does not have the expected columns" if "to unpack" in str(error) else error
        raise file.error(f"{cause}.") from error


def _not_a_table(file: Annotation) -> str:
    expected = "expected a header with `path` and `caption` (or `label`), or a published dataset's own layout"
    first_line = next(file.lines(), "")
    return f"{expected}, but found {first_line[:100]!r}." if first_line else f"{expected}."


def tables_among(
    paths: list[Path], media: PathLike | None, layout: str | None, columns: Mapping[str, str] | None
) -> dict[Path, Dataset]:
    """Those of the paths that are tables of clips, each read with its uncaptioned rows too."""
    tables = [path for path in paths if is_dataset(path)]
    if not tables and (media or layout):
        raise UsageError("--media and --layout say how to read a table of clips, and none was given.")
    datasets = read_datasets(tables, media=media, layout=layout, columns=columns, keep_uncaptioned=True)
    return dict(zip(tables, datasets, strict=True))
