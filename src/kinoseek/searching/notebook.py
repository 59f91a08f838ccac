"""Hits as a notebook shows them."""

import contextlib
from collections.abc import Sequence
from pathlib import Path

from kinoseek import reports
from kinoseek.core.database import Database
from kinoseek.core.errors import MediaError
from kinoseek.core.folders import library_folder
from kinoseek.library.assets import asset_id_of
from kinoseek.library.catalogue import FILE_NAME, FORMAT_VERSION, Catalogue
from kinoseek.media.opening import open_media
from kinoseek.searching.hits import Hit
from kinoseek.signals.picture.thumbnails import Thumbnailer

_MAX_SHOWN = 100


def as_html(hits: Sequence[Hit], library: Path | None) -> str:
    shown = hits[:_MAX_SHOWN]
    stored = _stored_thumbnails(shown, library_folder(library) / FILE_NAME)
    cards = [(hit, stored.get(hit) or _thumbnail_from_file(hit)) for hit in shown]
    return reports.text("hits.html", cards=cards, more=len(hits) - len(cards))


def _stored_thumbnails(hits: Sequence[Hit], path: Path) -> dict[Hit, bytes | None]:
    if not path.exists():
        return {}
    with contextlib.closing(Catalogue(Database(path))) as catalogue:
        if catalogue.database.version != FORMAT_VERSION:
            return {}
        return {hit: catalogue.thumbnails.at(asset_id_of(hit.asset), hit.time) for hit in hits if hit.asset}


def _thumbnail_from_file(hit: Hit) -> bytes | None:
    try:
        with open_media(hit.path) as media:
            return Thumbnailer().of_picture(next(media.at([hit.time])))
    except (MediaError, OSError):
        return None
