"""Which files a library holds, in what state, and with which model."""

import os
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from kinoseek.core.errors import KinoseekError, ModelMismatchError, NoPictureError
from kinoseek.core.remote import Remote, as_path, is_at_hand
from kinoseek.core.types import Kind
from kinoseek.library.lines import Lines
from kinoseek.media.find import Found, canonical
from kinoseek.media.identity import Stamp
from kinoseek.models.naming import ModelRef
from kinoseek.pipeline.stage import Outcome
from kinoseek.pipeline.store import Store, number_of

if TYPE_CHECKING:
    from kinoseek.media.subtitles import Cue

State = Literal["indexed", "partial", "skipped", "failed", "offline"]
AT_OR_UNDER = "(path = ? OR (path > ? AND path < ?))"
OFFLINE = "not found: its drive is unplugged, or it was moved or deleted"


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


@dataclass(frozen=True, slots=True)
class Pending:
    pictures: list[str]  # new, changed, indexed by a lesser method, or worth another try
    unseen: list[str]  # those of them that are not searchable at all
    subtitles: list[str]  # unchanged but for their subtitle file


def status_of(outcome: Outcome, remark: str | None = None) -> FileStatus:
    path = outcome.clip.path
    if outcome.result is None:
        return FileStatus(path, "skipped" if isinstance(outcome.error, NoPictureError) else "failed", outcome.reason)
    info, reason = outcome.result.info, remark or outcome.result.info.damage
    state: State = "partial" if reason else "indexed"
    return FileStatus(path, state, reason, info.kind, info.duration, info.width, info.height)


def bounds_of(path: Path) -> list[tuple[bytes, bytes, bytes]]:
    """Values for `AT_OR_UNDER`: as given and with links resolved, as either may have been recorded."""
    forms = {path} if isinstance(path, Remote) else {canonical(path), Path(os.path.abspath(path))}
    slash = b"/" if isinstance(path, Remote) else os.sep.encode()
    names = (os.fsencode(form).rstrip(slash) for form in forms)
    return [(name, name + slash, name + bytes([ord(slash) + 1])) for name in names]


