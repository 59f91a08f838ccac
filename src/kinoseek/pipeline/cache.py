"""What `curate`, `eval` and `train` have computed, keyed by content. All of it can be made again."""

import dataclasses
import json
import logging
import os
import time
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path

from kinoseek.core.database import DamagedError, Database
from kinoseek.core.errors import LibraryError, UsageError
from kinoseek.core.types import MediaInfo
from kinoseek.media.identity import Stamp
from kinoseek.pipeline.stage import Result

log = logging.getLogger(__name__)

FILE_NAME = "cache.sqlite"
DEFAULT_GIGABYTES = 20.0
_FORMAT_VERSION = 1
_SCHEMA = [
    "CREATE TABLE entries (id INTEGER PRIMARY KEY, key BLOB NOT NULL UNIQUE, info TEXT, data BLOB NOT NULL)",
    # Apart from the entries, so that noting a use does not write their data again.
    "CREATE TABLE uses (id INTEGER PRIMARY KEY, bytes INTEGER NOT NULL, time REAL NOT NULL)",
]
_MAX_UNWRITTEN_USES = 100_000
_ROW_BYTES = 200  # what an entry takes besides its data


class Cache:
    """Stage results, fingerprints and text vectors. On closing, those unused for longest go until it fits its limit.

    What the closing run itself used always stays, so that a run which is larger than the limit can still resume.
    """

    def __init__(self, folder: Path) -> None:
        self._max_bytes = _size_limit()
        self._opened_at = time.time()
        self._used: set[int] = set()
        try:
            self._database = Database.open(folder / FILE_NAME, _SCHEMA, _FORMAT_VERSION)
        except DamagedError:
            log.warning("The cache in %s is damaged, and is started anew.", folder)
            (folder / FILE_NAME).unlink()
            self._database = Database.open(folder / FILE_NAME, _SCHEMA, _FORMAT_VERSION)

    def close(self) -> None:
        try:
            self._trim()
        except LibraryError as error:  # a read-only or full drive must not cost a finished run its result
            log.warning("The cache was not trimmed. %s", error)
        finally:
            self._database.close()

    def transaction(self) -> AbstractContextManager[None]:
        return self._database.transaction()

    def result(self, fingerprint: str, key: str) -> Result | None:
        if len(self._used) > _MAX_UNWRITTEN_USES:
            self._write_uses()
        entry = self._get(f"result {fingerprint} {key}")
        if entry is None:
            return None
        info, data = entry
        return Result(MediaInfo(**json.loads(info)), data)

    def put_result(self, fingerprint: str, key: str, result: Result) -> None:
        self._put(f"result {fingerprint} {key}", result.data, json.dumps(dataclasses.asdict(result.info)))

    def known_fingerprint(self, path: Path, stamp: Stamp) -> str | None:
        """Spares reading a file again, also after its folder has moved."""
        entry = self._get(_stamp_key(path, stamp))
        return entry[1].decode() if entry else None

    def put_fingerprint(self, path: Path, stamp: Stamp, fingerprint: str) -> None:
        self._put(_stamp_key(path, stamp), fingerprint.encode())

    def text_vectors(self, keys: Sequence[bytes]) -> dict[bytes, bytes]:
        """Those that are known."""
        with self._database.transaction(write=False):
            entries = {key: self._get(f"text {key.hex()}") for key in keys}
        return {key: entry[1] for key, entry in entries.items() if entry}

    def put_text_vectors(self, vectors: Mapping[bytes, bytes]) -> None:
        with self.transaction():
            for key, vector in vectors.items():
                self._put(f"text {key.hex()}", vector)

    def _get(self, key: str) -> tuple[str, bytes] | None:
        rows = self._database.execute("SELECT id, info, data FROM entries WHERE key = ?", [os.fsencode(key)])
        for entry, info, data in rows:
            self._used.add(entry)
            return info, data
        return None

    def _put(self, key: str, data: bytes, info: str | None = None) -> None:
        name = os.fsencode(key)
        with self.transaction():
            self._delete(self._database.execute("SELECT id FROM entries WHERE key = ?", [name]))
            entry = self._database.insert("entries", key=name, info=info, data=data)
            self._database.insert("uses", id=entry, bytes=len(data) + _ROW_BYTES, time=time.time())

    def _delete(self, ids: Sequence[Sequence[object]]) -> None:
        for table in ("entries", "uses"):
            self._database.execute_many(f"DELETE FROM {table} WHERE id = ?", ids)

    def _write_uses(self) -> None:
        used, self._used = self._used, set()
        now = time.time()
        with self.transaction():
            self._database.execute_many("UPDATE uses SET time = ? WHERE id = ?", ((now, id) for id in used))

    def _trim(self) -> None:
        with self.transaction():
            self._write_uses()
            if self._database.path.stat().st_size <= self._max_bytes:
                return
            beyond_the_limit = """SELECT id FROM (
                SELECT id, time, sum(bytes) OVER (ORDER BY time DESC, id DESC) AS newer_bytes FROM uses
            ) WHERE newer_bytes > ? AND time < ?"""
            self._delete(self._database.execute(beyond_the_limit, [self._max_bytes, self._opened_at]))
        self._database.give_space_back()


def _size_limit() -> float:
    given = os.environ.get("KINOSEEK_CACHE_GB") or DEFAULT_GIGABYTES
    try:
        return 1e9 * float(given)
    except ValueError:
        raise UsageError(f"KINOSEEK_CACHE_GB must be a number of gigabytes, not {given!r}.") from None


def _stamp_key(path: Path, stamp: Stamp) -> str:
    return f"stamp {stamp.version}:{stamp.inode}:{path.name}"
