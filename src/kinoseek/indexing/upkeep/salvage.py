"""Fill a new catalogue with what is left of a damaged one, and with what its backup and search index still hold."""

import contextlib
from pathlib import Path
from typing import NamedTuple

from kinoseek.indexing.upkeep.checking import UNSUMMED_VALUES, damaged_tracks
from kinoseek.indexing.upkeep.pages import PageFile
from kinoseek.indexing.upkeep.tables import Remnant, Table, copy_records, reading, zeroed_rows
from kinoseek.library.catalogue import FORMAT_VERSION, INDEX_FOLDER, Catalogue
from kinoseek.signals.picture.index.segment import Segment

_DERIVED_TABLES = ("scripts", "words_", "terms_", "sqlite_")
# An asset's rows in these come all from the backup or none do, so that two ages of it are never mixed.
_OWNER_COLUMNS = {"tracks": "asset", "thumbnails": "asset"}
# An asset's thumbnails are numbered in a row. Where their index is lost too, only a gap shows that some are missing.
_BESIDE_GAPS = """SELECT DISTINCT asset AS n FROM thumbnails
    WHERE rowid + 1 NOT IN (SELECT rowid FROM thumbnails)
    OR (rowid > 1 AND rowid - 1 NOT IN (SELECT rowid FROM thumbnails))"""


class Salvage(NamedTuple):
    """What a salvaged catalogue still lacks."""

    remnants: dict[str, list[Remnant]]  # by table
    is_counted: bool  # whether every file that it had is accounted for


def tables_of(catalogue: Catalogue) -> dict[str, Table]:
    """Those that cannot be derived from the others."""
    names = catalogue.database.execute("SELECT name FROM sqlite_master WHERE type = 'table'")
    return {name: Table(catalogue.database, name) for (name,) in names if not name.startswith(_DERIVED_TABLES)}


def salvage(damaged: Path, pages: PageFile, catalogue: Catalogue, backup: Path | None) -> Salvage:
    """The caller holds a transaction."""
    tables = tables_of(catalogue)
    copy_records(pages.records(), tables.values())
    for name, column in UNSUMMED_VALUES[FORMAT_VERSION].items():
        tables[name].remove_where("rowid", zeroed_rows(catalogue.database, name, column))
    tables["tracks"].remove_where("id", damaged_tracks(catalogue))

    losses = {name: table.loss(damaged) for name, table in tables.items()}
    for name, table in tables.items():
        for remnant in filter(table.is_whole, losses[name].remnants):
            table.add(remnant)
    # A backup also holds what has been forgotten since, so a whole table is taken only on evidence of such a loss.
    untold = [name for name in tables if not losses[name].is_known and (pages.is_truncated or tables[name].is_empty)]
    beside_gaps = catalogue.database.integers(_BESIDE_GAPS).tolist()
    with contextlib.ExitStack() as stack:
        connection = stack.enter_context(reading(backup)) if backup else None
        for name, table in tables.items():
            if connection:
                table.restore(connection, losses[name].remnants)
            if name == "thumbnails" and name in untold:
                table.remove_where("asset", beside_gaps)
            if connection and name in untold:
                table.restore_all(connection, _OWNER_COLUMNS.get(name))

    lost_tracks = tables["tracks"].lacking(losses["tracks"].remnants)
    if lost_tracks:
        _restore_vectors(damaged.parent, tables["tracks"], lost_tracks)
        tables["tracks"].remove_where("id", damaged_tracks(catalogue))
    remnants = {name: table.lacking(losses[name].remnants) for name, table in tables.items()}
    return Salvage(remnants, is_counted="locations" not in untold)


def _restore_vectors(folder: Path, tracks: Table, lost: list[Remnant]) -> None:
    """The search index holds a whole copy of most picture tracks."""
    by_id = {remnant["id"]: remnant for remnant in lost}
    for path in (folder / INDEX_FOLDER).glob("[0-9]*/*.segment"):
        with contextlib.suppress(ValueError, OSError):
            segment = Segment(path)
            bounds = segment.arrays.bounds.tolist()
            for place, track in enumerate(segment.arrays.tracks.tolist()):
                if track in by_id:
                    tracks.add(by_id[track] | {"data": segment.read(bounds[place], bounds[place + 1])})
