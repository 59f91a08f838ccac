"""The stored tone of an asset.

The extractor writes one track with all that it measured. From that, each fact that holds anywhere in the asset gets a
track of its own, so that the library's index alone lists the assets that have it.
"""

import json
from collections.abc import Mapping
from typing import Literal

from kinoseek.core.types import Span
from kinoseek.library.catalogue import Catalogue

KIND = "tone"
METHOD = "tone/1"

Fact = Literal["monochrome", "dark", "portrait"]
FACTS: tuple[Fact, ...] = ("monochrome", "dark", "portrait")


def kind_of(fact: Fact) -> str:
    return f"{KIND}.{fact}"


def pack_measured(spans: Mapping[Fact, list[Span]]) -> bytes:
    return json.dumps(spans).encode() if any(spans.values()) else b""


def read_measured(data: bytes) -> dict[Fact, list[Span]]:
    return json.loads(data) if data else {}


def derive_facts(catalogue: Catalogue, asset_id: int) -> None:
    """The shape needs no decoding, so it is known even of files that are offline."""
    measured = catalogue.tracks.get(asset_id, KIND)
    spans = read_measured(measured.data) if measured else {}
    asset = catalogue.assets.get(asset_id)
    if asset and (asset.info.height or 0) > (asset.info.width or 0):
        spans["portrait"] = [(0.0, asset.info.duration)]
    for fact in FACTS:
        if spans.get(fact):
            catalogue.tracks.put(asset_id, kind_of(fact), METHOD, json.dumps(spans[fact]).encode())
        else:
            catalogue.tracks.remove(asset_id, kind_of(fact))


def spans_of(catalogue: Catalogue, asset_id: int, fact: Fact) -> list[Span]:
    """Where a fact holds, in order."""
    track = catalogue.tracks.get(asset_id, kind_of(fact))
    return [(start, end) for start, end in json.loads(track.data)] if track else []