class Catalogue:
    def __init__(self, store: Store) -> None:
        self._store, self._lines = store, Lines(store)
        self._replaced: set[tuple[str, str]] = set()

    def setting(self, name: str) -> str | None:
        return dict(self._store.execute("SELECT name, value FROM settings")).get(name)

    def set(self, **settings: str) -> None:
        if changed := [(name, value) for name, value in settings.items() if self.setting(name) != value]:
            with self._store.transaction():
                for setting in changed:
                    self._store.execute("REPLACE INTO settings VALUES (?, ?)", setting)

    @property
    def model(self) -> ModelRef | None:
        name, revision = self.setting("model"), self.setting("revision")
        return ModelRef(name, revision) if name and revision else None

    def check_model(self, given: ModelRef) -> None:
        if (own := self.model) and own.revision != given.revision:
            other = "another version of it" if own.name == given.name else given.name
            raise ModelMismatchError(
                f"The library at {self._store.folder} was built with {own.name}, so vectors from {other} cannot be "
                "compared with it. Leave out --model, or use another --library."
            )

    def statuses(self, where: str = "1", *parameters: object) -> list[FileStatus]:
        listing = f"SELECT path, state, reason, kind, duration, width, height FROM files WHERE {where}"
        return [
            FileStatus(as_path(row[0]), *(row[1:3] if is_at_hand(row[0]) else ("offline", OFFLINE)), *row[3:])
            for row in self._store.execute(listing, parameters)
        ]

    def files_under(self, path: Path) -> list[bytes]:
        listing = f"SELECT path FROM files WHERE {AT_OR_UNDER}"
        return sorted({row[0] for bounds in bounds_of(path) for row in self._store.execute(listing, bounds)})

    def pending(self, files: Mapping[str, Found], good_keys: Collection[str]) -> Pending:
        rows = self._store.execute("SELECT path, version, sidecar, key FROM files WHERE key NOT NULL")
        known, pending = {row[0]: row for row in rows}, Pending([], [], [])
        for name, found in files.items():
            _, version, sidecar, key = known.get(os.fsencode(name), (None,) * 4)
            if version != found.version or key not in good_keys:
                pending.pictures.append(name)
                if key is None:
                    pending.unseen.append(name)
            elif sidecar != found.sidecar:
                pending.subtitles.append(name)
        return pending

    def record(self, outcome: Outcome, stamp: Stamp | None, key: str, remark: str | None = None) -> FileStatus:
        status, name = status_of(outcome, remark), os.fsencode(outcome.clip.path)
        earlier = self._store.execute(
            "SELECT version, fingerprint, key FROM files WHERE path = ? AND key NOT NULL", (name,)
        )
        unchanged = bool(earlier and stamp and earlier[0][0] == stamp.version)
        if earlier and (isinstance(outcome.error, OSError) or not is_at_hand(name) or (unchanged and outcome.error)):
            return status  # the content is not at fault, so what is known of the file stays searchable
        self._remove(name)
        version, inode = stamp[:2] if stamp else ("", "")
        fingerprint = outcome.fingerprint if outcome.result else None
        content = (fingerprint, key) if fingerprint else (None, None)
        reason = status.reason and status.reason.encode("utf-8", "replace").decode()
        facts = (status.state, reason, status.kind, status.duration, status.width, status.height)
        numbers = number_of(name), fingerprint and number_of(fingerprint, key)
        row = name, version, inode, *content, *facts, *numbers, outcome.result and outcome.result.info.day
        self._store.execute(f"INSERT INTO files VALUES ({'?, ' * len(row)} NULL, NULL)", row)
        if unchanged:  # only done better, so the old result will not be asked for
            self._drop_if_unused(*earlier[0][1:])
        # The same inode, gone from its old path, is a move. A mere copy may be the twin of an unplugged file.
        same_file = "SELECT path FROM files WHERE inode = ? AND (fingerprint = ? OR version = ?)"
        for (old,) in self._store.execute(same_file, (inode, fingerprint, version)) if stamp else []:
            if not is_at_hand(old):
                self._remove(old)
        return status

    def set_lines(self, path: Path, cues: "list[Cue]", sidecar: str) -> None:
        name = os.fsencode(path)
        for (old,) in self._store.execute("SELECT script FROM files WHERE path = ?", (name,)):
            self._lines.remove(old)
            changes = self._lines.add(cues), sidecar, name
            self._store.execute("UPDATE files SET script = ?, sidecar = ? WHERE path = ?", changes)

    def drop_replaced(self) -> None:
        """Delete the results that no file uses any more.

        Left to the end of a run, as content may turn up again under another name.
        """
        if not self._replaced:
            return
        with self._store.transaction():
            for fingerprint, key in list(self._replaced):
                self._drop_if_unused(fingerprint, key)

    def forget(self, paths: Iterable[Path]) -> int:
        with self._store.transaction():
            names = {name for path in paths for name in self.require_files_under(path)}
            if any([self._remove(name) for name in names]):  # noqa: C419  # every one must be removed
                self._lines.erase_removed()
            self.drop_replaced()
        return len(names)

    def require_files_under(self, path: Path) -> list[bytes]:
        if not (files := self.files_under(path)):
            raise KinoseekError(f"The library holds no videos or photos at {path}.")
        return files

    def _drop_if_unused(self, fingerprint: str, key: str) -> None:
        """If no file has the content any more, everything made from it goes."""
        self._replaced.discard((fingerprint, key))
        used, stored = (
            {row[0] for row in self._store.execute(f"SELECT key FROM {table} WHERE fingerprint = ?", (fingerprint,))}
            for table in ("files", "results")
        )
        for unused in ({key} if used else stored) - used:
            self._store.drop_result(fingerprint, unused)
        if not used:
            self._store.execute("DELETE FROM stamps WHERE fingerprint = ?", (fingerprint,))

    def _remove(self, name: bytes) -> bool:
        """Returns whether the file had lines."""
        removing = "DELETE FROM files WHERE path = ? RETURNING fingerprint, key, script"
        for fingerprint, key, script in self._store.execute(removing, (name,)):
            if key:
                self._replaced.add((fingerprint, key))
            self._lines.remove(script)
            return script is not None
        return False
