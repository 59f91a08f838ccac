"""The catalogue as a tree of drives and folders. No file is looked at."""

import collections
import functools
import posixpath
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np

from kinoseek.core.remote import as_path
from kinoseek.core.types import Integers, Kind, as_text
from kinoseek.library.assets import AssetFormat, Filter, asset_name
from kinoseek.library.catalogue import Catalogue
from kinoseek.library.locations import Subfolder
from kinoseek.library.mounts import Mount, Mounts
from kinoseek.library.work.errors import NotFoundError
from kinoseek.library.work.file import WorkFile
from kinoseek.library.work.spans import logged_spans

Order = Literal["date", "name"]
_LISTINGS_KEPT = 8
_COUNTS_KEPT = 256


class FolderView(NamedTuple):
    """The files of a folder, or of the whole library."""

    path: Path | None
    volume: int | None
    recursive: bool


@dataclass(frozen=True, slots=True)
class BrowsedFolder:
    """A drive or a folder. `files` counts those at any depth."""

    name: str
    path: Path
    volume: int
    online: bool
    files: int
    has_subfolders: bool


@dataclass(frozen=True, slots=True)
class BrowsedFile:
    """A whole file. It serves as a hit. It is `offline` if its drive is away."""

    asset: str
    path: Path
    name: str
    kind: Kind
    start: float
    end: float
    duration: float
    width: int | None
    height: int | None
    date: str  # the day on which it says it was shot, else that of its last change
    offline: bool
    volume: str


@dataclass(frozen=True, slots=True)
class FilePage:
    """The `files` from `offset` on, of `total`."""

    files: list[BrowsedFile]
    total: int
    offset: int
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True, slots=True)
class Facets:
    """The values that files can be filtered by, each with its number of files, the commonest first."""

    kinds: dict[str, int]
    cameras: dict[str, int]
    sizes: dict[int, int]  # of the shorter side
    rates: dict[float, int]
    tags: dict[str, int]


class _Files(NamedTuple):
    locations: Integers
    assets: Integers


