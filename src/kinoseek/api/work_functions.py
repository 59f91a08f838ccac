"""The commands for projects, the log and browsing, as functions. `Library` has them too, and stays open."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from kinoseek.api.library import Library
from kinoseek.api.log import LogEntry
from kinoseek.api.projects import ProjectSelect
from kinoseek.api.targets import GivenHits
from kinoseek.core.types import PathLike
from kinoseek.library.browsing import BrowsedFolder, FilePage
from kinoseek.library.work.changes import Change
from kinoseek.library.work.projects import Project
from kinoseek.library.work.searches import SavedSearch


def select(hits: GivenHits, project: str, *, before: int | None = None, library: PathLike | None = None) -> Change:
    """Append hits to a project, which is made if need be."""
    with Library(library) as opened:
        return opened.projects.append(project, hits, before)


def project_list(*, library: PathLike | None = None) -> list[Project]:
    """The library's projects, by name."""
    with Library(library) as opened:
        return opened.projects.all()


def project_show(name: str, *, library: PathLike | None = None) -> list[ProjectSelect]:
    """A project's selects, in order."""
    with Library(library) as opened:
        return opened.projects.selects(name)


def project_create(name: str, *, library: PathLike | None = None) -> Change:
    """Make an empty project."""
    with Library(library) as opened:
        return opened.projects.create(name)


def project_rename(name: str, new_name: str, *, library: PathLike | None = None) -> Change:
    """Give a project another name."""
    with Library(library) as opened:
        return opened.projects.rename(name, new_name)


def project_delete(name: str, *, library: PathLike | None = None) -> Change:
    """Delete a project. `project_undo` brings it back."""
    with Library(library) as opened:
        return opened.projects.delete(name)


def project_edit(
    select: int,
    *,
    start: float | None = None,
    end: float | None = None,
    note: str | None = None,
    library: PathLike | None = None,
) -> Change:
    """Trim a select, or change its note."""
    with Library(library) as opened:
        return opened.projects.edit(select, start=start, end=end, note=note)


def project_move(selects: int | Iterable[int], *, before: int | None = None, library: PathLike | None = None) -> Change:
    """Put selects before another, or at the end."""
    with Library(library) as opened:
        return opened.projects.move(selects, before)


def project_remove(selects: int | Iterable[int], *, library: PathLike | None = None) -> Change:
    """Take selects out of their project."""
    with Library(library) as opened:
        return opened.projects.remove(selects)


def project_undo(name: str, *, library: PathLike | None = None) -> Change:
    """Undo the last change to a project, which may be its deletion."""
    with Library(library) as opened:
        return opened.projects.undo(name)


def project_save(name: str, out: PathLike, *, library: PathLike | None = None) -> Path:
    """Write a project to a file that another library can load."""
    with Library(library) as opened:
        return opened.projects.save(name, out)


def project_load(file: PathLike, *, name: str | None = None, library: PathLike | None = None) -> Change:
    """Read a saved project. Its footage is found by content, wherever it lies here."""
    with Library(library) as opened:
        return opened.projects.load(file, name)


def tag(hits: GivenHits, tags: str | Iterable[str], *, remove: bool = False, library: PathLike | None = None) -> Change:
    """Put tags on hits, files or folders, or take them off."""
    with Library(library) as opened:
        return opened.log.untag(hits, tags) if remove else opened.log.tag(hits, tags)


def note(hits: GivenHits, text: str = "", *, remove: bool = False, library: PathLike | None = None) -> Change:
    """Put a note on hits, files or folders; or take off the notes with this text, or all."""
    with Library(library) as opened:
        return opened.log.remove_notes(hits, text or None) if remove else opened.log.note(hits, text)


def rate(hits: GivenHits, rating: int | None, *, library: PathLike | None = None) -> Change:
    """Rate hits, files or folders from 1 to 5. A rating of 0 takes theirs off."""
    with Library(library) as opened:
        return opened.log.rate(hits, rating)


def log(hits: GivenHits | None = None, *, library: PathLike | None = None) -> list[LogEntry]:
    """The tags, notes and ratings of the library, or of some hits, files or folders."""
    with Library(library) as opened:
        return opened.log.entries(hits)


def history(*, top: int = 20, library: PathLike | None = None) -> list[Change]:
    """The latest changes to projects, the log and saved searches."""
    with Library(library) as opened:
        return opened.history.changes(top)


def undo(change: int | None = None, *, library: PathLike | None = None) -> Change:
    """Undo a change of the history; by default the last."""
    with Library(library) as opened:
        return opened.history.undo(change)


def searches(*, delete: str | None = None, library: PathLike | None = None) -> list[SavedSearch]:
    """The saved searches, after one is deleted if that is asked."""
    with Library(library) as opened:
        if delete is not None:
            opened.searches.delete(delete)
        return opened.searches.all()


def browse(
    folder: PathLike | None = None, *, library: PathLike | None = None, **options: Any
) -> tuple[list[BrowsedFolder], FilePage]:
    """The folders in a folder, and a page of its files. See `Browser.files` for the options."""
    with Library(library) as opened:
        return opened.browse.folders(folder), opened.browse.files(folder, **options)
