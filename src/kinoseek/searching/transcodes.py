"""Recognise a file and its transcode, so that they take one place among the hits."""

import posixpath
from dataclasses import dataclass

from kinoseek.library.assets import Asset
from kinoseek.library.catalogue import Catalogue
from kinoseek.library.locations import Location
from kinoseek.signals.facts.track import facts_of
from kinoseek.signals.picture.likeness import show_the_same

_SAME_LENGTH_SECONDS = 0.2  # encoders pad sound, and round to their own frames
_SAME_LENGTH_SHARE = 0.0011  # 29.97 conformed to 30
_OTHER_BITRATE = 1.5


@dataclass(frozen=True)
class Footage:
    """An asset with the locations that a search may list."""

    asset: Asset
    locations: list[Location]


def length_tolerance(duration: float) -> float:
    return _SAME_LENGTH_SECONDS + _SAME_LENGTH_SHARE * duration


def are_transcodes(catalogue: Catalogue, one: Footage, other: Footage, dim: int) -> bool:
    """Whether two assets of the same length hold the same footage."""
    ours = one.asset.info
    theirs = other.asset.info
    if ours.kind != theirs.kind or not _may_be_made_from_each_other(catalogue, one, other):
        return False
    if ours.kind == "sound":
        return _have_related_names(one, other)
    return show_the_same(catalogue, one.asset.id, other.asset.id, dim)


def _may_be_made_from_each_other(catalogue: Catalogue, one: Footage, other: Footage) -> bool:
    """A fixed camera writes file after file of one length that look alike. It writes them all in one format."""
    if _ending(one) != _ending(other) or _size(one.asset) != _size(other.asset) or _have_related_names(one, other):
        return True
    if one.asset.info.kind != "video":
        return False
    ours = facts_of(catalogue, one.asset)
    theirs = facts_of(catalogue, other.asset)
    if (ours.codec, ours.rate) != (theirs.codec, theirs.rate):
        return True
    smaller, larger = sorted(int(footage.locations[0].version.partition(":")[0] or 0) for footage in (one, other))
    return larger > _OTHER_BITRATE * smaller and not _are_numbered_alike(one, other)


def _size(asset: Asset) -> tuple[int | None, int | None]:
    return asset.info.width, asset.info.height


def _ending(footage: Footage) -> str:
    return posixpath.splitext(footage.locations[0].path)[1].lower()


def _stem(footage: Footage) -> str:
    return posixpath.splitext(posixpath.basename(footage.locations[0].path))[0].casefold()


def _have_related_names(one: Footage, other: Footage) -> bool:
    """As `talk` and `talk small` are, but not `take1` and `take12`, nor one name in two cards' folders."""
    shorter, longer = sorted((_stem(one), _stem(other)), key=len)
    if shorter == longer:
        return _ending(one) != _ending(other)
    return longer.startswith(shorter) and not _are_numbered_alike(one, other)


def _are_numbered_alike(one: Footage, other: Footage) -> bool:
    def letters(footage: Footage) -> str:
        return "".join(filter(str.isalpha, _stem(footage)))

    return letters(one) == letters(other)
