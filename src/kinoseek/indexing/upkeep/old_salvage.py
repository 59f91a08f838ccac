"""Salvage a damaged catalogue of format 1 or 2 as far as its migration needs."""

import contextlib
from pathlib import Path
from typing import NamedTuple

from kinoseek.core.database import Database
from kinoseek.indexing.upkeep.checking import UNSUMMED_VALUES
from kinoseek.indexing.upkeep.pages import PageFile
from kinoseek.indexing.upkeep.tables import Remnant, Table, copy_records, zeroed_rows

_FILE_COLUMNS = """path BLOB PRIMARY KEY, version TEXT NOT NULL, inode TEXT NOT NULL, fingerprint TEXT, key TEXT,
    state TEXT NOT NULL, reason TEXT, kind TEXT, duration REAL, width INTEGER, height INTEGER"""
_LATER_FILE_COLUMNS = "id INTEGER, content INTEGER, day TEXT, sidecar TEXT, script INTEGER"
_COMMON = {
    "settings": "(name TEXT PRIMARY KEY, value TEXT NOT NULL)",
    "results": """(
        fingerprint TEXT NOT NULL, key TEXT NOT NULL, info TEXT NOT NULL, data BLOB NOT NULL, UNIQUE (fingerprint, key)
    )""",
    "stamps": "(stamp BLOB PRIMARY KEY, fingerprint TEXT NOT NULL) WITHOUT ROWID",
    "texts": "(key BLOB PRIMARY KEY, vector BLOB NOT NULL)",
}
_TABLES = {
    1: _COMMON | {"files": f"({_FILE_COLUMNS}) WITHOUT ROWID"},
    2: _COMMON
    | {
        "files": f"({_FILE_COLUMNS}, {_LATER_FILE_COLUMNS}) WITHOUT ROWID",
        "stills": "(content INTEGER NOT NULL, start REAL NOT NULL, image BLOB NOT NULL)",
        # As the full-text table stores its rows.
        "lines": """(
            id INTEGER PRIMARY KEY, terms TEXT NOT NULL, text TEXT NOT NULL, start REAL NOT NULL, end REAL NOT NULL
        )""",
    },
}
_UNKNOWN_VERSION = "0:0:0"


class OldLoss(NamedTuple):
    """What the salvage of an old catalogue could not keep."""

    files: int  # that have left it, as their vectors are gone
    incomplete: set[str]  # the fingerprints of those that stay, but lack something
    transcripts: int


def create_old(path: Path, version: int) -> Database:
    schema = [f"CREATE TABLE {name} {columns}" for name, columns in _TABLES[version].items()]
    if "stills" in _TABLES[version]:
        schema.append("CREATE INDEX stills_by_time ON stills (content, start)")
    return Database.create(path, schema, version)


def salvage_old(damaged: Path, pages: PageFile, target: Path, version: int) -> OldLoss:
    with contextlib.closing(create_old(target, version)) as database, database.transaction():
        tables = {name: Table(database, name) for name in _TABLES[version]}
        copy_records(pages.records(), tables.values())
        for name, column in UNSUMMED_VALUES[version].items():
            tables[name].remove_where("rowid", zeroed_rows(database, name, column))

        lost_files = tables["files"].loss(damaged).remnants
        for remnant in lost_files:
            tables["files"].add(_rebuilt_file(database, remnant))
        without_vectors = """FROM files WHERE fingerprint NOT NULL
            AND NOT EXISTS (SELECT 1 FROM results WHERE fingerprint = files.fingerprint AND key = files.key)"""
        dropped = database.value(f"SELECT count(*) {without_vectors}")
        database.execute(f"DELETE {without_vectors}")

        lost_results = tables["results"].loss(damaged).remnants
        incomplete = {remnant.get("fingerprint", "") for remnant in lost_files + lost_results}
        if "stills" in tables:
            contents = {remnant.get("content") for remnant in tables["stills"].loss(damaged).remnants}
            listing = "SELECT fingerprint, content FROM files"
            lacking = {fingerprint for fingerprint, content in database.execute(listing) if content in contents}
            tables["stills"].remove_where("content", contents)  # a file without any has its picture made again
            incomplete |= lacking
        transcripts = sum(remnant.get("key", "").startswith("speech/") for remnant in lost_results)
    return OldLoss(dropped, incomplete, transcripts)


def _rebuilt_file(database: Database, remnant: Remnant) -> Remnant:
    """Without its vectors the row lacks its state, and so is left out."""
    latest = "SELECT key FROM results WHERE fingerprint = ? AND key LIKE 'embed/%' ORDER BY rowid DESC"
    key = database.value(latest, [remnant.get("fingerprint")])
    return {"inode": "", **remnant, "version": _UNKNOWN_VERSION, "key": key, "state": "indexed" if key else None}
