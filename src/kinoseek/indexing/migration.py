"""Open a library, and bring one of format 1 or 2 to today's. Nothing is embedded or transcribed again.

The new file is written beside the old, and takes its name only when whole. So a kill or a full disk changes nothing.
"""

import collections
import contextlib
import json
import logging
import os
import shutil
from pathlib import Path
from typing import NamedTuple

from kinoseek.core import atomic
from kinoseek.core.database import Database, number_of
from kinoseek.core.errors import LibraryError
from kinoseek.core.patience import within
from kinoseek.core.remote import as_path
from kinoseek.core.types import MediaInfo
from kinoseek.indexing.placing import name_for, root_at
from kinoseek.indexing.recording import derive
from kinoseek.library.catalogue import FILE_NAME, FORMAT_VERSION, SCHEMA, Catalogue, only_writer
from kinoseek.library.locations import Location, StoredState
from kinoseek.library.mounts import PATIENCE_SECONDS, Mount, is_remote, path_within
from kinoseek.library.volumes import IndexedFolder, Root
from kinoseek.media.identity import Stamp
from kinoseek.pipeline.cache import Cache
from kinoseek.pipeline.stage import Result
from kinoseek.signals.picture.records import KIND as PICTURE

log = logging.getLogger(__name__)

_QUALITIES = ("coarse", "fast", "balanced", "best")  # in rising order
_SPEECH_KINDS = {"subtitles": "speech.subtitles", "speech": "speech.transcript"}  # by the old stage
_LINE_BITS = 24
_ROWS_AT_ONCE = 1000
_FILES_A_MESSAGE = 20_000
_UNREAD = "unread"  # began the fingerprint of a coarse look, and stood for the version of a bad sidecar


class _OldFile(NamedTuple):
    """A row of the old `files` table. Format 1 lacks the last three columns."""

    path: bytes
    version: str
    inode: str
    fingerprint: str | None
    key: str | None
    state: StoredState
    reason: str | None
    sidecar: str | None = None
    script: int | None = None


def migrate(folder: Path) -> None:
    from filelock import FileLock

    path = folder / FILE_NAME
    try:
        with FileLock(folder / "migration.lock"), contextlib.closing(Database(path)) as old:
            if old.version == FORMAT_VERSION:  # another process was first
                return
            with only_writer(folder):
                atomic.delete_drafts(folder)
                _check_room(path)
                log.info("Moving the library at %s to format %d (once).", folder, FORMAT_VERSION)
                with atomic.writing(path) as draft:
                    with contextlib.closing(Catalogue(Database.create(draft, SCHEMA, FORMAT_VERSION))) as new:
                        _Migration(old, new).run()
                    old.close()  # Windows cannot replace an open file
    except OSError as error:
        cause = error.strerror
        raise LibraryError(f"The library at {folder} cannot be moved to this version's format: {cause}.") from error


def _check_room(path: Path) -> None:
    needed = path.stat().st_size
    if shutil.disk_usage(path.parent).free < needed:
        raise LibraryError(
            f"The library at {path.parent} must be moved to this version's format, which for a while takes "
            f"{needed / 1e9:.1f} GB more than its drive has free. It is unchanged."
        )


