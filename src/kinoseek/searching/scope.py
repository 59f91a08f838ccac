"""Which files a search may return."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from kinoseek.core.types import Integers, Paths, as_paths
from kinoseek.library.assets import Filter
from kinoseek.library.catalogue import Catalogue
from kinoseek.library.locations import Location
from kinoseek.library.mounts import Mounts


@dataclass(frozen=True)
class Restriction:
    """What the user narrowed a search to."""

    places: tuple[tuple[Path, ...], ...] = ()  # a file must lie under some path of every group
    filter: Filter = field(default_factory=Filter)
    assets: frozenset[int] | None = None  # those that have the filter's tag and rating

    @classmethod
    def to(cls, *groups: Paths, only: Filter | None = None) -> "Restriction":
        """From what a user gave. A group without paths restricts nothing."""
        places = (tuple(path.absolute() for path in as_paths(group)) for group in groups)
        return cls(tuple(group for group in places if group), only or Filter())

    def __str__(self) -> str:
        return " and ".join(" or ".join(map(str, group)) for group in self.places) or "the library"


@dataclass(frozen=True)
class Selection:
    """The ids that a restriction lets through, each in rising order. None stands for all."""

    assets: Integers | None
    locations: Integers | None

    def has_asset(self, asset: int) -> bool:
        return _has(self.assets, asset)

    def allows(self, location: Location) -> bool:
        return _has(self.assets, location.asset) and _has(self.locations, location.id)


def select(catalogue: Catalogue, restriction: Restriction) -> Selection:
    locations = assets = None
    mounts = Mounts(catalogue)
    for group in restriction.places:
        parts = [catalogue.locations.ids_under(*place) for path in group for place in mounts.under(path)]
        own_locations = np.concatenate([np.empty(0, np.int64), *(ids for ids, _ in parts)])
        assets = np.concatenate([np.empty(0, np.int64), *(owners for _, owners in parts)])
        if locations is not None:
            in_both = np.isin(own_locations, locations)
            own_locations = own_locations[in_both]
            assets = assets[in_both]
        locations = np.sort(own_locations)
    if restriction.filter != Filter():
        matching = catalogue.assets.matching(restriction.filter)
        assets = matching if assets is None else assets[np.isin(assets, matching)]
    if restriction.assets is not None:
        logged = np.fromiter(restriction.assets, np.int64)
        assets = logged if assets is None else assets[np.isin(assets, logged)]
    return Selection(None if assets is None else np.sort(assets), locations)


def _has(rising: Integers | None, value: int | None) -> bool:
    if rising is None or value is None:
        return value is not None
    place = rising.searchsorted(value)
    return bool(place < len(rising) and rising[place] == value)
