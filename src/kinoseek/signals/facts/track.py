"""The stored facts of an asset."""

from kinoseek.library.assets import Asset
from kinoseek.library.catalogue import Catalogue
from kinoseek.media.facts import Facts

KIND = "facts"
METHOD = "facts/1"


def facts_of(catalogue: Catalogue, asset: Asset) -> Facts:
    """An asset that an older version indexed has only its size and length, until the next `index` reaches it."""
    track = catalogue.tracks.get(asset.id, KIND)
    if track:
        return Facts.from_json(track.data)
    info = asset.info
    return Facts(info.width or 0, info.height or 0, end=info.duration, kind=info.kind, damage=info.damage)
