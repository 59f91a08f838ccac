"""The small WebP pictures that stand for an asset, also while its drive is away."""

from collections.abc import Iterable

from kinoseek.core.database import Database

SCHEMA = [
    "CREATE TABLE thumbnails (asset INTEGER NOT NULL, start REAL NOT NULL, image BLOB NOT NULL)",
    "CREATE INDEX thumbnails_by_time ON thumbnails (asset, start)",
]


class Thumbnails:
    def __init__(self, database: Database) -> None:
        self._database = database

    def at(self, asset: int, time: float) -> bytes | None:
        """The one that stands for a time, else the first after it."""
        for nearest in ("start <= ? ORDER BY start DESC", "start > ? ORDER BY start"):
            reading = f"SELECT image FROM thumbnails WHERE asset = ? AND {nearest} LIMIT 1"
            image = self._database.value(reading, [asset, time])
            if image:
                return image
        return None

    def put(self, asset: int, thumbnails: Iterable[tuple[float, bytes]]) -> None:
        """Replaces all of an asset's. Each comes with the time from which it stands for the picture."""
        self.remove_asset(asset)
        rows = ((asset, start, image) for start, image in thumbnails)
        self._database.execute_many("INSERT INTO thumbnails VALUES (?, ?, ?)", rows)

    def remove_asset(self, asset: int) -> None:
        self._database.execute("DELETE FROM thumbnails WHERE asset = ?", [asset])
