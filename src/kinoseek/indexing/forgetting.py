"""Take files out of a library, leaving no trace of them, and give their space back."""

from collections.abc import Iterable

from kinoseek.indexing.recording import derive, remove_unlocated
from kinoseek.library.catalogue import Catalogue
from kinoseek.library.locations import Location
from kinoseek.library.mounts import PATIENCE_SECONDS, Mounts, Place
from kinoseek.signals import all_signals


def forget_locations(catalogue: Catalogue, locations: Iterable[Location]) -> None:
    """The caller holds the writer's lock."""
    with catalogue.transaction():
        assets = set()
        for location in locations:
            catalogue.remove_location(location)
            assets.add(location.asset)
        remove_unlocated(catalogue)
        for asset in filter(None, assets):
            if catalogue.locations.of_asset(asset):
                derive(catalogue, asset)
        catalogue.words.erase_removed()
    catalogue.database.give_space_back()
    for signal in all_signals():
        signal.after_forgetting(catalogue)


def really_gone(catalogue: Catalogue) -> list[Place]:
    """The files that are absent from a drive which is there."""
    places = Mounts(catalogue, PATIENCE_SECONDS).places(catalogue.locations.all())
    return [place for place in places if place.is_missing]
