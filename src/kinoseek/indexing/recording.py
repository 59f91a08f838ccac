"""Write what a run learns of each file into the catalogue."""

import logging
import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from kinoseek.core.database import number_of
from kinoseek.core.errors import MediaError
from kinoseek.core.folders import as_spelled_on_disk
from kinoseek.core.patience import within
from kinoseek.core.remote import as_path
from kinoseek.indexing.changes import namesakes, signature_of
from kinoseek.indexing.placing import Placer
from kinoseek.indexing.sampling import sample_of
from kinoseek.library.catalogue import Catalogue
from kinoseek.library.locations import Location, StoredCompanion, StoredState
from kinoseek.library.mounts import PATIENCE_SECONDS, Mounts, is_remote
from kinoseek.media.discover import Found
from kinoseek.media.identity import Stamp
from kinoseek.pipeline.lookalikes import Lookalikes
from kinoseek.pipeline.stage import Result
from kinoseek.signals import all_signals

if TYPE_CHECKING:
    from kinoseek.pipeline.extractor import Track

log = logging.getLogger(__name__)

COARSE = "only a first, coarse look so far; `index` completes it"


class KnownContent:
    """The catalogue as the runner's `Results`. It only answers; the `Recorder` does the writing."""

    def __init__(self, catalogue: Catalogue, *, reuses: bool) -> None:
        """`reuses`: whether content that the library has needs no more work."""
        self._catalogue = catalogue
        self._reuses = reuses

    def transaction(self) -> AbstractContextManager[None]:
        return self._catalogue.transaction()

    def known_fingerprint(self, path: Path, stamp: Stamp) -> str | None:
        """Spares reading a file again, also after its folder has moved."""
        alike = namesakes(self._catalogue, path.name, stamp.version)
        is_unambiguous = len({location.fingerprint for location in alike}) == 1
        return next((own.fingerprint for own in alike if is_unambiguous and own.inode == stamp.inode), None)

    def result(self, fingerprint: str, key: str) -> Result | None:
        asset = self._catalogue.assets.with_fingerprint(fingerprint) if self._reuses else None
        return Result(asset.info, b"") if asset else None

    def lookalikes(self, files: Sequence[Found]) -> Lookalikes:
        """The assets that these files might be copies of."""
        assets = self._catalogue.assets
        locations = self._catalogue.locations
        found = Lookalikes(sequences={as_path(file.source) for file in files if file.source})
        with self._catalogue.transaction(write=False):
            for size in {file.size for file in files} if locations.has_any_asset else ():
                alike = {own.asset for own in locations.with_size(size, -1) if own.asset}
                samples = {asset.sample for asset in map(assets.get, alike) if asset and asset.fingerprint}
                if samples:
                    found.samples_by_size[size] = samples
            # An asset that lies nowhere has no size on record.
            unlocated = np.setdiff1d(assets.ids(), locations.asset_ids()).tolist()
            found.samples_of_any_size = {asset.sample for asset in map(assets.get, unlocated) if asset and asset.sample}
        return found

    def put_fingerprint(self, path: Path, stamp: Stamp, fingerprint: str) -> None:
        pass

    def put_result(self, fingerprint: str, key: str, result: Result) -> None:
        pass


