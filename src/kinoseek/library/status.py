"""What a library holds, as users see it: file by file, drive by drive, and at a glance."""

import collections
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from kinoseek.core.remote import as_path
from kinoseek.core.types import Kind
from kinoseek.library.assets import Asset, asset_name
from kinoseek.library.catalogue import Catalogue
from kinoseek.library.mounts import PATIENCE_SECONDS, Mounts, Place

State = Literal["indexed", "partial", "skipped", "failed", "offline"]
_PROBLEMS_LISTED = 100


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
    asset: str | None = None
    volume: str | None = None
    missing: bool = False  # of an offline file: its drive is there, so it was deleted or moved
    companions: tuple[Path, ...] = ()
    tracks: tuple[str, ...] = ()  # the signals that have something of it


@dataclass(frozen=True, slots=True)
class VolumeStatus:
    """A drive or top folder, where it is now or was last."""

    name: str
    path: Path
    online: bool
    files: int


@dataclass(frozen=True)
class Overview:
    """A library at a glance, without a look at each of its files."""

    files: int
    hours: float
    folders: list[Path]
    offline: list[Path]
    problem_count: int
    problems: list[FileStatus]


def file_statuses(catalogue: Catalogue) -> list[FileStatus]:
    """In the order of their paths."""
    with catalogue.transaction(write=False):
        locations = catalogue.locations.all()
        assets: dict[int | None, Asset] = {asset.id: asset for asset in catalogue.assets.all()}
        companions = collections.defaultdict(list)
        for companion in catalogue.locations.all_companions():
            companions[companion.location].append(companion.path)
        tracks: dict[int | None, dict[str, None]] = collections.defaultdict(dict)
        for kind in catalogue.tracks.kinds():
            for asset_id in catalogue.tracks.ids(kind)[1].tolist():
                tracks[asset_id][kind.partition(".")[0]] = None
    places = Mounts(catalogue, PATIENCE_SECONDS).places(locations)
    places.sort(key=lambda place: place.mount.absolute(place.location.path))
    return [
        status_of(place, assets.get(place.location.asset), companions[place.location.id], tracks[place.location.asset])
        for place in places
    ]


def status_of(
    place: Place, asset: Asset | None, companions: Iterable[str] = (), tracks: Iterable[str] = ()
) -> FileStatus:
    location = place.location
    info = asset.info if asset else None
    volume = place.mount.volume.name
    state: State = location.state if place.is_present else "offline"
    if place.is_present:
        reason = location.reason
    elif place.is_missing:
        reason = "missing: its drive is there, so it was deleted or moved"
    else:
        reason = f"its drive, {volume}, is unplugged"
    return FileStatus(
        path=place.path,
        state=state,
        reason=reason,
        kind=info.kind if info else None,
        duration=info.duration if info else None,
        width=info.width if info else None,
        height=info.height if info else None,
        asset=asset_name(asset.id) if asset else None,
        volume=volume,
        missing=place.is_missing,
        companions=tuple(as_path(place.mount.absolute(path)) for path in companions),
        tracks=tuple(tracks),
    )


def volume_statuses(catalogue: Catalogue) -> list[VolumeStatus]:
    mounts = Mounts(catalogue, PATIENCE_SECONDS)
    return [
        VolumeStatus(mount.volume.name, as_path(mount.root), mount.is_online, catalogue.locations.count_searchable(id))
        for id, mount in zip(mounts.volumes, map(mounts.of, mounts.volumes), strict=True)
    ]


def overview(catalogue: Catalogue) -> Overview:
    mounts = Mounts(catalogue)
    named = [(folder.volume, folder.path) for folder in catalogue.volumes.folders() if folder.volume in mounts.volumes]
    folders = {as_path(mounts.of(volume).absolute(path)): mounts.of(volume).is_online for volume, path in named}
    unnamed = mounts.volumes.keys() - {volume for volume, _ in named}
    offline = [folder for folder, is_online in folders.items() if not is_online]
    offline += [as_path(mounts.of(volume).root) for volume in unnamed if not mounts.of(volume).is_online]
    problems = mounts.places(catalogue.locations.with_problems(_PROBLEMS_LISTED))
    return Overview(
        files=catalogue.locations.count_searchable(),
        hours=catalogue.assets.total_seconds() / 3600,
        folders=sorted(folders),
        offline=sorted(offline),
        problem_count=catalogue.locations.count_problems(),
        problems=[status_of(place, catalogue.assets.get(place.location.asset or -1)) for place in problems],
    )
