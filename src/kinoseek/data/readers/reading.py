"""Read whatever a user gives as DATA."""

import pyarrow as pa

from kinoseek.core.errors import DatasetError, UsageError
from kinoseek.core.remote import as_path
from kinoseek.core.types import PathLike
from kinoseek.data.readers.annotation import Annotation
from kinoseek.data.readers.finder import Finder
from kinoseek.data.readers.plain import class_folder_rows, is_table_header, shard_rows, table_rows
from kinoseek.data.readers.published import LAYOUTS, Layout, crosstask_steps
from kinoseek.data.readers.table import Dataset

_LAYOUTS = [*LAYOUTS, Layout("table", lambda file: file.has_header(is_table_header), table_rows)]
_MAIN_FILES = ("clips.parquet", "tasks_primary.txt", "*_test_split1.txt")


def read_dataset(data: PathLike, *, media: PathLike | None = None, layout: str | None = None) -> Dataset:
    """A table, a published annotation file, WebDataset shards, or a folder of classes.

    `media` is the folder of the videos, if that is not near the file. `layout` overrides recognition.
    """
    path = as_path(data).absolute()
    if not path.exists():
        raise DatasetError(f"{path} does not exist.")
    path = next((file for pattern in _MAIN_FILES for file in sorted(path.glob(pattern))), path)
    if shards := [path] if path.suffix == ".tar" and path.is_file() else sorted(path.glob("*.tar")):
        return Dataset.from_rows(shard_rows(shards), path, layout="webdataset")
    if path.is_dir():
        return Dataset.from_rows(class_folder_rows(path), path, layout="classes")

    file = Annotation(path)
    try:
        chosen = _choose(file, layout)
        steps = crosstask_steps(file) if chosen.name == "crosstask" else {}
        file.place = ""
        rows = chosen.rows(file, Finder(path.parent, as_path(media) if media else None))
        return Dataset.from_rows(rows, path, layout=chosen.name, steps=steps)
    except UsageError:
        raise
    except KeyError as error:
        raise file.error(f"{error} is missing.") from error
    except (ValueError, TypeError, IndexError, AttributeError, RecursionError, pa.ArrowException) as error:
        cause = "it does not have the expected columns" if "to unpack" in str(error) else error
        raise file.error(f"{cause}.") from error


def _choose(file: Annotation, name: str | None) -> Layout:
    candidates = [layout for layout in _LAYOUTS if name in (None, layout.name)]
    if not candidates:
        names = ", ".join(dict.fromkeys(layout.name for layout in _LAYOUTS))
        raise UsageError(f"There is no layout {name!r}. Choose from: {names}.")
    if chosen := next((layout for layout in candidates if layout.fits(file)), name and candidates[0]):
        return chosen
    first = next(file.lines(), "")
    raise file.error(
        "expected a header with `path` and `caption` (or `label`), or a published dataset's own layout"
        + (f", but found {first[:100]!r}." if first else ".")
    )
