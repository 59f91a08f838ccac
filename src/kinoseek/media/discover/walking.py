"""List folders at any depth. This is the hot loop of a run that has nothing to do."""

import contextlib
import itertools
import logging
import os
from collections import defaultdict
from collections.abc import Callable, Container, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from stat import S_ISDIR, S_ISREG
from typing import NamedTuple

from kinoseek.core.remote import ObjectStatus, Remote
from kinoseek.media.discover.ignoring import IGNORE_FILE, Rule, is_ignored, parse_rules, read_rules, rules_above
from kinoseek.media.discover.own_output import own_names
from kinoseek.media.discover.results import Found, Survey
from kinoseek.media.endings import SUBTITLE_SUFFIXES
from kinoseek.media.identity import version_of

log = logging.getLogger(__name__)

_SYSTEM_FOLDERS = {"@eaDir", "#recycle", "$RECYCLE.BIN", "System Volume Information"}


@dataclass(slots=True)
class FolderListing:
    """The wanted files that lie directly in one folder."""

    prefix: str  # its path, with the separator at its end
    names: defaultdict[str, list[str]] = field(default_factory=lambda: defaultdict(list))  # by ending, sorted
    ignored: list[str] = field(default_factory=list)

    def all_names(self) -> Iterator[str]:
        return itertools.chain.from_iterable(self.names.values())

    def names_ending_in(self, suffixes: Container[str]) -> list[str]:
        return [name for ending, names in self.names.items() if ending in suffixes for name in names]


class _Object(NamedTuple):
    """An object in a bucket, with the methods of `os.DirEntry` that the walk uses."""

    status: ObjectStatus

    def is_dir(self) -> bool:
        return S_ISDIR(self.status.st_mode)

    def is_symlink(self) -> bool:
        return False

    def stat(self) -> ObjectStatus:
        return self.status

    def inode(self) -> int:
        return self.status.st_ino


_Entry = os.DirEntry[str] | _Object
_Lister = Callable[[str], contextlib.AbstractContextManager[dict[str, _Entry]]]  # gives a folder's entries by name


class _Tree(NamedTuple):
    """A folder that was named, and what holds for all below it."""

    root: Path
    is_remote: bool
    list_entries: _Lister
    given_rules: tuple[Rule, ...]  # these come after those of any ignore file


class _Visit(NamedTuple):
    """A folder that waits to be listed, and what it inherits."""

    path: str
    rules: tuple[Rule, ...] = ()
    device: int | None = None  # its parent's, until its own is known
    is_in_own_output: bool = False


