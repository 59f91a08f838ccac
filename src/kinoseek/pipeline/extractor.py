"""The contract of a signal's extractor, and the stage in which several of them share one decode."""

import contextlib
import math
import pickle
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, Self, cast

from kinoseek.core.types import Clip
from kinoseek.pipeline.feeding import Feeder
from kinoseek.pipeline.stage import Part, Tick, follows_seam

if TYPE_CHECKING:
    from kinoseek.media.opening import Media
    from kinoseek.media.pictures import Picture
    from kinoseek.media.video import Video


@dataclass(frozen=True, slots=True)
class Track:
    """What one extractor made of one asset. Only its own signal knows the form of `data`."""

    kind: str
    method: str
    data: bytes
    thumbnails: Sequence[tuple[float, bytes]] = ()  # each with the time from which it stands for the picture


class Extraction(ABC):
    """One extractor's work on one open file."""

    def see(self, picture: "Picture") -> None:  # noqa: B027  # not every extractor wants looks
        """Take the next look of the shared decode. A picture may be kept, but it holds a whole decoded frame."""

    @abstractmethod
    def finish(self) -> Callable[[], Track]:
        """Called after the last look, while the media can still be asked for more pictures or for sound.

        Returns a function that waits for the track, so that the file can be closed while a model is still at work.
        """


class Extractor(Feeder, ABC):
    """Makes one kind of track. It is handed open media, and never opens a file."""

    kind: ClassVar[str]
    margin: ClassVar[float] = 0.0  # it is shown the looks of so many seconds past the end of a `Part` too

    @property
    @abstractmethod
    def method(self) -> str:
        """Names the extractor's version, settings and model. Equal methods give equal tracks."""

    @property
    def look_gap(self) -> float | None:
        """The most seconds that may pass between two looks; None if it needs none."""
        return None

    @abstractmethod
    def start(self, media: "Media", clip: Clip, tick: Tick) -> Extraction: ...

    @property
    def joins(self) -> bool:
        """Whether it can be started on each `Part` of a long video, and has a `join`."""
        return False

    def join(self, parts: Sequence[Part], data: Sequence[bytes]) -> bytes:
        """The data of a whole video's track, from that of each part's."""
        raise NotImplementedError


class ExtractStage:
    """The stage that runs extractors together."""

    def __init__(self, extractors: Sequence[Extractor]) -> None:
        self.extractors = extractors

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        with contextlib.ExitStack() as closing:
            for extractor in self.extractors:
                closing.push(extractor)

    @property
    def key(self) -> str:
        return " + ".join(extractor.method for extractor in self.extractors)

    @property
    def in_flight(self) -> int:
        return max(extractor.in_flight for extractor in self.extractors)

    def extractors_for(self, media: "Media", clip: Clip) -> Sequence[Extractor]:
        return self.extractors

    def __call__(self, media: "Media", clip: Clip, tick: Tick) -> Callable[[], bytes]:
        extractors = self.extractors_for(media, clip)
        if not isinstance(clip, Part):
            waits = extract(extractors, media, clip, tick)
        else:
            waits = extract([extractor for extractor in extractors if extractor.joins], media, clip, tick)
            if clip.end == math.inf:  # the others take no looks, and have the whole video once
                whole = Clip(clip.path, proxy=clip.proxy)
                waits += extract([extractor for extractor in extractors if not extractor.joins], media, whole, tick)
        return lambda: pickle.dumps([wait() for wait in waits])

    def margin_for(self, media: "Media", clip: Clip) -> float | None:
        looking = [extractor for extractor in self.extractors_for(media, clip) if extractor.look_gap]
        if looking and all(extractor.joins for extractor in looking):
            return max(extractor.margin for extractor in looking)
        return None

    def join(self, parts: Sequence[Part], data: Sequence[bytes]) -> bytes:
        tracks = [track for part_data in data for track in tracks_in(part_data)]
        whole = []
        for extractor in self.extractors:
            own = [track for track in tracks if track.kind == extractor.kind]
            if own and extractor.joins:
                thumbnails = [thumbnail for track in own for thumbnail in track.thumbnails]
                joined = extractor.join(parts, [track.data for track in own])
                own = [Track(own[0].kind, own[0].method, joined, thumbnails)]
            whole += own
        return pickle.dumps(whole)


def extract(extractors: Sequence[Extractor], media: "Media", clip: Clip, tick: Tick) -> list[Callable[[], Track]]:
    """Read open media once for all the extractors. They all get the looks that the most demanding one asks for."""
    extractions = [extractor.start(media, clip, tick) for extractor in extractors]
    ends = [clip.end + (extractor.margin if isinstance(clip, Part) else 0) for extractor in extractors]
    gaps = [extractor.look_gap for extractor in extractors if extractor.look_gap]
    if gaps:
        wanted = min(gaps), clip.start, max(ends)
        looks = cast("Video", media).looks(*wanted, from_first=True) if follows_seam(clip) else media.looks(*wanted)
        for picture in looks:
            tick(picture.time)
            for extraction, end in zip(extractions, ends, strict=True):
                if picture.time < end or not isinstance(clip, Part):
                    extraction.see(picture)
    return [extraction.finish() for extraction in extractions]


def tracks_in(data: bytes) -> list[Track]:
    """What an `ExtractStage` of this run gave. Never for stored bytes, as it unpickles."""
    return pickle.loads(data)
