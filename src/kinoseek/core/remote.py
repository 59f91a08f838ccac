"""Paths in object storage, which the rest of the package handles like any other."""

import fnmatch
import functools
import io
import os
import re
import stat
import urllib.parse
from collections.abc import Generator
from pathlib import Path
from typing import IO, TYPE_CHECKING, NamedTuple

import xxhash

if TYPE_CHECKING:
    from pyarrow.fs import FileInfo, S3FileSystem

_URL = re.compile(r"(s3):/+")  # `Path` folds the two slashes into one
POINTER = "current"  # the object that names a dataset's current version
VERSIONS = "versions"
VERSION_NAME = re.compile(r"\d{8}T\d{6}Z-[0-9a-f]{8}")  # of one length, so that a read never gets a part of one
_READ_AHEAD_BYTES = 1 << 21
_REGION_TIMEOUT_SECONDS = 10


def as_path(name: str | bytes | os.PathLike[str]) -> Path:
    text = os.fsdecode(name)
    return Remote(text) if _URL.match(text) else Path(os.path.expanduser(text))


def is_at_hand(name: bytes | Path) -> bool:
    """Whether a file is online. Object storage always counts as such, so that a search never touches the network."""
    return os.path.exists(name) or bool(_URL.match(os.fsdecode(name)))


def current_version(path: Path) -> Path:
    """Where a dataset in object storage, or a file or folder at its top, lies now. Any other path stays as it is."""
    if not isinstance(path, Remote):
        return path
    for top, rest in ((path, ""), (path.parent, path.name)):
        if top.key and rest != VERSIONS and (top / POINTER).is_file():
            with (top / POINTER).open("rb", buffering=0) as file:
                name = file.read(100).decode("ascii", "replace")
            if VERSION_NAME.fullmatch(name):
                return top / VERSIONS / name / rest
    return path


class ObjectStatus(NamedTuple):
    """The fields of `os.stat_result` that an object has."""

    st_mode: int
    st_ino: int
    st_size: int
    st_mtime_ns: int
    st_ctime_ns: int = 0


class Remote(type(Path())):  # type: ignore[misc]
    """`s3://bucket/key`, through PyArrow."""

    def __str__(self) -> str:
        return _URL.sub(r"\1://", super().__str__().replace(os.sep, "/"), count=1)

    def is_absolute(self) -> bool:
        return True

    def as_uri(self) -> str:
        return urllib.parse.quote(str(self), safe=":/")

    def absolute(self) -> "Remote":
        return self

    def expanduser(self) -> "Remote":
        return self

    def resolve(self, strict: bool = False) -> "Remote":
        return self

    def stat(self, *, follow_symlinks: bool = True) -> ObjectStatus:
        status = self._status(self.store.get_file_info(self.key))
        if status is None:
            raise FileNotFoundError(2, "No such object", str(self))
        return status

    def exists(self) -> bool:
        return self.store.get_file_info(self.key).type.name != "NotFound"

    def is_dir(self) -> bool:
        return self.store.get_file_info(self.key).type.name == "Directory"

    def is_file(self) -> bool:
        return bool(self.store.get_file_info(self.key).is_file)

    def open(self, mode: str = "rb", buffering: int = -1) -> IO[bytes]:
        assert mode == "rb"
        file = self.store.open_input_file(self.key)
        return io.BufferedReader(file, _READ_AHEAD_BYTES) if buffering else file

    def upload(self, file: Path) -> None:
        """Copy a local file here. The object appears only when it is whole."""
        from pyarrow.fs import copy_files

        copy_files(str(file), self.key, destination_filesystem=self.store)

    def unlink(self, missing_ok: bool = False) -> None:
        self.store.delete_file(self.key)

    def iterdir(self) -> Generator["Remote", None, None]:
        yield from self.listing(deep=False)

    def glob(self, pattern: str) -> Generator["Remote", None, None]:
        yield from (path for path in self.iterdir() if fnmatch.fnmatchcase(path.name, pattern))

    def listing(self, *, deep: bool) -> dict["Remote", ObjectStatus]:
        """What lies below, with the status that the one request gave."""
        from pyarrow.fs import FileSelector

        infos = self.store.get_file_info(FileSelector(self.key, allow_not_found=True, recursive=deep))
        found = {Remote(self.parts[0], info.path): self._status(info) for info in infos}
        return {path: status for path, status in sorted(found.items()) if status}

    @property
    def store(self) -> "S3FileSystem":
        bucket = self.key.partition("/")[0]
        return _store_of(bucket, os.getpid())

    @property
    def key(self) -> str:
        return "/".join(self.parts[1:])

    @staticmethod
    def _status(info: "FileInfo") -> ObjectStatus | None:
        if info.type.name == "NotFound":
            return None
        kind = stat.S_IFREG if info.is_file else stat.S_IFDIR
        # Whole seconds, as a listing can be more precise than a look at one object.
        changed = (info.mtime_ns or 0) // 10**9 * 10**9
        return ObjectStatus(kind, xxhash.xxh3_64_intdigest(info.path.encode()), info.size or 0, changed)


def forbid_metadata_lookups() -> None:
    """The AWS client would otherwise ask a link-local address for its region and keys. Users may still opt in."""
    os.environ.setdefault("AWS_EC2_METADATA_DISABLED", "true")


@functools.cache
def _store_of(bucket: str, process: int) -> "S3FileSystem":
    """A client in the bucket's own region, as PyArrow does not follow a bucket there (apache/arrow#14601).

    Each `process` has its own, as a forked one must not share its parent's connections.
    """
    forbid_metadata_lookups()
    from pyarrow import fs

    endpoint = os.environ.get("AWS_ENDPOINT_URL_S3") or os.environ.get("AWS_ENDPOINT_URL")
    region = None
    if bucket:
        region = _region_at(endpoint, bucket) if endpoint else fs.resolve_s3_region(bucket)
    return fs.S3FileSystem(endpoint_override=endpoint, region=region)


def _region_at(endpoint: str, bucket: str) -> str | None:
    """The region that a server names for a bucket, which it does even to a stranger. PyArrow would ask Amazon."""
    import urllib3

    server = endpoint.rstrip("/") if "://" in endpoint else f"https://{endpoint.rstrip('/')}"
    url = f"{server}/{urllib.parse.quote(bucket, errors='replace')}"
    try:
        response = urllib3.request("HEAD", url, redirect=False, retries=False, timeout=_REGION_TIMEOUT_SECONDS)
    except urllib3.exceptions.HTTPError:  # PyArrow will name the cause, if it meets the same
        return None
    return response.headers.get("x-amz-bucket-region") or None