class _Migration:
    def __init__(self, old: Database, new: Catalogue) -> None:
        self._old = old
        self._new = new
        self._has_extras = old.version >= 2  # thumbnails and lines
        self._settings: dict[str, str] = dict(old.execute("SELECT name, value FROM settings"))
        self._named: list[str] = json.loads(self._settings.pop("folders", "[]"))
        self._mounts: dict[str, Mount] = {}  # by root
        self._mount_of_folder: dict[str, Mount] = {}
        self._taken: set[tuple[str, str]] = set()  # results that have become tracks

    def run(self) -> None:
        columns = "path, version, inode, fingerprint, key, state, reason"
        columns += ", sidecar, script" if self._has_extras else ""
        copies = collections.defaultdict(list)
        for row in self._old.execute(f"SELECT {columns} FROM files"):
            file = _OldFile(*row)
            copies[file.fingerprint].append(file)
        with self._new.transaction():
            self._new.settings.set(**self._settings)
            for file in copies.pop(None, []):
                self._add_location(file, None)
            for done, (fingerprint, files) in enumerate(copies.items(), 1):
                self._add_asset(fingerprint or "", files)
                if done % _FILES_A_MESSAGE == 0:
                    log.info("Moved %d of %d files.", done, len(copies))
            for name in self._named:
                for mount in self._mounts.values():
                    path = path_within(mount.root, name)
                    if path is not None:
                        self._new.volumes.put_folder(IndexedFolder(mount.volume.id, path, frozenset()))
        with contextlib.closing(Cache(self._new.folder)) as cache, cache.transaction():
            self._fill_cache(cache)

    def _add_asset(self, fingerprint: str, files: list[_OldFile]) -> None:
        key = max((file.key or "" for file in files), key=_quality_of)
        reading = "SELECT key, info, data FROM results WHERE fingerprint = ? ORDER BY rowid"
        results = {name: (info, data) for name, info, data in self._old.execute(reading, [fingerprint])}
        info = MediaInfo(**json.loads(results[key][0]))
        modified = int(f"{files[0].version}:0:0".split(":")[1]) // 10**9
        asset = self._new.assets.add(fingerprint, _identity(fingerprint), info, modified)

        content = number_of(fingerprint, key)  # the vector index knows the track by this
        self._new.tracks.put(asset, PICTURE, key, results[key][1], id=content)
        self._taken.add((fingerprint, key))
        if self._has_extras:
            stills = self._old.execute("SELECT start, image FROM stills WHERE content = ?", [content])
            self._new.thumbnails.put(asset, stills)
        if info.kind == "video":
            if key.startswith("embed/2") and _identity(fingerprint):  # which looked for subtitles in the file
                results.setdefault("subtitles/1", ("", b""))
            latest = {name.partition("/")[0]: name for name in results}  # of each stage
            for stage in _SPEECH_KINDS.keys() & latest.keys():
                name = latest[stage]
                data = results[name][1]
                self._new.tracks.put(asset, _SPEECH_KINDS[stage], name, b"" if data == b"[]" else data)
                if data != b"[]":
                    self._taken.add((fingerprint, name))
        for file in files:
            location = self._add_location(file, asset)
            if file.script is not None and file.sidecar not in (None, "", _UNREAD):
                self._new.tracks.put(asset, "speech.sidecar", "sidecar/1", self._cues(file.script), location.id)
        derive(self._new, asset)

    def _add_location(self, file: _OldFile, asset: int | None) -> Location:
        name = os.fsdecode(file.path)
        mount = self._mount_for(str(as_path(name).parent) if is_remote(name) else os.path.dirname(name))
        location = Location(
            id=0,
            volume=mount.volume.id,
            path=mount.relative(name),
            asset=asset,
            state=file.state,
            reason=file.reason,
            version=file.version,
            inode=file.inode,
            root=number_of(mount.root),
            fingerprint=_identity(file.fingerprint),
            source=None,
        )
        return self._new.locations.add(location)

    def _cues(self, script: int) -> bytes:
        bounds = [script << _LINE_BITS, (script + 1) << _LINE_BITS]
        lines = self._old.execute("SELECT start, end, text FROM lines WHERE rowid >= ? AND rowid < ?", bounds)
        return json.dumps([[*line, "sidecar"] for line in lines]).encode()

    def _mount_for(self, folder: str) -> Mount:
        if folder not in self._mount_of_folder:
            tops = [top for top in (*self._named, *self._mounts) if path_within(top, folder) is not None]
            top = min(tops, key=len, default=folder)
            try:
                root = within(PATIENCE_SECONDS, top, lambda: root_at(_own_drive(top, folder)))
            except OSError:
                root = Root(top, None)
            if root.path not in self._mounts:
                self._mounts[root.path] = Mount(self._new.volumes.add(name_for(root.path), root), root.path, True)
            self._mount_of_folder[folder] = self._mounts[root.path]
        return self._mount_of_folder[folder]

    def _fill_cache(self, cache: Cache) -> None:
        """With what `curate` and `eval` had kept in the library."""
        cached = set()
        for fingerprint, key in self._old.execute("SELECT fingerprint, key FROM results"):
            if (fingerprint, key) not in self._taken:
                reading = "SELECT info, data FROM results WHERE fingerprint = ? AND key = ?"
                [(info, data)] = self._old.execute(reading, [fingerprint, key])
                cache.put_result(fingerprint, key, Result(MediaInfo(**json.loads(info)), data))
                cached.add(fingerprint)
        for stamp, fingerprint in self._old.execute("SELECT stamp, fingerprint FROM stamps"):
            if fingerprint in cached:
                size, modified, changed, inode, name = os.fsdecode(stamp).split(":", 4)
                cache.put_fingerprint(Path(name), Stamp(f"{size}:{modified}:{changed}", inode, int(size)), fingerprint)
        last = self._old.value("SELECT max(rowid) FROM texts") or 0
        for first in range(0, last + 1, _ROWS_AT_ONCE):
            bounds = [first, first + _ROWS_AT_ONCE]
            texts = self._old.execute("SELECT key, vector FROM texts WHERE rowid >= ? AND rowid < ?", bounds)
            cache.put_text_vectors(dict(texts))


def _own_drive(top: str, folder: str) -> str:
    """The root of the volume that a folder is on. One that is absent or empty may be a drive that is away."""
    if is_remote(top):
        return top
    root = here = top
    for part in filter(None, (path_within(top, folder) or "").split("/")):
        if not _has_entries(here):
            break
        here = os.path.join(here, part)
        if not _has_entries(here) or os.stat(here).st_dev != os.stat(root).st_dev:
            root = here
    return root


def _has_entries(folder: str) -> bool:
    try:
        with os.scandir(folder) as entries:
            return next(entries, None) is not None
    except OSError:
        return False


def _identity(fingerprint: str | None) -> str | None:
    return None if fingerprint is None or fingerprint.startswith(_UNREAD) else fingerprint


def _quality_of(key: str) -> int:
    return next((rank for rank, name in enumerate(_QUALITIES) if name in key.split()), -1)
