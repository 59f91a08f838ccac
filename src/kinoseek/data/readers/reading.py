"""Read whatever a user gives as DATA."""

from collections.abc import Iterable
from pathlib import Path

import pyarrow as pa

from kinoseek.core.errors import DatasetError, UsageError
from kinoseek.core.remote import as_path
from kinoseek.core.types import PathLike
from kinoseek.data.readers.annotation import Annotation
from kinoseek.data.readers.finder import Finder
from kinoseek.data.readers.plain import class_folder_rows, is_table_header, shard_rows, table_rows, table_steps
from kinoseek.data.readers.published import LAYOUTS, Layout
from kinoseek.data.readers.table import Dataset

_LAYOUTS = [*LAYOUTS, Layout("table", lambda file: file.has_header(is_table_header), table_rows, table_steps)]
_SELF_CONTAINED = ("webdataset", "classes")
_MAIN_FILES = ("clips.parquet", "tasks_primary.txt", "*_test_split1.txt")


def read_dataset(data: PathLike, *, media: PathLike | None = None, layout: str | None = None) -> Dataset:
    """Read a table, a published annotation file, WebDataset shards, or a folder of classes.

    `media` is the folder of the videos, if that is not near the file. `layout` overrides recognition.
    """
    return read_datasets([data], media=media, layout=layout)[0]


def read_datasets(paths: Iterable[PathLike], *, media: PathLike | None, layout: str | None) -> list[Dataset]:
    """Read several. `media` and `layout` apply to the annotation files among them, so there must be one."""
    datasets = [_read(path, media, layout) for path in paths]
    if datasets and all(data.layout in _SELF_CONTAINED for data in datasets):
        first = datasets[0]
        if media or layout not in (None, first.layout):
            raise UsageError(f"{first.origin} holds its own media, so --media and --layout do not apply to it.")
    return datasets


def _read(data: PathLike, media: PathLike | None, layout: str | None) -> Dataset:
    path = as_path(data).absolute()
    if not path.exists():
        raise DatasetError(f"{path} does not exist.")
    path = next((file for pattern in _MAIN_FILES for file in sorted(path.glob(pattern))), path)
    shards = [path] if path.suffix == ".tar" and path.is_file() else sorted(path.glob("*.tar"))
    if shards:
        return Dataset.from_rows(shard_rows(shards), path, layout="webdataset")
    if path.is_dir():
        return Dataset.from_rows(class_folder_rows(path), path, layout="classes")
    return _read_file(Annotation(path), as_path(media) if media else None, layout)


def _read_file(file: Annotation, media: Path | None, layout_name: str | None) -> Dataset:
    try:
        layout = _choose_layout(file, layout_name)
        steps = layout.steps(file) if layout.steps else None
        file.place = ""
        rows = layout.rows(file, Finder(file.path.parent, media))
        return Dataset.from_rows(rows, file.path, layout=layout.name, steps=steps)
    except UsageError:
        raise
    except KeyError as error:
        raise file.error(f"{error} is missing.") from error
    except (ValueError, TypeError, IndexError, AttributeError, RecursionError, pa.ArrowException) as error:
        cause = "it does not have the expected columns" if "to unpack" in str(error) else error
        raise file.error(f"{cause}.") from error


def _choose_layout(file: Annotation, name: str | None) -> Layout:
    candidates = [layout for layout in _LAYOUTS if name in (None, layout.name)]
    if not candidates:
        names = ", ".join(dict.fromkeys(layout.name for layout in _LAYOUTS))
        raise UsageError(f"There is no layout {name!r}. Choose from: {names}.")
    for layout in candidates:
        if layout.fits(file):
            return layout
    if name:
        return candidates[0]
    expected = "expected a header with `path` and `caption` (or `label`), or a published dataset's own layout"
    first_line = next(file.lines(), "")
    raise file.error(f"{expected}, but found {first_line[:100]!r}." if first_line else f"{expected}.")
