"""Copy what is left of any table out of a damaged file. Nothing here knows what a table means."""

import collections
import contextlib
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from kinoseek.core.database import Database
from kinoseek.indexing.upkeep.pages import Record, Value

Remnant = dict[str, Any]  # some columns of a lost row, by name

_TYPES = {"INTEGER": (int,), "REAL": (int, float), "TEXT": (str,), "BLOB": (bytes,)}
# SQLite's check misses a zeroed last page of a long value, which always holds more of the value than this.
ZEROED_TAIL = bytes(3000)


class Column(NamedTuple):
    name: str
    type: str
    is_required: bool
    key_place: int  # from 1; 0 if it is no part of the primary key


class Loss(NamedTuple):
    """What a table lacks."""

    remnants: list[Remnant]  # what its indexes still say of each lost row
    is_known: bool  # whether those are all the lost rows


class Table:
    """A table of the new file. Its records are told from others by the number and the types of their values."""

    def __init__(self, database: Database, name: str) -> None:
        self.name = name
        self._database = database
        listing = 'SELECT name, type, "notnull", pk FROM pragma_table_info(?)'
        self._columns = [Column(*row) for row in database.execute(listing, [name])]
        keys = sorted((own for own in self._columns if own.key_place), key=lambda own: own.key_place)
        definition = database.value("SELECT sql FROM sqlite_master WHERE name = ?", [name])
        self._has_rowids = not definition.endswith("WITHOUT ROWID")
        is_alias = self._has_rowids and [own.type for own in keys] == ["INTEGER"]
        self._rowid = keys[0].name if is_alias else "rowid"
        self._key = [self._rowid] if self._has_rowids else [own.name for own in keys]
        self._stored = self._columns if self._has_rowids else keys + [own for own in self._columns if own not in keys]

    @property
    def width(self) -> int:
        return len(self._columns)

    @property
    def is_empty(self) -> bool:
        return not self._database.value(f"SELECT 1 FROM {self.name} LIMIT 1")

    def holds(self, record: Record) -> bool:
        if (record.rowid is not None) != self._has_rowids or len(record.values) != self.width:
            return False
        return all(map(self._fits, self._stored, record.values))

    def add_record(self, record: Record) -> None:
        row = {column.name: value for column, value in zip(self._stored, record.values, strict=True)}
        if self._has_rowids:
            row[self._rowid] = record.rowid
        self.add(row)

    def add(self, row: Remnant) -> None:
        """A row that repeats a key, or lacks a required column, is left out."""
        marks = ", ".join("?" * len(row))
        self._database.execute(
            f"INSERT OR IGNORE INTO {self.name} ({', '.join(row)}) VALUES ({marks})", [*row.values()]
        )

    def is_whole(self, remnant: Remnant) -> bool:
        return all(column.name in remnant for column in self._columns)

    def lacking(self, remnants: Iterable[Remnant]) -> list[Remnant]:
        """Those whose rows have not been put back."""
        return [remnant for remnant in remnants if not self._has_key_of(remnant)]

    def distinct(self, column: str) -> set[Any]:
        return {value for (value,) in self._database.execute(f"SELECT DISTINCT {column} FROM {self.name}")}

    def remove_where(self, column: str, values: Iterable[Value]) -> None:
        self._database.execute_many(f"DELETE FROM {self.name} WHERE {column} = ?", ([value] for value in values))

    def loss(self, damaged: Path) -> Loss:
        """Asks the damaged file's own indexes, which lie on other pages than their rows."""
        remnants: dict[tuple[Any, ...], Remnant] = collections.defaultdict(dict)
        is_known = False
        with reading(damaged) as connection:
            for columns, source in self._scans(connection):
                with contextlib.suppress(sqlite3.DatabaseError):
                    for values in connection.execute(f"SELECT {', '.join(columns)} FROM {self.name} {source}"):
                        entry = dict(zip(columns, values, strict=True))
                        if not self._has_key_of(entry):
                            remnants[tuple(entry[name] for name in self._key)] |= entry
                    is_known = True
        return Loss(list(remnants.values()), is_known)

    def restore(self, backup: sqlite3.Connection, remnants: Iterable[Remnant]) -> None:
        """Copy the rows of a backup that agree with all that is known of the lost ones."""
        for remnant in remnants:
            condition = " AND ".join(f"{name} IS ?" for name in remnant)
            for row in self._rows_of(backup, condition, list(remnant.values())):
                self.add(row | remnant)

    def restore_all(self, backup: sqlite3.Connection, owner: str | None) -> None:
        """Copy all the rows of a backup, but for those of an `owner` that has any row here."""
        present = self.distinct(owner) if owner else set()
        for row in self._rows_of(backup, "1", []):
            if owner is None or row[owner] not in present:
                self.add(row)

    def _rows_of(self, backup: sqlite3.Connection, condition: str, values: Sequence[Value]) -> Iterator[Remnant]:
        names = [column.name for column in self._columns]
        for row in backup.execute(f"SELECT {', '.join(names)} FROM {self.name} WHERE {condition}", values):
            yield dict(zip(names, row, strict=True))

    def _fits(self, column: Column, value: Value) -> bool:
        if column.name == self._rowid:
            return value is None
        return not (column.is_required or column.key_place) or isinstance(value, _TYPES[column.type])

    def _has_key_of(self, row: Remnant) -> bool:
        condition = " AND ".join(f"{name} = ?" for name in self._key)
        return bool(self._database.value(f"SELECT 1 FROM {self.name} WHERE {condition}", [row[n] for n in self._key]))

    def _scans(self, connection: sqlite3.Connection) -> list[tuple[list[str], str]]:
        """The columns of the table's key and of each index, and the clause that reads them from there alone."""
        scans = [(self._key, "NOT INDEXED")]
        with contextlib.suppress(sqlite3.DatabaseError):
            listing = "SELECT name FROM pragma_index_list(?) WHERE NOT partial"
            for (index,) in connection.execute(listing, [self.name]).fetchall():
                indexed = [name for (name,) in connection.execute("SELECT name FROM pragma_index_info(?)", [index])]
                if indexed != self._key:
                    columns = list(dict.fromkeys(indexed + self._key))
                    scans.append((columns, f"INDEXED BY {index} ORDER BY {', '.join(indexed)}"))
        return scans


def copy_records(records: Iterable[Record], tables: Iterable[Table]) -> None:
    """Put each record into the table that it fits. The others are entries of indexes, or rows that are made anew."""
    by_width = collections.defaultdict(list)
    for table in tables:
        by_width[table.width].append(table)
    for record in records:
        for table in by_width[len(record.values)]:
            if table.holds(record):
                table.add_record(record)


def zeroed_rows(database: Database, table: str, column: str) -> list[int]:
    """The ids of the rows whose value ends in a page of zeros."""
    finding = f"SELECT rowid FROM {table} WHERE length({column}) >= ?1 AND substr({column}, -?1) = ?2"
    return [rowid for (rowid,) in database.execute(finding, [len(ZEROED_TAIL), ZEROED_TAIL])]


@contextlib.contextmanager
def reading(path: Path) -> Iterator[sqlite3.Connection]:
    """A connection whose rows come one by one, so that those before an error are had."""
    with contextlib.closing(sqlite3.connect(path)) as connection:
        connection.execute("PRAGMA writable_schema = ON")  # without this, SQLite refuses a truncated file outright
        connection.execute("PRAGMA query_only = ON")
        yield connection
