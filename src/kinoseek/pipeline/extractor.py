"""The contract of a signal's extractor, and the stage in which several of them share one decode."""

import contextlib
import pickle
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, Self

from kinoseek.core.types import Clip
from kinoseek.pipeline.feeding import Feeder
from kinoseek.pipeline.stage import Tick

if TYPE_CHECKING:
    from kinoseek.media.opening import Media
    from kinoseek.media.pictures import Picture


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
        waits = extract(self.extractors_for(media, clip), media, clip, tick)
        return lambda: pickle.dumps([wait() for wait in waits])


def extract(extractors: Sequence[Extractor], media: "Media", clip: Clip, tick: Tick) -> list[Callable[[], Track]]:
    """Read open media once for all the extractors. They all get the looks that the most demanding one asks for."""
    extractions = [extractor.start(media, clip, tick) for extractor in extractors]
    gaps = [extractor.look_gap for extractor in extractors if extractor.look_gap]
    if gaps:
        for picture in media.looks(min(gaps), clip.start, clip.end):
            tick(picture.time)
            for extraction in extractions:
                extraction.see(picture)
    return [extraction.finish() for extraction in extractions]


def tracks_in(data: bytes) -> list[Track]:
    """What an `ExtractStage` of this run gave. Never for stored bytes, as it unpickles."""
    return pickle.loads(data)
