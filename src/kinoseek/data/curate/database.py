"""The DuckDB database in which a run sorts and joins tables that are larger than memory."""

import contextlib
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

import duckdb
import pyarrow as pa

from kinoseek.core.cores import usable_cores
from kinoseek.core.errors import DatasetError
from kinoseek.core.types import as_text

Database = duckdb.DuckDBPyConnection

_MEMORY = "600MB"  # beyond which it works on disk
_MAX_THREADS = 2  # each needs memory of its own
# It would otherwise download an extension that a query seems to need.
_OFFLINE = {
    "autoinstall_known_extensions": "false",
    "autoload_known_extensions": "false",
    "allow_community_extensions": "false",
    "allow_persistent_secrets": "false",
    "enable_external_access": "false",
    "python_enable_replacements": "false",
}


@contextlib.contextmanager
def open_database(folder: Path) -> Iterator[Database]:
    """An empty database that reaches no network, and no file but its own. It is deleted afterwards."""
    is_text = as_text(folder) == str(folder)  # DuckDB takes no other name
    with tempfile.TemporaryDirectory(dir=folder if is_text else None) as own:
        config = {**_OFFLINE, "memory_limit": _MEMORY, "threads": str(min(usable_cores(), _MAX_THREADS))}
        try:
            with duckdb.connect(os.path.join(own, "rows.duckdb"), config=dict(config)) as database:
                database.execute("SET enable_progress_bar = false; SET lock_configuration = true")
                yield database
        except (duckdb.IOException, duckdb.OutOfMemoryException) as error:
            raise DatasetError(f"The table of clips cannot be sorted in {folder}. Is there room? {error}") from error


def append(database: Database, name: str, rows: pa.Table) -> None:
    """Add rows to a table, which the first call makes."""
    database.register("arriving", rows)
    database.execute(f"CREATE TABLE IF NOT EXISTS {name} AS FROM arriving LIMIT 0; INSERT INTO {name} FROM arriving")
    database.unregister("arriving")


def streamed(database: Database, query: str, rows: int) -> Iterator[pa.Table]:
    """A query's result, so many rows at a time. Other queries may run meanwhile."""
    with database.cursor() as cursor:
        for batch in cursor.sql(query).to_arrow_reader(rows):
            yield pa.table(batch)


def count_of(database: Database, table: str) -> int:
    [(count,)] = database.execute(f"SELECT count(*) FROM {table}").fetchall()
    return int(count)
