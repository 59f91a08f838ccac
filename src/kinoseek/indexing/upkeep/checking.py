"""Find the damage in a library. Nothing is changed."""

import contextlib
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from kinoseek.core.database import DamagedError, Database, number_of
from kinoseek.indexing.upkeep.tables import ZEROED_TAIL, zeroed_rows
from kinoseek.library.catalogue import FILE_NAME, FORMAT_VERSION, INDEX_FOLDER, SCHEMA, Catalogue
from kinoseek.library.tracks import EVERY_LOCATION, StoredTrack
from kinoseek.library.work.file import WorkFile
from kinoseek.media.identity import fingerprint
from kinoseek.pipeline.cache import FILE_NAME as CACHE_FILE_NAME

Part = Literal["catalogue", "search index", "work", "cache"]

# By format: the long values that have no checksum, and never end in zeros.
UNSUMMED_VALUES = {
    1: {"results": "data"},
    2: {"results": "data", "stills": "image"},
    FORMAT_VERSION: {"thumbnails": "image"},
}


@dataclass(frozen=True)
class Damage:
    """One damaged file of a library."""

    part: Part
    path: Path
    cause: str


def check_library(folder: Path) -> list[Damage]:
    """Reads every byte. Searches go on meanwhile, and `index` waits."""
    work = WorkFile(folder)
    findings: list[tuple[Part, Path, str | None]] = [
        ("catalogue", folder / FILE_NAME, catalogue_damage(folder / FILE_NAME)),
        ("work", work.path, work.damage()),
        ("cache", folder / CACHE_FILE_NAME, _cache_damage(folder / CACHE_FILE_NAME)),
    ]
    for path in sorted((folder / INDEX_FOLDER).glob("*/*.segment")):
        findings.append(("search index", path, _segment_damage(path)))
    return [Damage(part, path, cause) for part, path, cause in findings if cause]


def catalogue_damage(path: Path) -> str | None:
    """What is found first in a catalogue of any format, if anything."""
    if not path.exists():
        return None
    try:
        with contextlib.closing(Database.open(path, SCHEMA, FORMAT_VERSION)) as database, database.writers_paused():
            return database.damage() or _word_index_damage(database) or _value_damage(database)
    except DamagedError as error:
        return error.cause


def damaged_tracks(catalogue: Catalogue) -> list[int]:
    """A track's id is a checksum, unless its maker chose one. Then only a zeroed end shows."""
    damaged = []
    for kind in catalogue.tracks.kinds():
        summed_methods = set()
        suspects: dict[int, str] = {}
        for asset, location, track in _tracks_of(catalogue, kind):
            if track.id == number_of(f"{asset} {location} {kind} {track.method}", track.data):
                summed_methods.add(track.method)
            elif track.data.endswith(ZEROED_TAIL):
                damaged.append(track.id)
            elif not _may_be_migrated(catalogue, asset, track):
                suspects[track.id] = track.method
        damaged += [track_id for track_id, method in suspects.items() if method in summed_methods]
    return damaged


def _tracks_of(catalogue: Catalogue, kind: str) -> Iterator[tuple[int, int, StoredTrack]]:
    _, assets = catalogue.tracks.ids(kind)
    for asset in dict.fromkeys(assets.tolist()):
        for location in [EVERY_LOCATION, *(own.id for own in catalogue.locations.of_asset(asset))]:
            track = catalogue.tracks.get(asset, kind, location)
            if track:
                yield asset, location, track


def _may_be_migrated(catalogue: Catalogue, asset_id: int, track: StoredTrack) -> bool:
    asset = catalogue.assets.get(asset_id)
    return asset is None or asset.fingerprint is None or track.id == number_of(asset.fingerprint, track.method)


def _word_index_damage(database: Database) -> str | None:
    if not (os.access(database.path, os.W_OK) and os.access(database.path.parent, os.W_OK)):
        return None  # SQLite takes this check for a write, though it changes nothing
    for (table,) in database.execute("SELECT name FROM sqlite_master WHERE sql LIKE 'CREATE VIRTUAL TABLE%'"):
        try:
            database.execute(f"INSERT INTO {table} ({table}) VALUES ('integrity-check')")
        except DamagedError:
            return "its word index does not match its lines"
    return None


def _value_damage(database: Database) -> str | None:
    count = sum(len(zeroed_rows(database, *place)) for place in UNSUMMED_VALUES[database.version].items())
    if database.version == FORMAT_VERSION:
        count += len(damaged_tracks(Catalogue(database)))
    return f"{count} of its tracks and thumbnails are not as they were written" if count else None


def _cache_damage(path: Path) -> str | None:
    if not path.exists():
        return None
    try:
        with contextlib.closing(Database(path)) as database, database.writers_paused():
            return database.damage() if database.version else "it is empty"
    except DamagedError as error:
        return error.cause


def _segment_damage(path: Path) -> str | None:
    try:
        return None if path.stem.startswith(fingerprint(path)) else "it does not match its checksum"
    except FileNotFoundError:  # another process took it into a larger one
        return None
    except OSError as error:
        return f"it cannot be read: {error.strerror}"
