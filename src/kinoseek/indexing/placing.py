"""Decide which volume each surveyed file lies on: a known one, a known one at a new root, or a new one."""

import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from kinoseek.core.patience import within
from kinoseek.core.remote import as_path
from kinoseek.core.types import as_text
from kinoseek.indexing.sampling import sample_of
from kinoseek.library.catalogue import Catalogue
from kinoseek.library.locations import Location
from kinoseek.library.mounts import PATIENCE_SECONDS, WITNESSES, Mount, Mounts, is_remote, lies_at
from kinoseek.library.volumes import Root, Volume
from kinoseek.media.discover import Found, Survey

_LEADS = 64  # unknown files that are looked up among the volumes which are away
_LOCATIONS_A_LEAD = 200
_MIN_AGREEING = 0.75  # of a volume's witnesses
_SPOT_CHECKS = 3
_DRIVE = re.compile(r"/(?:Volumes|mnt|(?:run/)?media(?:/[^/]+)?)/[^/]+")  # where systems mount removable drives


class Placer:
    """The volumes of one run, by where they are mounted."""

    def __init__(self, catalogue: Catalogue) -> None:
        self._catalogue = catalogue
        self._mounts = Mounts(catalogue, PATIENCE_SECONDS)
        self._online: dict[str, Mount] = {}
        self._folders: dict[str, tuple[Mount, str] | None] = {}

    def take_in(self, tops: Iterable[str], survey: Survey) -> None:
        """Give a volume to every file of a survey. `tops` are the folders that it began at."""
        for volume_id in self._mounts.volumes:
            mount = self._mounts.of(volume_id)
            if mount.is_online and mount.root not in self._online:
                self._mount(mount.volume, mount.root)
        if len(self._online) < len(self._mounts.volumes):
            self._recognise_volumes(survey.files)
        for folder in sorted({*tops, *survey.mount_points}, key=len):
            self._cover(folder, is_mount_point=folder in survey.mount_points)

    @property
    def mounts(self) -> list[Mount]:
        return list(self._online.values())

    def place(self, name: str) -> tuple[Mount, str]:
        """A file's or folder's volume, and its path there."""
        placed = self.find(name)
        assert placed is not None, name
        return placed

    def find(self, name: str) -> tuple[Mount, str] | None:
        if name in self._online:
            return self._online[name], ""
        folder, _, base = name.rpartition("/" if is_remote(name) else os.sep)
        if folder not in self._folders:
            parent = str(as_path(name).parent)
            self._folders[folder] = None if parent == name else self.find(parent)
        placed = self._folders[folder]
        if placed is None:
            return None
        mount, path = placed
        return mount, f"{path}/{base}" if path else base

    def location_at(self, name: str) -> Location | None:
        placed = self.find(name)
        return self._catalogue.locations.at(placed[0].volume.id, placed[1]) if placed else None

    def _cover(self, folder: str, is_mount_point: bool) -> None:
        placed = self.find(folder)
        if placed:
            mount, path = placed
            is_other_drive = is_mount_point or (not is_remote(folder) and _device(folder) != _device(mount.root))
            if not path or not is_other_drive or self._catalogue.locations.under(mount.volume.id, path, limit=1):
                return
        for volume in self._mounts.volumes.values():  # a copy that is there beside its original is a volume of its own
            if any(root.path == folder for root in volume.roots[1:]) and self._mounts.of(volume.id).is_online:
                roots = self._catalogue.volumes.get(volume.id).roots
                self._catalogue.volumes.set_roots(volume.id, tuple(root for root in roots if root.path != folder))
        self._mount(self._catalogue.volumes.add(name_for(folder), root_at(folder)), folder)

    def _mount(self, volume: Volume, root: str) -> None:
        if volume.roots[0].path != root:
            volume = volume._replace(roots=(root_at(root), *(old for old in volume.roots if old.path != root)))
            self._catalogue.volumes.set_roots(volume.id, volume.roots)
        self._online[root] = Mount(volume, root, is_online=True)
        self._folders.clear()

    def _recognise_volumes(self, files: Mapping[str, Found]) -> None:
        """Find volumes that are away at a new root, by files that lie at the same paths with the same sizes."""
        away = {volume_id for volume_id in self._mounts.volumes if not self._mounts.of(volume_id).is_online}
        names = list(files)
        refused = set()
        for name in names[:: max(1, len(names) // _LEADS)]:
            if not away or is_remote(name) or self.location_at(name):
                continue
            for location in self._catalogue.locations.with_size(files[name].size, _LOCATIONS_A_LEAD):
                tail = os.sep + location.path.replace("/", os.sep)
                root = str(Path(name.removesuffix(tail) + os.sep))
                if location.volume not in away or not name.endswith(tail) or (location.volume, root) in refused:
                    continue
                if root not in self._online and self._is_volume_at(location.volume, root):
                    self._mount(self._mounts.volumes[location.volume], root)
                    away.remove(location.volume)
                    break
                refused.add((location.volume, root))

    def _is_volume_at(self, volume_id: int, root: str) -> bool:
        witnesses = self._catalogue.locations.ends_of(volume_id, WITNESSES)
        try:
            there = within(PATIENCE_SECONDS, root, lambda: [own for own in witnesses if lies_at(own, root)])
        except OSError:
            return False
        names = {location: os.path.normpath(os.path.join(root, location.path)) for location in there}
        if len(there) < _MIN_AGREEING * len(witnesses) or any(map(self.location_at, names.values())):
            return False
        for location in there[:_SPOT_CHECKS]:
            asset = self._catalogue.assets.get(location.asset) if location.asset else None
            if asset and asset.sample and asset.sample != sample_of(names[location]):
                return False
        return True


def name_for(folder: str) -> str:
    """The name of the removable drive that a folder is on, else the folder's own."""
    drive = _DRIVE.match(folder)
    named = as_path(drive[0] if drive and os.path.ismount(drive[0]) else folder)
    return as_text(named.name or str(named))


def root_at(folder: str) -> Root:
    is_plain_folder = not is_remote(folder) and os.path.isdir(folder) and not os.path.ismount(folder)
    return Root(folder, os.stat(folder).st_ino if is_plain_folder else None)


def _device(folder: str) -> int:
    return os.stat(folder).st_dev
