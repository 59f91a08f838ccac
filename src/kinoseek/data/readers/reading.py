"""Read whatever a user gives as DATA."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import pyarrow as pa

from kinoseek.core.errors import DatasetError, UsageError
from kinoseek.core.remote import as_path
from kinoseek.core.types import PathLike
from kinoseek.data.readers.annotation import Annotation
from kinoseek.data.readers.columns import Columns
from kinoseek.data.readers.finder import Finder
from kinoseek.data.readers.plain import class_folder_rows, shard_rows, table_rows, table_steps
from kinoseek.data.readers.published import LAYOUTS, Layout
from kinoseek.data.readers.table import Dataset

_SELF_CONTAINED = ("webdataset", "classes")
_TABLE_SUFFIXES = {".csv", ".tsv", ".txt", ".token", ".json", ".jsonl", ".ndjson", ".parquet", ".xlsx"}
_DATASET_SUFFIXES = {*_TABLE_SUFFIXES, ".pkl", ".pickle", ".tar"}
_MAIN_FILES = ("clips.parquet", "tasks_primary.txt", "*_test_split1.txt")


def is_dataset(path: Path) -> bool:
    """Whether a path names a list of clips, rather than footage: a file of such a kind, or a folder that has one."""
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
    reader = _Reader(as_path(media) if media else None, layout, Columns(columns), keep_uncaptioned)
    datasets = [reader.read(as_path(path).absolute()) for path in paths]
    reader.columns.check_all_found()
    if datasets and all(data.layout in _SELF_CONTAINED for data in datasets):
        first = datasets[0]
        if media or layout not in (None, first.layout):
            raise UsageError(f"{first.origin} holds its own media, so --media and --layout do not apply to it.")
    return datasets


@dataclass(frozen=True)
class _Reader:
    """The user's choices of how to read."""

    media: Path | None
    layout_name: str | None
    columns: Columns
    keep_uncaptioned: bool

    def read(self, path: Path) -> Dataset:
        if not path.exists():
            raise DatasetError(f"{path} does not exist.")
        path = next((file for pattern in _MAIN_FILES for file in sorted(path.glob(pattern))), path)
        shards = [path] if path.suffix == ".tar" and path.is_file() else sorted(path.glob("*.tar"))
        if shards:
            rows = shard_rows(shards, self.columns)
            return Dataset.from_rows(rows, path, layout="webdataset", keep_uncaptioned=self.keep_uncaptioned)
        if path.is_dir():
            return Dataset.from_rows(class_folder_rows(path), path, layout="classes")
        return self._read_file(Annotation(path))

    def _read_file(self, file: Annotation) -> Dataset:
        try:
            layout = self._choose_layout(file)
            steps = layout.steps(file) if layout.steps else None
            file.place = ""
            rows = layout.rows(file, Finder(file.path.parent, self.media))
            return Dataset.from_rows(
                rows, file.path, layout=layout.name, steps=steps, keep_uncaptioned=self.keep_uncaptioned
            )
        except UsageError:
            raise
        except KeyError as error:
            raise file.error(f"{error} is missing.") from error
        except (ValueError, TypeError, IndexError, AttributeError, RecursionError, pa.ArrowException) as error:
            cause = "it does not have the expected columns" if "to unpack" in str(error) else error
            raise file.error(f"{cause}.") from error

    def _choose_layout(self, file: Annotation) -> Layout:
        is_header = self.columns.has_path if self.keep_uncaptioned else self.columns.has_path_and_text
        rows = partial(table_rows, columns=self.columns)
        table = Layout("table", lambda file: file.has_header(is_header), rows, table_steps)
        layouts = [*LAYOUTS, table]
        candidates = [layout for layout in layouts if self.layout_name in (None, layout.name)]
        if not candidates:
            names = ", ".join(dict.fromkeys(layout.name for layout in layouts))
            raise UsageError(f"There is no layout {self.layout_name!r}. Choose from: {names}.")
        if table in candidates and file.has_header(self.columns.has_named):
            candidates = [table]  # whatever published layout it resembles
        for layout in candidates:
            if layout.fits(file):
                return layout
        if table not in candidates:
            return candidates[0]
        raise file.error(self.columns.advice(file, needs_text=not self.keep_uncaptioned) or _not_a_table(file))


def _not_a_table(file: Annotation) -> str:
    expected = "expected a header with `path` and `caption` (or `label`), or a published dataset's own layout"
    first_line = next(file.lines(), "")
    return f"{expected}, but found {first_line[:100]!r}." if first_line else f"{expected}."
