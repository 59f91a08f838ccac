"""Where a library's volumes are right now, and which of its files are at hand."""

import collections
import contextlib
import functools
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from kinoseek.core.database import number_of
from kinoseek.core.folders import as_spelled_on_disk
from kinoseek.core.patience import within
from kinoseek.core.remote import Remote, as_path
from kinoseek.library.catalogue import Catalogue
from kinoseek.library.locations import Location
from kinoseek.library.volumes import Root, Volume
from kinoseek.media.identity import version_of

WITNESSES = 8  # files at each end of a volume that may show that it is there
_FILES_AT_ONCE = 200
_FAT_SECONDS = 2
_ZONE_SECONDS = 900
_DAY_SECONDS = 86_400
_SEARCH_PATIENCE_SECONDS = 2.0
PATIENCE_SECONDS = 30.0  # a sleeping disk takes some seconds to spin up


@dataclass(frozen=True, slots=True)
class Mount:
    """A volume at its present root, or at its last one if it is away."""

    volume: Volume
    root: str
    is_online: bool

    def absolute(self, path: str) -> str:
        if not path:
            return self.root
        if is_remote(self.root):
            return f"{self.root}/{path}"
        return os.path.normpath(os.path.join(self.root, path))

    def relative(self, name: str) -> str:
        """The path on the volume of an absolute one. A companion may lie outside, through `..`."""
        inside = path_within(self.root, name)
        return os.path.relpath(name, self.root).replace(os.sep, "/") if inside is None else inside


@dataclass(frozen=True, slots=True)
class Place:
    """A location as it stands now."""

    location: Location
    mount: Mount
    is_present: bool

    @property
    def path(self) -> Path:
        return as_path(self.mount.absolute(self.location.path))

    @property
    def source(self) -> Path:
        """What to open: the file, or the pattern of a frame sequence."""
        return as_path(self.mount.absolute(self.location.source or self.location.path))

    @property
    def is_missing(self) -> bool:
        """Whether it is really gone: absent from the very drive that it was seen on, and not from a copy of that."""
        return self.mount.is_online and not self.is_present and self.location.root == number_of(self.mount.root)


class Mounts:
    """One look at the drives, taken a volume at a time as it is needed. A drive that does not answer is offline."""

    def __init__(self, catalogue: Catalogue, patience: float = _SEARCH_PATIENCE_SECONDS) -> None:
        self._catalogue = catalogue
        self._patience = patience
        self.volumes = {volume.id: volume for volume in catalogue.volumes.all()}
        self._mounts: dict[int, Mount] = {}

    def of(self, volume_id: int) -> Mount:
        if volume_id not in self._mounts:
            volume = self.volumes[volume_id]
            present = next((root for root in volume.roots if self.is_at(volume, root)), None)
            self._mounts[volume_id] = Mount(volume, (present or volume.roots[0]).path, present is not None)
        return self._mounts[volume_id]

    def is_at(self, volume: Volume, root: Root) -> bool:
        """Judged by its files, as a mount point stays when its drive goes, and another drive may take its place."""
        if is_remote(root.path):
            return True  # so that a search never touches the network
        witnesses = self._catalogue.locations.ends_of(volume.id, WITNESSES)
        try:
            return within(self._patience, root.path, lambda: _holds(root, witnesses))
        except OSError:
            return False

    def places(self, locations: Iterable[Location]) -> list[Place]:
        """In the order given, less any whose volume has just left the library."""
        known = [location for location in locations if location.volume in self.volumes]
        by_volume = collections.defaultdict(list)
        for location in known:
            by_volume[location.volume].append(location)
        present = set()
        for volume_id, own in by_volume.items():
            present |= self._present(self.of(volume_id), own)
        return [Place(location, self.of(location.volume), location.id in present) for location in known]

    def place_of(self, asset: int) -> Place | None:
        """Where an asset lies: a copy that is at hand, if there is one."""
        places = self.places(self._catalogue.locations.of_asset(asset))
        return min(places, key=lambda place: not place.is_present, default=None)

    def under(self, path: Path) -> list[tuple[int, str]]:
        """Each volume, and path on it, that a path may stand for: at any root that the volume has had."""
        found: dict[tuple[int, str], None] = {}
        for name in _spellings(path):
            for volume in self.volumes.values():
                for root in volume.roots:
                    if path_within(name, root.path) is not None:
                        found[volume.id, ""] = None
                    elif inside := path_within(root.path, name):
                        found[volume.id, inside] = None
        return list(found)

    def locations_under(self, path: Path, limit: int = -1) -> list[Location]:
        groups = (self._catalogue.locations.under(volume, inside, limit) for volume, inside in self.under(path))
        return list(dict.fromkeys(location for group in groups for location in group))

    def _present(self, mount: Mount, locations: Sequence[Location]) -> set[int]:
        if is_remote(mount.root):
            return {location.id for location in locations}
        present: set[int] = set()

        def look(some: Sequence[Location]) -> set[int]:
            return {location.id for location in some if not _is_gone(mount.absolute(location.path))}

        for at in range(0, len(locations) if mount.is_online else 0, _FILES_AT_ONCE):
            some = locations[at : at + _FILES_AT_ONCE]
            try:
                present |= within(self._patience, mount.root, functools.partial(look, some))
            except OSError:  # a drive that fails or hangs says nothing of which files it has
                self._mounts[mount.volume.id] = Mount(mount.volume, mount.root, is_online=False)
                break
        return present


