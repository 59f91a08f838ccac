"""The history of people's work in a library, and undoing it."""

from kinoseek.library.work.changes import MAX_ID, Change
from kinoseek.library.work.file import WorkFile, WorkTables


class History:
    """Every change to projects, the log and saved searches, whoever made it."""

    def __init__(self, work: WorkFile) -> None:
        self._work = work

    def revision(self) -> int:
        """A number that differs after any change."""
        if not self._work.exists:
            return 0
        with self._work.reading() as tables:
            return tables.changes.revision

    def changes(self, limit: int = 50) -> list[Change]:
        """The latest first."""
        with self._work.reading() as tables:
            return tables.changes.latest(min(max(limit, 0), MAX_ID))

    def undo(self, change: int | None = None) -> Change:
        """By default the last change that stands. To redo, undo the change that this returns."""
        with self._work.writing() as tables:
            return undo_in(tables, tables.changes.last_to_undo() if change is None else change)


def undo_in(tables: WorkTables, change: int) -> Change:
    undoing = tables.changes.undo(change)
    tables.projects.check_names()
    tables.searches.check_names()
    return undoing