class Tree:
    """Threads may share it. It keeps its last listings and counts until the catalogue changes."""

    def __init__(self, catalogue: Catalogue, work: WorkFile) -> None:
        self._catalogue = catalogue
        self._work = work
        self._sorted = functools.lru_cache(_LISTINGS_KEPT)(self._sort)
        self._subfolders = functools.lru_cache(_COUNTS_KEPT)(self._count_subfolders)
        self._formats = functools.lru_cache(_COUNTS_KEPT)(self._count_formats)

    def folders(self, view: FolderView) -> list[BrowsedFolder]:
        mounts = Mounts(self._catalogue)
        locations = self._catalogue.locations
        folders = []
        for volume, inside in self._places(mounts, view):
            mount = mounts.of(volume)
            if not inside and (view.path is None or self._is_above(view.path, mount)):
                has_subfolders = bool(locations.subfolders(volume, "", limit=1))
                folders.append(
                    _folder(mount, mount.volume.name, "", locations.count_searchable(volume), has_subfolders)
                )
                continue
            for name, count, has_subfolders in self._subfolders(self._catalogue.database.generation, volume, inside):
                folders.append(_folder(mount, as_text(name), posixpath.join(inside, name), count, has_subfolders))
        return sorted(folders, key=lambda folder: folder.name.casefold())

    def files(self, view: FolderView, only: Filter, order: Order, offset: int, limit: int | None) -> FilePage:
        mounts = Mounts(self._catalogue)
        locations, assets = self._listing(mounts, view, only, order)
        spans = logged_spans(self._work, only)
        if spans is not None:
            locations = locations[np.isin(assets, np.fromiter(spans, np.int64))]
        with self._catalogue.transaction(write=False):
            shown = [self._catalogue.locations.get(location) for location in locations[offset:][:limit].tolist()]
            found = [(own, self._catalogue.assets.get(own.asset)) for own in shown if own and own.asset]
            days = self._catalogue.assets.days(np.array([asset.id for _, asset in found if asset], np.int64))
        files = []
        for location, asset in found:
            if asset is None or location.volume not in mounts.volumes:  # it has come or gone just now
                continue
            mount = mounts.of(location.volume)
            file = BrowsedFile(
                asset=asset_name(asset.id),
                path=as_path(mount.absolute(location.path)),
                name=as_text(posixpath.basename(location.path)),
                kind=asset.info.kind,
                start=0.0,
                end=asset.info.duration,
                duration=asset.info.duration,
                width=asset.info.width,
                height=asset.info.height,
                date=days[asset.id],
                offline=not mount.is_online,
                volume=mount.volume.name,
            )
            files.append(file)
        return FilePage(files, len(locations), offset)

    def facets(self, view: FolderView) -> Facets:
        assets = self._listing(Mounts(self._catalogue), view, Filter(), None).assets
        counts: dict[str, collections.Counter[Any]] = collections.defaultdict(collections.Counter)
        for format, count in self._formats(self._catalogue.database.generation, view).items():
            for name, value in format._asdict().items():
                if value:
                    counts[name][value] += count
        with self._work.reading() as tables:
            tagged = tables.entries.tagged_assets()
        files_of = collections.Counter(assets.tolist() if tagged else ())
        for tag, owners in tagged.items():
            counts["tag"][tag] = sum(files_of[asset] for asset in set(owners))
        ranked = {name: dict((+counts[name]).most_common()) for name in (*AssetFormat._fields, "tag")}
        return Facets(ranked["kind"], ranked["camera"], ranked["size"], ranked["rate"], ranked["tag"])

    def _count_subfolders(self, generation: object, volume: int, path: str) -> list[Subfolder]:
        return self._catalogue.locations.subfolders(volume, path)

    def _count_formats(self, generation: object, view: FolderView) -> dict[AssetFormat, int]:
        return self._catalogue.assets.formats(self._listing(Mounts(self._catalogue), view, Filter(), None).assets)

    def _listing(self, mounts: Mounts, view: FolderView, only: Filter, order: Order | None) -> _Files:
        places = self._places(mounts, view)
        if not view.recursive and view.path is not None:
            places = [
                (own, inside) for own, inside in places if inside or not self._is_above(view.path, mounts.of(own))
            ]
        return self._sorted(self._catalogue.database.generation, tuple(places), view.recursive, only, order)

    def _sort(
        self,
        generation: object,
        places: tuple[tuple[int, str], ...],
        recursive: bool,
        only: Filter,
        order: Order | None,
    ) -> _Files:
        with self._catalogue.transaction(write=False):
            listed = self._catalogue.locations.ids_in
            parts = [listed(*place, recursive=recursive, by_name=order == "name") for place in places]
            locations = np.concatenate([np.empty(0, np.int64), *(ids for ids, _ in parts)])
            assets = np.concatenate([np.empty(0, np.int64), *(owners for _, owners in parts)])
            kept = np.arange(len(assets))
            if only != Filter():
                kept = np.flatnonzero(np.isin(assets, self._catalogue.assets.matching(only)))
            if order == "date":
                kept = kept[np.argsort(-self._catalogue.assets.date_keys(assets[kept]), kind="stable")]
        return _Files(locations[kept], assets[kept])

    def _places(self, mounts: Mounts, view: FolderView) -> list[tuple[int, str]]:
        """Volumes, each with a path on it."""
        places = [(volume, "") for volume in sorted(mounts.volumes)] if view.path is None else mounts.under(view.path)
        places = [place for place in places if view.volume in (None, place[0])]
        if view.path is not None and not any(self._catalogue.locations.under(*place, limit=1) for place in places):
            raise NotFoundError(f"The library holds nothing at {view.path}.")
        return places

    def _is_above(self, path: Path, mount: Mount) -> bool:
        """Whether a path that stands for a whole volume is a folder round it, and not its root."""
        return any(path in as_path(root.path).parents for root in mount.volume.roots)


def _folder(mount: Mount, name: str, path: str, count: int, has_subfolders: bool) -> BrowsedFolder:
    return BrowsedFolder(name, as_path(mount.absolute(path)), mount.volume.id, mount.is_online, count, has_subfolders)