def is_remote(name: str) -> bool:
    return name.startswith("s3://")


def path_within(root: str, name: str) -> str | None:
    """The path of `name` below `root`, with `/` between folders: empty for the root itself, None if it lies outside."""
    if name == root:
        return ""
    separator = "/" if is_remote(root) else os.sep
    prefix = root.rstrip(separator) + separator
    return name[len(prefix) :].replace(separator, "/") if name.startswith(prefix) else None


def lies_at(location: Location, root: str) -> bool:
    """Whether a file like this one lies at its path under a root."""
    try:
        status = os.stat(os.path.join(root, location.path))
    except (FileNotFoundError, NotADirectoryError):
        return False
    return bool(location.source) or agree_in_size_and_time(location.version, version_of(status))


def agree_in_size_and_time(one: str, other: str) -> bool:
    """Of two versions. FAT keeps times in steps of two seconds, and in whatever zone the machine is in."""
    if not (one and other):
        return False
    size, modified, _ = map(int, one.split(":"))
    other_size, other_modified, _ = map(int, other.split(":"))
    seconds = abs(modified - other_modified) / 1e9
    off_the_zones = abs((seconds + _ZONE_SECONDS / 2) % _ZONE_SECONDS - _ZONE_SECONDS / 2)
    return size == other_size and seconds <= _DAY_SECONDS and off_the_zones <= _FAT_SECONDS


def _spellings(path: Path) -> list[str]:
    """As given and with links resolved, as either may have been recorded."""
    if isinstance(path, Remote):
        return [str(path)]
    given = os.path.abspath(path)

    def resolved() -> str:
        real = path.resolve() if path.is_dir() else path.parent.resolve() / path.name
        return str(as_spelled_on_disk(real))

    with contextlib.suppress(OSError):
        return list(dict.fromkeys([given, within(_SEARCH_PATIENCE_SECONDS, given, resolved)]))
    return [given]


def _is_gone(name: str) -> bool:
    try:
        os.stat(name)
    except (FileNotFoundError, NotADirectoryError):
        return True
    except PermissionError:  # it may well be there
        pass
    return False


def _holds(root: Root, witnesses: Sequence[Location]) -> bool:
    inode = os.stat(root.path).st_ino
    for location in witnesses:
        if lies_at(location, root.path):
            return True
    with os.scandir(root.path) as entries:
        is_empty = next(entries, None) is None
    return not witnesses or (inode == root.inode and not is_empty)
