"""Which files a library holds, in what state, and with which model."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from kinoseek.encoders.naming import ModelRef
from kinoseek.errors import KinoseekError, NoPictureError
from kinoseek.library.hits import Content
from kinoseek.media.find import canonical
from kinoseek.media.identity import Stamp, stamp
from kinoseek.pipeline.stage import Outcome
from kinoseek.pipeline.store import Store
from kinoseek.types import Kind

State = Literal["indexed", "partial", "skipped", "failed", "offline"]
_AT_OR_UNDER = "(path = ? OR (path > ? AND path < ?))"


@dataclass(frozen=True, slots=True)
class FileStatus:
    """One file of a library. Its size is as displayed; what could not be read is None."""

    path: Path
    state: State
    reason: str | None = None
    kind: Kind | None = None
    duration: float | None = None
    width: int | None = None
    height: int | None = None


def status_of(outcome: Outcome) -> FileStatus:
    path = outcome.clip.path
    if outcome.result is None:
        return FileStatus(path, "skipped" if isinstance(outcome.error, NoPictureError) else "failed", outcome.reason)
    info = outcome.result.info
    state: State = "partial" if info.damage else "indexed"
    return FileStatus(path, state, info.damage, info.kind, info.duration, info.width, info.height)


class Catalogue:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._replaced: set[str] = set()

    @property
    def model(self) -> ModelRef | None:
        settings = dict(self._store.execute("SELECT name, value FROM settings"))
        return ModelRef(settings["model"], settings["revision"]) if "model" in settings else None

    def set_model(self, ref: ModelRef) -> None:
        with self._store.transaction():
            for setting in (("model", ref.name), ("revision", ref.revision)):
                self._store.execute("REPLACE INTO settings VALUES (?, ?)", setting)

    def statuses(self) -> list[FileStatus]:
        rows = self._store.execute("SELECT path, state, reason, kind, duration, width, height FROM files")
        offline = ("offline", "not found: its drive is unplugged, or it was moved or deleted")
        return [
            FileStatus(_as_path(row[0]), *(row[1:3] if os.path.exists(row[0]) else offline), *row[3:]) for row in rows
        ]

    def files_under(self, path: Path) -> list[bytes]:
        """Matched as given and with links resolved, as either may have been recorded."""
        found: set[bytes] = set()
        for form in {canonical(path), Path(os.path.abspath(path))}:
            name = os.fsencode(form).rstrip(os.sep.encode())
            bounds = name, name + os.sep.encode(), name + bytes([ord(os.sep) + 1])
            found.update(row[0] for row in self._store.execute(f"SELECT path FROM files WHERE {_AT_OR_UNDER}", bounds))
        return sorted(found)

    def contents(self, scopes: list[list[Path]]) -> tuple[list[Content], list[bytes]]:
        """The searchable content that lies under some path of every scope, and its stored vectors."""
        found: dict[tuple[str, str], Content] = {}
        with self._store.transaction(write=False):
            allowed = [{name for path in scope for name in self.files_under(path)} for scope in scopes]
            listing = "SELECT path, fingerprint, key, duration FROM files WHERE key NOT NULL"
            for path, content, key, duration in self._store.execute(listing):
                if all(path in names for names in allowed):
                    found.setdefault((content, key), Content([], duration)).paths.append(path)
            reading = "SELECT data FROM results WHERE fingerprint = ? AND key = ?"
            data = [self._store.execute(reading, key)[0][0] for key in found]
        if not found:
            where = " and ".join(" or ".join(map(str, scope)) for scope in scopes) or "the library"
            raise KinoseekError(f"Nothing searchable is indexed in {where}. See `kinoseek status`.")
        return list(found.values()), data

    def pending(self, paths: Iterable[Path], key: str) -> list[Path]:
        """The files that are new, changed, indexed by an older method, or worth another try."""
        done = dict(self._store.execute("SELECT path, version FROM files WHERE key = ?", (key,)))
        return [path for path in paths if not _is_version(path, done.get(os.fsencode(path)))]

    def record(self, outcome: Outcome, stamp: Stamp | None, key: str) -> FileStatus:
        status, name = status_of(outcome), os.fsencode(outcome.clip.path)
        earlier = self._store.execute("SELECT fingerprint FROM files WHERE path = ? AND key NOT NULL", (name,))
        if earlier and (isinstance(outcome.error, OSError) or not os.path.exists(name)):
            return status  # the drive is at fault, so what is known of the file stays searchable
        self._replaced.update(row[0] for row in earlier)
        version, inode = stamp[:2] if stamp else ("", "")
        content = (outcome.fingerprint, key) if outcome.result else (None, None)
        reason = status.reason and status.reason.encode("utf-8", "replace").decode()
        facts = (status.state, reason, status.kind, status.duration, status.width, status.height)
        self._store.execute(
            "REPLACE INTO files VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", (name, version, inode, *content, *facts)
        )
        # The same inode, gone from its old path, is a move. A mere copy may be the twin of an unplugged file.
        same_file = "SELECT path FROM files WHERE inode = ? AND (fingerprint = ? OR version = ?)"
        for (old,) in self._store.execute(same_file, (inode, content[0], version)) if stamp else []:
            if not os.path.exists(old):
                self._store.execute("DELETE FROM files WHERE path = ?", (old,))
        return status

    def drop_replaced(self) -> None:
        """Delete the results of content that no file holds any more.

        Left to the end of a run, as content may turn up again under another name.
        """
        with self._store.transaction():
            for content in self._replaced:
                if not self._store.execute("SELECT 1 FROM files WHERE fingerprint = ?", (content,)):
                    self._store.execute("DELETE FROM results WHERE fingerprint = ?", (content,))
                    self._store.execute("DELETE FROM stamps WHERE fingerprint = ?", (content,))
        self._replaced.clear()

    def forget(self, paths: Iterable[Path]) -> int:
        count = 0
        with self._store.transaction():
            for name in {name for path in paths for name in self.require_files_under(path)}:
                rows = self._store.execute("DELETE FROM files WHERE path = ? RETURNING fingerprint", (name,))
                self._replaced.update(row[0] for row in rows if row[0])
                count += 1
            self.drop_replaced()
        return count

    def require_files_under(self, path: Path) -> list[bytes]:
        if not (files := self.files_under(path)):
            raise KinoseekError(f"The library holds no videos or photos at {path}.")
        return files


def _as_path(name: bytes) -> Path:
    return Path(os.fsdecode(name))


def _is_version(path: Path, version: str | None) -> bool:
    try:
        return version is not None and stamp(path).version == version
    except OSError:
        return False
