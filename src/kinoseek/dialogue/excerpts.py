"""What a model is shown of a source: its words, which the library holds, and its frames, which the file does."""

import io
import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from kinoseek.api.library import Library
from kinoseek.core import patience
from kinoseek.core.errors import MediaError
from kinoseek.core.remote import as_path
from kinoseek.core.types import Pixels
from kinoseek.library.assets import asset_id_of
from kinoseek.library.mounts import Mounts
from kinoseek.library.words import FoundLine
from kinoseek.models.conversation import PICTURE_SIDE
from kinoseek.searching.hits import Hit
from kinoseek.signals import text
from kinoseek.signals.speech import tracks

log = logging.getLogger(__name__)

_SPEECH_MARGIN_SECONDS = 8.0  # the answer is often in the sentence before or after the one that matched


@dataclass(frozen=True, slots=True)
class Excerpt:
    """A source, with all that is needed to show it to a model in a process that has no library."""

    hit: Hit
    words: dict[str, str]  # by a heading that says where they are from
    file: Path | None  # what is opened; None if it is offline
    proxy: Path | None
    thumbnail: bytes | None

    def frames(self, count: int) -> list[Pixels]:
        """Up to `count` of them, in order. The library's thumbnail stands in for a file that cannot be read."""
        if self.hit.kind == "sound":
            return []
        if self.file:
            try:
                return patience.within(patience.STALL_SECONDS, self.file, lambda: self._decoded(count))
            except (MediaError, OSError) as error:
                log.warning("%s cannot be read, so only its thumbnail is shown: %s", self.hit.path, error)
        return [np.asarray(Image.open(io.BytesIO(self.thumbnail)).convert("RGB"))] if self.thumbnail else []

    def _decoded(self, count: int) -> list[Pixels]:
        from kinoseek.media.opening import open_media
        from kinoseek.media.video import Video

        assert self.file
        with open_media(self.file, self.proxy) as media:
            if isinstance(media, Video):
                media.trust_length(self.hit.duration)  # spares a broadcast stream being read from the top
            by_time = {picture.time: picture.rgb(PICTURE_SIDE) for picture in media.at(_times(self.hit, count))}
        return list(by_time.values())


def excerpts_of(library: Library, hits: Sequence[Hit], max_characters: int) -> list[Excerpt]:
    """`max_characters` is for the words of each kind, in all the hits together."""
    catalogue = library.catalogue
    mounts = Mounts(catalogue)
    excerpts = []
    share = max_characters // max(1, len(hits))
    for hit, logged in zip(hits, library.log.about(hits), strict=True):
        asset = asset_id_of(hit.asset)
        notes = [*logged.tags, *logged.notes, *(note for _, _, note in logged.markers)]
        notes += [own.text for own in hit.evidence if own.kind == "note" and own.text]  # as on a project's select
        words = {
            "Said": _nearest(catalogue.words.of(tracks.NAME).lines_of(asset), hit, _SPEECH_MARGIN_SECONDS, share),
            "Written on screen": _nearest(catalogue.words.of(text.KIND).lines_of(asset), hit, 0.0, share),
            "Notes": "; ".join(dict.fromkeys(notes))[:share],
        }
        place = mounts.place_of(asset)
        companions = catalogue.locations.companions(place.location.id) if place else []
        proxies = [as_path(place.mount.absolute(own.path)) for own in companions if place and own.role == "proxy"]
        excerpt = Excerpt(
            hit=hit,
            words={heading: own for heading, own in words.items() if own},
            file=place.source if place and place.is_present else None,
            proxy=next(iter(proxies), None),
            thumbnail=catalogue.thumbnails.at(asset, hit.time),
        )
        excerpts.append(excerpt)
    return excerpts


def _nearest(lines: Sequence[FoundLine], hit: Hit, margin: float, max_characters: int) -> str:
    """The lines of a hit's span, in order. If they are too many, those that are nearest to its best instant."""
    touching = [line for line in lines if line.start <= hit.end + margin and hit.start - margin <= line.end]
    distinct = {(line.start, line.text): line for line in touching}  # each copy of a file may have its own subtitles
    kept = []
    for line in sorted(distinct.values(), key=lambda line: max(line.start - hit.time, hit.time - line.end)):
        if max_characters > 0:
            kept.append((line.start, line.text[:max_characters]))
        max_characters -= len(line.text) + 1
    return " ".join(" ".join(words for _, words in sorted(kept, key=lambda pair: pair[0])).split())


def _times(hit: Hit, count: int) -> list[float]:
    """The middles of equal parts of a hit. The frame that a search found takes the place of the nearest."""
    times = hit.start + (np.arange(count) + 0.5) * (hit.end - hit.start) / count
    if hit.evidence:
        times[np.abs(times - hit.time).argmin()] = hit.time
    return np.unique(times).tolist()
