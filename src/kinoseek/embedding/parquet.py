"""The Parquet file of vectors, written a row group at a time."""

import contextlib
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from kinoseek.core import atomic
from kinoseek.core.errors import UsageError
from kinoseek.core.remote import Remote
from kinoseek.core.types import as_text
from kinoseek.embedding.clips import Embedded
from kinoseek.models.naming import ModelRef

FORMAT_KEY = b"kinoseek_vectors_format"
FORMAT_VERSION = 1
_GROUP_BYTES = 16_000_000  # of vectors


def check_target(out: Path) -> None:
    """Refuse, before any work, a file that cannot be written or that holds something else."""
    if isinstance(out, Remote) or out.suffix.lower() != ".parquet":
        raise UsageError(f"--out takes a file on a drive whose name ends in .parquet, and not {out}.")
    if out.exists() and not _holds_vectors(out):
        raise UsageError(f"{out} exists and was not written by `embed`. Choose another --out, or delete it.")


def _holds_vectors(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            return FORMAT_KEY in (pq.read_schema(file).metadata or {})
    except (pa.ArrowException, OSError):
        return False


@contextlib.contextmanager
def writing_vectors(out: Path, model: ModelRef, dim: int, text_columns: Sequence[str]) -> Iterator["VectorWriter"]:
    """The file appears only if the block ends well."""
    fields = {"path": pa.string(), "start": pa.float64(), "end": pa.float64()}
    fields |= dict.fromkeys(text_columns, pa.string())
    fields["vector"] = pa.list_(pa.float32(), dim)
    metadata = {
        FORMAT_KEY: str(FORMAT_VERSION),
        b"kinoseek_model": as_text(model.name),
        b"kinoseek_model_revision": model.revision,
    }
    schema = pa.schema(fields, metadata)
    texts = ["path", *text_columns]  # vectors neither repeat nor compress, and trying takes most of the time
    out.parent.mkdir(parents=True, exist_ok=True)
    with (
        atomic.writing(out) as draft,
        draft.open("wb") as file,
        pq.ParquetWriter(file, schema, use_dictionary=texts, write_statistics=texts, compression="none") as parquet,
    ):
        writer = VectorWriter(parquet)
        yield writer
        writer.flush()


class VectorWriter:
    """Gathers files' vectors into row groups."""

    def __init__(self, parquet: pq.ParquetWriter) -> None:
        self._parquet = parquet
        self._pending: list[Embedded] = []
        self._texts: list[dict[str, str | None]] = []
        self._pending_bytes = 0
        self.rows = 0

    def add(self, path: Path | str, embedded: Embedded, **texts: str | None) -> None:
        """A row for each vector. `texts` are the values of the text columns."""
        self._pending.append(embedded)
        self._texts.append({"path": as_text(path), **texts})
        self._pending_bytes += embedded.vectors.nbytes
        self.rows += len(embedded.vectors)
        if self._pending_bytes >= _GROUP_BYTES:
            self.flush()

    def flush(self) -> None:
        if not self._pending:
            return
        schema = self._parquet.schema
        starts, ends, vectors = map(np.concatenate, zip(*self._pending, strict=True))
        columns = {"start": starts, "end": ends}
        columns["vector"] = pa.FixedSizeListArray.from_arrays(vectors.ravel(), vectors.shape[1])
        owners = np.repeat(np.arange(len(self._pending)), [len(embedded.vectors) for embedded in self._pending])
        for name in set(schema.names) - set(columns):
            columns[name] = pa.array([texts.get(name) for texts in self._texts], pa.string()).take(owners)
        self._parquet.write_table(pa.table(columns, schema=schema))
        self._pending.clear()
        self._texts.clear()
        self._pending_bytes = 0
