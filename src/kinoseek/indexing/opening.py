"""Open a library's catalogue, whatever version made it."""

from pathlib import Path

from kinoseek.core.database import Database
from kinoseek.library.catalogue import FILE_NAME, FORMAT_VERSION, SCHEMA, Catalogue


def open_catalogue(folder: Path) -> Catalogue:
    """Makes an empty one if there is none."""
    database = Database.open(folder / FILE_NAME, SCHEMA, FORMAT_VERSION)
    if database.version < FORMAT_VERSION:
        from kinoseek.indexing.migration import migrate

        database.close()
        migrate(folder)
        database = Database(folder / FILE_NAME)
    return Catalogue(database)
