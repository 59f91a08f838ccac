"""Make a salvaged catalogue consistent, and mark what the next `index` must make again."""

import collections
import dataclasses
import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from kinoseek.core.database import number_of
from kinoseek.core.errors import LibraryError, MediaError
from kinoseek.core.types import MediaInfo, PathLike
from kinoseek.indexing.recording import COARSE, derive
from kinoseek.indexing.upkeep.salvage import tables_of
from kinoseek.indexing.upkeep.tables import Remnant
from kinoseek.library.catalogue import Catalogue
from kinoseek.library.locations import Location
from kinoseek.library.mounts import PATIENCE_SECONDS, Mounts, lies_at
from kinoseek.library.tracks import EVERY_LOCATION
from kinoseek.library.volumes import Root
from kinoseek.models.encoder import frame_model
from kinoseek.models.naming import ModelRef, is_same_model, resolve
from kinoseek.signals.picture.quality import PACES
from kinoseek.signals.picture.records import KIND as PICTURE

INCOMPLETE = "a part of it was lost in a damaged library; `index` completes it"
_WITHOUT_THUMBNAILS = "salvaged"  # the method of a picture track that still serves, but must be made again
_REVISION = re.compile(r".*[0-9a-f]{16}")


class Mender:
    """Works on the new catalogue, in a transaction. `lost` is what is known of the rows that each table lacks."""

    def __init__(self, catalogue: Catalogue, folder: Path, lost: Mapping[str, list[Remnant]]) -> None:
        self._catalogue = catalogue
        self._folder = folder  # the library's own, as the new catalogue is still a draft
        self._tables = tables_of(catalogue)
        self._lost = collections.defaultdict(list, lost)
        self._incomplete: set[int] = set()
        self.lost_volumes = 0

    def mend(self, incomplete: Iterable[int] = ()) -> None:
        self._incomplete.update(incomplete)
        self._mend_volumes()
        self._mend_locations()
        self._mend_assets()
        self._remove_orphans()
        self._mend_pictures()
        self._incomplete.update(remnant.get("asset", -1) for remnant in self._lost["tracks"])
        for location in self._catalogue.locations.all():
            self._mark(location)
        for asset in self._catalogue.assets.ids().tolist():
            derive(self._catalogue, asset)

    def _mend_volumes(self) -> None:
        """A lost volume stays as one that is away, so `index` knows it again by its files."""
        wanted = self._tables["locations"].distinct("volume")
        wanted |= {remnant["volume"] for remnant in self._lost["locations"] if "volume" in remnant}
        for volume in wanted - self._tables["volumes"].distinct("id"):
            name = f"unknown-{volume}"
            self._tables["volumes"].add({"id": volume, "name": name, "roots": "[]"})
            self._catalogue.volumes.set_roots(volume, (Root(str(self._folder / name), None),))
            self.lost_volumes += 1

    def _mend_locations(self) -> None:
        for remnant in self._lost["locations"]:
            if remnant.get("asset") is None or "path" not in remnant:
                continue
            root = number_of(self._catalogue.volumes.get(remnant["volume"]).roots[0].path)
            self._tables["locations"].add({"version": "", "inode": "", "state": "partial", "root": root} | remnant)
            self._incomplete.add(remnant["asset"])

    def _mend_assets(self) -> None:
        """An asset's row is read again from its file, or else pieced together and left for `index` to identify."""
        assets = self._tables["assets"]
        remnants = {remnant["id"]: remnant for remnant in self._lost["assets"]}
        mounts = Mounts(self._catalogue, PATIENCE_SECONDS)
        for asset in self._tables["locations"].distinct("asset") - assets.distinct("id") - {None}:
            place = mounts.place_of(asset)
            assert place is not None
            location = place.location
            row = {"id": asset, "modified": int(f"{location.version}:0:0".split(":")[1]) // 10**9}
            remnant = remnants.get(asset, {})
            info = _info_of(place.source) if place.is_present and lies_at(location, place.mount.root) else None
            if info:
                row |= dataclasses.asdict(info)
                row |= {"fingerprint": location.fingerprint, "damage": _damage_at(location)}
            row |= remnant
            if info is None or (info.kind != "photo" and "duration" not in remnant):  # only decoding tells a length
                row["fingerprint"] = None
            assets.add(row)
            self._incomplete.add(asset)

    def _remove_orphans(self) -> None:
        self._remove_unowned("locations", "asset", "assets")
        self._remove_unowned("companions", "location", "locations")
        self._remove_unowned("folders", "volume", "volumes")
        self._remove_unowned("thumbnails", "asset", "assets")
        self._remove_unowned("tracks", "asset", "assets")
        self._remove_unowned("tracks", "location", "locations")
        self._remove_unowned("tracks", "method", "methods")

    def _remove_unowned(self, name: str, column: str, owners: str) -> None:
        table = self._tables[name]
        table.remove_where(column, table.distinct(column) - self._tables[owners].distinct("id") - {EVERY_LOCATION})

    def _mend_pictures(self) -> None:
        """Thumbnails are made with the vectors, so an asset that has lost some needs both again."""
        tracks = self._catalogue.tracks
        pictured = set(tracks.assets_with(PICTURE).tolist())
        self._incomplete |= set(self._catalogue.assets.ids("video", "photo").tolist()) - pictured
        lacking = {remnant.get("asset", -1) for remnant in self._lost["thumbnails"]}
        lacking |= pictured - self._tables["thumbnails"].distinct("asset")
        for asset in lacking:
            track = tracks.get(asset, PICTURE)
            if track:
                tracks.put(asset, PICTURE, _WITHOUT_THUMBNAILS, track.data)
        self._incomplete |= lacking

    def _mark(self, location: Location) -> None:
        if location.asset is None:
            return
        locations = self._catalogue.locations
        locations.set_companions(location.id, locations.companions(location.id), None)  # they are cheap to read again
        if location.asset not in self._incomplete:
            return
        locations.set_state(location.id, "partial", INCOMPLETE)
        asset = self._catalogue.assets.get(location.asset)
        if location.version and asset and asset.fingerprint:
            # With another time of change, `index` identifies the file again, and so gives it its true state.
            size_and_time = location.version.rpartition(":")[0]
            locations.restamp(location.id, f"{size_and_time}:0", location.inode, location.root)


def mend_model(catalogue: Catalogue, given: PathLike | None) -> None:
    """If the settings are lost, the methods of the picture tracks still name the model's revision and the quality."""
    if catalogue.settings.model:
        return
    methods = _picture_methods(catalogue)
    words = [word for method in methods for word in method.split()]
    model = frame_model(resolve(given)) if given else _downloaded_model(words)
    revisions = [word for word in words if _REVISION.fullmatch(word)]  # format 1 has none
    if model and revisions:
        revision = next((own for own in revisions if is_same_model(ModelRef(model.name, own), model)), None)
        model = ModelRef(model.name, revision) if revision else None
    if model:
        catalogue.settings.set(model=model.name, revision=model.revision)
    elif methods:
        cause = f"{given} did not make its vectors" if given else "no downloaded model made its vectors"
        raise LibraryError(
            f"The library has lost the name of its model, and {cause}. Nothing is changed. "
            "Run the same command with `--model` and the model that it was built with."
        )
    qualities = [word for word in words if word in PACES]
    if qualities:
        catalogue.settings.set(quality=qualities[-1])


def _picture_methods(catalogue: Catalogue) -> list[str]:
    """The commonest last."""
    tracks = (catalogue.tracks.get(asset, PICTURE) for asset in catalogue.tracks.assets_with(PICTURE).tolist())
    counts = collections.Counter(track.method for track in tracks if track)
    return sorted(counts, key=counts.__getitem__)


def _downloaded_model(revisions: list[str]) -> ModelRef | None:
    from huggingface_hub.constants import HF_HUB_CACHE

    for snapshot in sorted(Path(HF_HUB_CACHE).glob("models--*/snapshots/*")):
        if snapshot.name in revisions:
            return ModelRef(snapshot.parents[1].name.removeprefix("models--").replace("--", "/", 1), snapshot.name)
    return None


def _damage_at(location: Location) -> str | None:
    return None if location.reason in (COARSE, INCOMPLETE) else location.reason


def _info_of(path: Path) -> MediaInfo | None:
    from kinoseek.media.opening import open_media

    try:
        with open_media(path) as media:
            return media.info
    except (MediaError, OSError):
        return None