class Recorder:
    """Its methods are called in a transaction, but for `read_sidecars`."""

    def __init__(self, catalogue: Catalogue, placer: Placer, files: Mapping[str, Found]) -> None:
        self._catalogue = catalogue
        self._placer = placer
        self._files = files

    def identified(self, name: str, stamp: Stamp, fingerprint: str | None, result: Result) -> int:
        """Tie a file to the asset with its content, which is made if need be. No fingerprint means a coarse look."""
        info = result.info
        assets = self._catalogue.assets
        earlier = self._placer.location_at(name)
        modified = int(stamp.version.split(":")[1]) // 10**9
        asset = assets.with_fingerprint(fingerprint) if fingerprint else None
        if asset is None and earlier and earlier.asset and earlier.version == stamp.version:
            coarse = assets.get(earlier.asset)
            asset = coarse if coarse and coarse.fingerprint is None else None  # it keeps the id that it has had
        if asset is None:
            asset_id = assets.add(fingerprint or f"{name} {stamp.version}", fingerprint, info, modified)
        else:
            asset_id = asset.id
            assets.set_info(asset_id, info)
        sample = result.identity.sample if result.identity else (asset and asset.sample) or sample_of(name)
        assets.set_identity(asset_id, fingerprint, sample, modified)
        reason = info.damage if fingerprint else COARSE
        self._put(name, stamp, asset_id, fingerprint, "partial" if reason else "indexed", reason)
        return asset_id

    def refused(self, name: str, stamp: Stamp | None, fingerprint: str | None, state: StoredState, reason: str) -> None:
        self._put(name, stamp, None, fingerprint, state, reason)

    def restamp(self, name: str) -> None:
        location = self._placer.location_at(name)
        assert location is not None
        found = self._files[name]
        root = number_of(self._placer.place(name)[0].root)
        self._catalogue.locations.restamp(location.id, found.version, found.inode, root)

    def store(self, asset: int, tracks: "Iterable[Track]") -> None:
        """`derive` or `settle` must follow in the same transaction."""
        for track in tracks:
            self._catalogue.tracks.put(asset, track.kind, track.method, track.data)
            if track.thumbnails:
                self._catalogue.thumbnails.put(asset, track.thumbnails)

    def read_sidecars(self, name: str) -> "tuple[list[Track], str | None]":
        """The tracks beside a file, and why any could not be read."""
        companions = self._files[name].companions

        def read() -> "list[Track]":
            return list(filter(None, (signal.sidecar_track(companions) for signal in all_signals())))

        try:
            return (within(4 * PATIENCE_SECONDS, name, read) if companions else read()), None
        except (MediaError, OSError) as error:
            return [], f"bad subtitles: {error}"

    def settle(self, name: str, sidecars: "Iterable[Track]", *, is_final: bool = True) -> None:
        """Record a file's companions and their tracks. Unless `is_final`, the next run does it again."""
        location = self._placer.location_at(name)
        if location is None:
            return
        found = self._files[name]
        mount, _ = self._placer.place(name)
        companions = []
        for path, role, version in found.companions:
            companions.append(StoredCompanion(location.id, mount.relative(path), role, version))
            on_its_own = self._placer.location_at(path)
            if on_its_own and on_its_own.id != location.id:  # it came before its original did
                self._catalogue.remove_location(on_its_own)
        self._catalogue.locations.set_companions(location.id, companions, signature_of(found) if is_final else None)
        if location.asset is None:
            return
        for track in sidecars:
            if track.data:
                self._catalogue.tracks.put(location.asset, track.kind, track.method, track.data, location.id)
            else:
                self._catalogue.tracks.remove(location.asset, track.kind, location.id)
        derive(self._catalogue, location.asset)

    def _put(
        self,
        name: str,
        stamp: Stamp | None,
        asset: int | None,
        fingerprint: str | None,
        state: StoredState,
        reason: str | None,
    ) -> None:
        earlier = self._placer.location_at(name)
        if earlier:
            self._catalogue.remove_location(earlier)
        mount, path = self._placer.place(name)
        source = self._files[name].source
        location = Location(
            id=0,
            volume=mount.volume.id,
            path=path,
            asset=asset,
            state=state,
            reason=reason,
            version=stamp.version if stamp else "",
            inode=stamp.inode if stamp else "",
            root=number_of(mount.root),
            fingerprint=fingerprint,
            source=source and mount.relative(source),
        )
        if stamp:
            self._remove_former_places(location)
        self._catalogue.locations.add(location)

    def _remove_former_places(self, location: Location) -> None:
        """The same inode, gone from its old path, is a move. A mere copy may be the twin of an unplugged file."""
        same_file = [
            other
            for other in self._catalogue.locations.with_inode(location.inode)
            if other.version == location.version or (other.fingerprint and other.fingerprint == location.fingerprint)
        ]
        for place in Mounts(self._catalogue, PATIENCE_SECONDS).places(same_file) if same_file else ():
            is_respelled = not is_remote(os.fspath(place.path)) and as_spelled_on_disk(place.path) != place.path
            if not place.is_present or is_respelled:
                self._catalogue.remove_location(place.location)


def derive(catalogue: Catalogue, asset: int) -> None:
    """Let every signal catch up with an asset's tracks and locations."""
    locations = catalogue.locations.of_asset(asset)
    for signal in all_signals():
        signal.derive(catalogue, asset, locations)


def remove_unlocated(catalogue: Catalogue) -> int:
    """Delete the assets that lie nowhere, and that nobody's work refers to."""
    return catalogue.remove_unlocated(asset for signal in all_signals() for asset in signal.kept_assets(catalogue))
