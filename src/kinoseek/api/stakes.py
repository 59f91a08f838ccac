"""What forgetting some files would take out of people's work."""

import collections
from collections.abc import Collection

from kinoseek.library.catalogue import Catalogue
from kinoseek.library.locations import Location
from kinoseek.library.work.errors import WorkAtStakeError
from kinoseek.library.work.file import WorkFile, WorkTables
from kinoseek.library.work.relinking import relink
from kinoseek.library.work.texts import counted


class Stakes:
    """The selects and log entries of the assets that have no file but among some locations."""

    def __init__(self, work: WorkFile, catalogue: Catalogue, locations: Collection[Location]) -> None:
        self._work = work
        leaving = {location.id for location in locations}
        assets = {location.asset for location in locations} & set(relink(work, catalogue).tolist())
        self._assets = [
            asset
            for asset in sorted(filter(None, assets))
            if all(location.id in leaving for location in catalogue.locations.of_asset(asset))
        ]

    def lines(self) -> list[str]:
        if not self._assets:
            return []
        with self._work.reading() as tables:
            return self._lines(tables)

    def take_out(self, *, yes: bool) -> None:
        """As one change, which can be undone. Unless `yes`, it raises an error that lists them, if there are any."""
        if not self._assets:
            return
        if not yes:
            raise WorkAtStakeError(self.lines())
        with self._work.writing() as tables:
            summary = f"Forgot {counted(len(self._assets), 'file')}, with {'; '.join(self._lines(tables))}"
            for asset in self._assets:
                tables.selects.remove([select.id for select in tables.selects.of_asset(asset)])
                tables.entries.remove([entry.id for entry in tables.entries.of_asset(asset)])
            tables.changes.record(summary)

    def _lines(self, tables: WorkTables) -> list[str]:
        selects = collections.Counter(own.project for asset in self._assets for own in tables.selects.of_asset(asset))
        entries = collections.Counter(own.kind for asset in self._assets for own in tables.entries.of_asset(asset))
        lines = [
            f"{counted(count, 'select')} of the project {tables.projects.name_of(project)}"
            for project, count in selects.items()
        ]
        return lines + [counted(count, kind) for kind, count in entries.items()]
