"""A library's record: the one SQLite file, and the owners of its tables."""

from collections.abc import Iterable
from contextlib import AbstractContextManager
from pathlib import Path

import numpy as np

from kinoseek.core.database import Database
from kinoseek.core.errors import LibraryBusyError, LibraryError
from kinoseek.core.locks import exclusive
from kinoseek.library import assets, locations, settings, thumbnails, tracks, volumes, words
from kinoseek.library.locations import Location

FILE_NAME = "library.sqlite"
INDEX_FOLDER = "index"  # for what signals derive from the catalogue; safe to delete
FORMAT_VERSION = 3
SCHEMA = [
    statement
    for owner in (settings, volumes, assets, locations, tracks, thumbnails, words)
    for statement in owner.SCHEMA
]


class Catalogue:
    """The tables of one library. Threads may share it."""

    def __init__(self, database: Database) -> None:
        self.database = database
        self.folder = database.path.parent
        self.settings = settings.LibrarySettings(database)
        self.volumes = volumes.Volumes(database)
        self.assets = assets.Assets(database)
        self.locations = locations.Locations(database)
        self.tracks = tracks.Tracks(database)
        self.thumbnails = thumbnails.Thumbnails(database)
        self.words = words.Words(database)

    def close(self) -> None:
        self.database.close()

    def transaction(self, *, write: bool = True) -> AbstractContextManager[None]:
        return self.database.transaction(write=write)

    def remove_location(self, location: Location) -> None:
        """Its asset stays until `remove_unlocated`, as the content may turn up again under another name."""
        self.locations.remove(location.id)
        if location.asset is not None:
            self.tracks.remove_location(location.asset, location.id)
            self.words.remove_location(location.asset, location.id)

    def remove_unlocated(self, kept: Iterable[int] = ()) -> int:
        """Delete the assets that lie nowhere, but for `kept`, and the volumes and folders that hold nothing."""
        with self.transaction():
            wanted = np.concatenate([self.locations.asset_ids(), np.array(list(kept), np.int64)])
            every = self.assets.ids()
            unlocated = every[~np.isin(every, wanted)].tolist()
            for asset in unlocated:
                self.tracks.remove_asset(asset)
                self.thumbnails.remove_asset(asset)
                self.words.remove_asset(asset)
                self.assets.remove(asset)
            for folder in self.volumes.folders():
                if not self.locations.under(folder.volume, folder.path, limit=1):
                    self.volumes.remove_folder(folder)
            for volume in self.volumes.all():
                if not self.locations.under(volume.id, "", limit=1):
                    self.volumes.remove(volume.id)
        return len(unlocated)


def only_writer(folder: Path) -> AbstractContextManager[object]:
    busy = LibraryBusyError(
        f"Another kinoseek process is writing to the library at {folder}. Searching works meanwhile; "
        "run this again when it has finished."
    )
    try:
        return exclusive(folder / "writer.lock", busy)
    except OSError as error:
        raise LibraryError(f"The library at {folder} cannot be written: {error.strerror}.") from error