class Walk:
    """Adds the files with the wanted endings to a survey, and accounts there for the rest."""

    def __init__(self, survey: Survey, suffixes: Container[str], ignore: Sequence[str] = ()) -> None:
        self._survey = survey
        self._suffixes = suffixes
        self._ignore = ignore
        self._listed: set[str] = set()
        self._folders: list[_Visit] = []
        self._links: list[_Visit] = []  # these wait, so that a folder reachable both ways has its real name

    def list_all(self, root: Path) -> list[FolderListing]:
        """Walk from `root` down, and return the folders met. `root` itself is never left out."""
        is_remote = isinstance(root, Remote)
        tree = _Tree(
            root=root,
            is_remote=is_remote,
            list_entries=_bucket_lister(root) if isinstance(root, Remote) else _list_entries,
            given_rules=parse_rules(_prefix(str(root), is_remote), self._ignore) if self._ignore else (),
        )
        folders = []
        self._folders.append(_Visit(str(root)))
        while self._folders or self._links:
            visit = (self._folders or self._links).pop()
            try:
                if not is_remote:
                    visit = visit._replace(device=self._note_device(visit))
                if self._is_first_visit(visit.path, is_remote):
                    folders.append(self._list(tree, visit))
            except OSError as error:  # also for its ignore file, which may be there to guard private footage
                log.warning("Cannot list %s: %s", visit.path, error.strerror)
                self._survey.left_out[visit.path] = "cannot be listed"
        return folders

    def _list(self, tree: _Tree, visit: _Visit) -> FolderListing:
        folder = FolderListing(_prefix(visit.path, tree.is_remote))
        is_root = visit.path == str(tree.root)
        if is_root and not tree.is_remote:
            visit = visit._replace(rules=rules_above(tree.root))
        with tree.list_entries(visit.path) as entries:
            if entries.pop(IGNORE_FILE, None) is not None:
                visit = visit._replace(rules=visit.rules + read_rules(folder.prefix))
            if not is_root and self._drop_own_output(visit.path, folder, entries):
                visit = visit._replace(is_in_own_output=True)
            if visit.rules or tree.given_rules:
                self._drop_ignored(folder, entries, visit.rules + tree.given_rules)
            self._take(folder, entries, visit)
        return folder

    def _note_device(self, visit: _Visit) -> int:
        device = os.stat(visit.path).st_dev
        parent_device = visit.device
        if parent_device is None:
            parent_device = os.stat(os.path.dirname(visit.path)).st_dev
        if device != parent_device:
            self._survey.mount_points.add(visit.path)
        return device

    def _is_first_visit(self, path: str, is_remote: bool) -> bool:
        real_path = path if is_remote else os.path.realpath(path)
        if real_path in self._listed:
            return False
        self._listed.add(real_path)
        return True

    def _drop_own_output(self, path: str, folder: FolderListing, entries: dict[str, _Entry]) -> bool:
        names = own_names(folder.prefix, entries)
        if names is None:
            return False
        self._survey.left_out[path] = "written by kinoseek"
        for name in names:
            entries.pop(name, None)
        return True

    def _drop_ignored(self, folder: FolderListing, entries: dict[str, _Entry], rules: tuple[Rule, ...]) -> None:
        for name, entry in list(entries.items()):
            if is_ignored(folder.prefix + name, _is_folder(entry), rules):
                self._survey.left_out[folder.prefix + name] = "ignored"
                folder.ignored.append(name)
                del entries[name]

    def _take(self, folder: FolderListing, entries: dict[str, _Entry], visit: _Visit) -> None:
        files = self._survey.files
        for name in sorted(entries):
            entry = entries[name]
            path = folder.prefix + name
            try:
                if entry.is_dir():
                    if not name.startswith(".") and name not in _SYSTEM_FOLDERS:
                        waiting = self._links if entry.is_symlink() else self._folders
                        waiting.append(visit._replace(path=path))
                    continue
                _, dot, ending = name.rpartition(".")  # `split_ending`, without the cost of a call
                ending = dot + ending.lower() if dot else ""
                if ending not in self._suffixes:
                    if not visit.is_in_own_output:
                        self._survey.other_endings[ending] += 1
                    continue
                status = entry.stat()
                # Subtitles are kept whatever they are, so that their video's report says why they were not read.
                if S_ISREG(status.st_mode) or ending in SUBTITLE_SUFFIXES:
                    inode = status.st_ino or entry.inode()  # a listing on Windows leaves it out of the status
                    files[path] = Found(version_of(status), f"{inode}+0")
                    folder.names[ending].append(name)
                else:
                    self._survey.left_out[path] = "not a regular file"
            except OSError:  # a link in a loop or to nowhere, or a file that went while we looked
                self._survey.left_out[path] = "not a regular file"


def _prefix(path: str, is_remote: bool) -> str:
    return f"{path}/" if is_remote else os.path.join(path, "")


def _is_folder(entry: _Entry) -> bool:
    try:
        return entry.is_dir()
    except OSError:
        return False


@contextlib.contextmanager
def _list_entries(folder: str) -> Iterator[dict[str, _Entry]]:
    """Through a descriptor where the system allows, which spares each file's `stat` the way down from the root."""
    with contextlib.ExitStack() as opened:
        if os.scandir in os.supports_fd:
            descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
            opened.callback(os.close, descriptor)
            entries = opened.enter_context(os.scandir(descriptor))
        else:
            entries = opened.enter_context(os.scandir(folder))
        yield {entry.name: entry for entry in entries}


def _bucket_lister(root: Remote) -> _Lister:
    """Lists any folder below `root` from one request for all of them."""
    by_folder: defaultdict[str, dict[str, _Entry]] = defaultdict(dict)
    for path, status in root.listing(deep=True).items():
        by_folder[str(path.parent)][path.name] = _Object(status)
    return lambda folder: contextlib.nullcontext(by_folder[folder])
