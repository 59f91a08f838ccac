"""The thumbnails of a library's files."""

import contextlib
from collections.abc import Sequence
from pathlib import Path

from kinoseek.core.errors import MediaError
from kinoseek.core.folders import library_folder
from kinoseek.library.hits import Hit
from kinoseek.pipeline.store import FILE_NAME, Store, number_of

_MOST_SHOWN = 100


def stored_still(store: Store, file: int, time: float) -> bytes | None:
    own = "SELECT image FROM stills WHERE content = (SELECT content FROM files WHERE id = ?)"
    for nearest in ("start <= ? ORDER BY start DESC", "start > ? ORDER BY start"):
        if rows := store.execute(f"{own} AND {nearest} LIMIT 1", (file, time)):
            return rows[0][0]
    return None


def still(store: Store | None, path: Path, time: float) -> bytes | None:
    """A WebP picture of a moment: the one stored, else one from the file, if that can be read."""
    if store and (image := stored_still(store, number_of(str(path)), time)):
        return image
    from kinoseek.media.opening import open_media
    from kinoseek.signals.picture.thumbnails import Thumbnails

    try:
        with open_media(path) as media:
            return Thumbnails().of_picture(next(media.at([time])))
    except (MediaError, OSError):
        return None


def as_html(hits: Sequence[Hit], library: Path | None) -> str:
    from kinoseek import reports

    with contextlib.ExitStack() as stack:
        folder = library_folder(library)
        store = stack.enter_context(contextlib.closing(Store(folder))) if (folder / FILE_NAME).exists() else None
        cards = [(hit, still(store, hit.path, hit.time)) for hit in hits[:_MOST_SHOWN]]
    return reports.text("hits.html", cards=cards, more=len(hits) - len(cards))
