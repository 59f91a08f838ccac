"""Find in a catalogue the footage that a reference stands for."""

import posixpath
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from kinoseek.core.remote import as_path
from kinoseek.core.types import Integers
from kinoseek.library.assets import Asset
from kinoseek.library.catalogue import Catalogue
from kinoseek.library.locations import Location
from kinoseek.library.mounts import Mount, Mounts, path_within
from kinoseek.library.work.references import NOWHERE, Reference
from kinoseek.media.identity import size_in

# Offline: its drive is away. Missing: it is gone, or was never in this library. Changed: other footage has its name.
FootageState = Literal["present", "offline", "missing", "changed"]

_MAX_SAME_SIZE = 10_000
_THUMBNAILS_COMPARED = 9
_SAME_LENGTH_SECONDS = 0.002


@dataclass(frozen=True, slots=True)
class Whereabouts:
    """Where some footage is now, or was last."""

    asset_id: int
    asset: Asset | None
    path: Path
    state: FootageState
    volume: str = ""


class _Lead(NamedTuple):
    asset: Asset | None
    locations: list[Location]


class Follower:
    """One look at a catalogue."""

    def __init__(self, catalogue: Catalogue) -> None:
        self._catalogue = catalogue
        self._mounts = Mounts(catalogue)

    def reference_to(self, asset: Asset, location: Location) -> Reference:
        volume = self._mounts.volumes.get(location.volume) or self._catalogue.volumes.get(location.volume)
        return Reference(
            asset=asset.id,
            location=location.id,
            fingerprint=asset.fingerprint,
            sample=asset.sample,
            size=size_in(location.version or "0"),
            path=Mount(volume, volume.roots[0].path, is_online=True).absolute(location.path),
            kind=asset.info.kind,
            duration=asset.info.duration,
        )

    def updated(self, reference: Reference) -> Reference:
        """It touches no drive."""
        asset, locations = self._follow(reference)
        if asset and locations:
            return self.reference_to(asset, min(locations, key=lambda location: location.id != reference.location))
        return reference._replace(asset=asset.id if asset else reference.asset, location=NOWHERE)

    def whereabouts(self, references: dict[int, Reference]) -> dict[int, Whereabouts]:
        """Under the same keys."""
        leads = {row: self._follow(reference) for row, reference in references.items()}
        locations = (location for lead in leads.values() for location in lead.locations)
        place_of = {place.location.id: place for place in self._mounts.places(locations)}
        found = {}
        for row, (asset, own_locations) in leads.items():
            reference = references[row]
            asset_id = asset.id if asset else reference.asset
            places = [place_of[location.id] for location in own_locations if location.id in place_of]
            state: FootageState
            if places:
                place = min(places, key=lambda own: (not own.is_present, own.location.id != reference.location))
                away: FootageState = "missing" if all(own.is_missing for own in places) else "offline"
                state = "present" if place.is_present else away
                found[row] = Whereabouts(asset_id, asset, place.path, state, place.mount.volume.name)
            else:
                state = "changed" if self.locations_at(reference.path) else "missing"
                found[row] = Whereabouts(asset_id, asset, as_path(reference.path), state)
        return found

    def locations_at(self, path: str) -> list[Location]:
        """By the spelling alone, on any volume that has ever been mounted there."""
        volumes = self._mounts.volumes.values()
        places = {(volume.id, path_within(root.path, path)) for volume in volumes for root in volume.roots}
        return list(filter(None, (self._catalogue.locations.at(volume, inside) for volume, inside in places if inside)))

    def stale_rows(self, rows: Integers, assets: Integers, locations: Integers) -> list[int]:
        """Those whose location no longer holds their asset."""
        is_current = np.zeros(len(rows), bool)
        for volume in self._mounts.volumes if len(rows) else ():
            ids, owners = self._catalogue.locations.ids_under(volume, "")
            if len(ids):
                order = np.argsort(ids)
                nearest = order[np.minimum(np.searchsorted(ids, locations, sorter=order), len(ids) - 1)]
                is_current |= (ids[nearest] == locations) & (owners[nearest] == assets)
        return rows[~is_current].tolist()

    def _follow(self, reference: Reference) -> _Lead:
        assets = self._catalogue.assets
        asset = assets.with_fingerprint(reference.fingerprint) if reference.fingerprint else assets.get(reference.asset)
        locations = self._catalogue.locations.of_asset(asset.id) if asset else []
        if locations:
            return _Lead(asset, locations)
        successor = None if reference.fingerprint else self._with_same_sample(reference)
        successor = successor or (asset and self._rewritten(asset, reference.path))
        return _Lead(successor, self._catalogue.locations.of_asset(successor.id)) if successor else _Lead(asset, [])

    def _with_same_sample(self, reference: Reference) -> Asset | None:
        """Footage without a fingerprint is known by its name, its size and a few of its bytes."""
        name = as_path(reference.path).name
        for location in self._catalogue.locations.with_size(reference.size, _MAX_SAME_SIZE):
            if location.asset and posixpath.basename(location.path) == name:
                asset = self._catalogue.assets.get(location.asset)
                if asset and asset.sample == reference.sample:
                    return asset
        return None

    def _rewritten(self, old: Asset, path: str) -> Asset | None:
        """The same footage in other bytes at the same path: editors write their metadata into source files."""
        for location in self.locations_at(path):
            new = self._catalogue.assets.get(location.asset) if location.asset else None
            if new and self._looks_the_same(old, new):
                return new
        return None

    def _looks_the_same(self, old: Asset, new: Asset) -> bool:
        if old.info.kind != new.info.kind or abs(old.info.duration - new.info.duration) > _SAME_LENGTH_SECONDS:
            return False
        thumbnails = self._catalogue.thumbnails
        times = np.linspace(0, old.info.duration, _THUMBNAILS_COMPARED).tolist()
        pairs = [(thumbnails.at(old.id, time), thumbnails.at(new.id, time)) for time in times]
        return all(one is not None and one == other for one, other in pairs)
