"""What a library remembers of a hit's footage: where it is now, its facts and its thumbnails."""

import functools
import logging
import os
from pathlib import Path
from typing import TYPE_CHECKING

from kinoseek.core import patience
from kinoseek.core.errors import LibraryError, MediaError, UsageError
from kinoseek.core.remote import is_at_hand
from kinoseek.core.types import PathLike
from kinoseek.exporting.hits import CheckedHit
from kinoseek.library.assets import Asset, asset_id_of
from kinoseek.library.mounts import PATIENCE_SECONDS, Mounts, Place
from kinoseek.media.facts import Facts
from kinoseek.signals.facts.track import facts_of

if TYPE_CHECKING:
    from kinoseek.api.library import Library

log = logging.getLogger(__name__)


def is_present(path: Path) -> bool:
    """Whether a file is there. Raises `TimeoutError` if its drive hangs."""
    return patience.within(PATIENCE_SECONDS, path.parent, lambda: is_at_hand(path))


class StoredFootage:
    """A library that is opened only when a hit needs it. Without one, nothing is known."""

    def __init__(self, library: "Library | PathLike | None") -> None:
        self._given = library
        self._opened_here: Library | None = None
        self._present_paths: dict[tuple[str, Path], Path] = {}

    def close(self) -> None:
        if self._opened_here is not None:
            self._opened_here.close()

    def present_path(self, hit: CheckedHit) -> Path:
        """Where the hit's footage is now: at its own path if it still is there, or if it is nowhere at hand."""
        key = (hit.asset, hit.path)
        if key not in self._present_paths:
            self._present_paths[key] = self._find(hit)
        return self._present_paths[key]

    def facts(self, hit: CheckedHit) -> Facts | None:
        asset = self._asset(hit)
        return facts_of(self._library.catalogue, asset) if asset and self._library else None

    def thumbnail(self, hit: CheckedHit) -> bytes | None:
        asset = self._asset(hit)
        return self._library.catalogue.thumbnails.at(asset.id, hit.time) if asset and self._library else None

    def _find(self, hit: CheckedHit) -> Path:
        if not hit.asset and _is_there(hit.path):
            return hit.path
        asset = self._asset(hit)
        if asset is None:
            return hit.path
        present = [place for place in self._places(asset) if place.is_present]
        if present:
            return min(present, key=lambda place: hit.path not in (place.path, place.source)).source
        at_its_path = self._assets_at(hit.path)
        if at_its_path and asset.id not in at_its_path and _is_there(hit.path):  # a card that was used again
            raise MediaError("its footage is offline, and other footage has taken its name")
        return hit.path

    def _asset(self, hit: CheckedHit) -> Asset | None:
        """By the hit's id, or by its path if it has none."""
        if self._library is None:
            return None
        try:
            ids = [asset_id_of(hit.asset)] if hit.asset else self._assets_at(hit.path)
        except UsageError:
            return None
        return self._library.catalogue.assets.get(ids[0]) if len(set(ids)) == 1 else None

    def _assets_at(self, path: Path) -> list[int]:
        assert self._library is not None
        locations = self._library.catalogue.locations
        found = [locations.at(volume, inside) for volume, inside in self._mounts.under(path)]
        return [location.asset for location in found if location and location.asset is not None]

    def _places(self, asset: Asset) -> list[Place]:
        assert self._library is not None
        return self._mounts.places(self._library.catalogue.locations.of_asset(asset.id))

    @functools.cached_property
    def _mounts(self) -> Mounts:
        assert self._library is not None
        return Mounts(self._library.catalogue, PATIENCE_SECONDS)

    @functools.cached_property
    def _library(self) -> "Library | None":
        """A library that cannot be read costs only what it would have added."""
        from kinoseek.api.library import Library

        library = self._given
        if library is None or isinstance(library, str | os.PathLike):
            library = self._opened_here = Library(library)
        try:
            return library if library.exists and library.catalogue else None
        except LibraryError as error:
            log.warning("Exporting without the library. %s", error)
            return None


def _is_there(path: Path) -> bool:
    try:
        return is_present(path)
    except OSError:
        return False
