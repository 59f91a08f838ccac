"""Compare a survey with the catalogue."""

import os
import posixpath
from collections.abc import Mapping
from dataclasses import dataclass, field

from kinoseek.core.database import number_of
from kinoseek.core.memory import without_collection
from kinoseek.indexing.placing import Placer
from kinoseek.indexing.sampling import sample_of
from kinoseek.library.catalogue import Catalogue
from kinoseek.library.locations import Location, Sighting
from kinoseek.library.mounts import Mount, agree_in_size_and_time
from kinoseek.media.discover import Found


@dataclass
class Changes:
    """The surveyed files, by what they need."""

    unidentified: list[str] = field(default_factory=list)  # new, changed, or worth another try
    unseen: list[str] = field(default_factory=list)  # those of them that are not searchable at all
    restamped: list[str] = field(default_factory=list)  # the same file, on a drive that was mounted anew
    moved: set[str] = field(default_factory=set)  # those of them whose drive has another root
    unsettled: list[str] = field(default_factory=list)  # unchanged, but its companions are not
    hopeless: list[str] = field(default_factory=list)  # skipped or harmful before, and unchanged
    assets: dict[str, int] = field(default_factory=dict)  # of every file that needs no identifying


def signature_of(found: Found) -> int:
    """Stands for a file's companions, wherever its drive is mounted."""
    if not found.companions:
        return 0
    return number_of(*(f"{os.path.basename(path)} {role} {version}" for path, role, version in found.companions))


@without_collection()
def compare(catalogue: Catalogue, placer: Placer, files: Mapping[str, Found], named: set[str]) -> Changes:
    """`named` are the files that were asked for outright, which are always tried."""
    changes = Changes()
    coarse = set(catalogue.assets.unidentified().tolist())
    for mount in placer.mounts:
        changes.assets |= _untouched(catalogue, mount, files)
    if coarse:
        changes.assets = {name: asset for name, asset in changes.assets.items() if asset not in coarse}
    for name in [name for name in files if name not in changes.assets]:
        found = files[name]
        mount, path = placer.place(name)
        root = number_of(mount.root)
        seen = catalogue.locations.sighting(mount.volume.id, path)
        if seen is None or seen.asset is None:
            is_same = seen and (seen.version, seen.companions) == (found.version, signature_of(found))
            if is_same and name not in named:
                changes.hopeless.append(name)
            else:
                changes.unidentified.append(name)
                changes.unseen.append(name)
            continue
        is_untouched = seen.version == found.version and seen.inode == found.inode
        if seen.asset in coarse or not (is_untouched or _is_same_file(catalogue, seen, root, name, found)):
            changes.unidentified.append(name)
            continue
        changes.assets[name] = seen.asset
        if not is_untouched or seen.root != root:
            changes.restamped.append(name)
            if seen.root != root:
                changes.moved.add(name)
        elif seen.companions != signature_of(found):
            changes.unsettled.append(name)
    return changes


def _untouched(catalogue: Catalogue, mount: Mount, files: Mapping[str, Found]) -> dict[str, int]:
    """The assets of the files on a volume that need nothing at all. This is the hot loop of a rescan."""
    prefix = mount.absolute("x").removesuffix("x")
    if not any(name.startswith(prefix) for name in files):
        return {}
    paths, stamps, assets = catalogue.locations.settled(mount.volume.id, number_of(mount.root))
    separator = prefix[-1]
    untouched = {}
    for path, stamp, asset in zip(paths, stamps, assets, strict=True):
        name = prefix + path.replace("/", separator)
        found = files.get(name)
        if found and stamp == f"{found.version} {found.inode} {signature_of(found)}":
            untouched[name] = asset
    return untouched


def namesakes(catalogue: Catalogue, base_name: str, version: str) -> list[Location]:
    """The locations whose file had this name, size and times."""
    alike = catalogue.locations.with_version(version)
    return [location for location in alike if posixpath.basename(location.source or location.path) == base_name]


def _is_same_file(catalogue: Catalogue, seen: Sighting, root: int, name: str, found: Found) -> bool:
    """Of a file whose stamp differs. Some drives renumber their files at each mount, and so does another machine."""
    is_remounted = seen.root != root and agree_in_size_and_time(seen.version, found.version)
    if not is_remounted and seen.version != found.version:
        return False
    twins = namesakes(catalogue, os.path.basename(found.source or name), seen.version)
    if len({twin.fingerprint for twin in twins}) > 1:  # they may have swapped places
        return False
    if is_remounted:
        return True
    asset = catalogue.assets.get(seen.asset or -1)
    return bool(asset and asset.sample and asset.sample == sample_of(name))
