"""The contract between the runner and the work done on one file."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Protocol, runtime_checkable

from kinoseek.core.errors import is_drive_fault
from kinoseek.core.types import Clip, MediaInfo
from kinoseek.media.identity import Identity, Stamp

if TYPE_CHECKING:  # a search reads results, and need not load the decoder
    from kinoseek.media.opening import Media

Tick = Callable[[float], None]  # reports the time reached; raises if the run is stopping
Report = Callable[[float], None]  # the same, for the share of the clip that is done


@dataclass(frozen=True, slots=True)
class Result:
    """What a stage made of one clip."""

    info: MediaInfo
    data: bytes
    identity: Identity | None = field(default=None, compare=False)  # if it was asked for, from the same reading
    stamp: Stamp | None = field(default=None, compare=False)  # that the file had once it was read


@dataclass(frozen=True, slots=True)
class Part(Clip):
    """One of the spans, each from a keyframe on, that a whole video is read in. The last has no end."""


def follows_seam(clip: Clip) -> bool:
    """Whether another part ends where the clip begins."""
    return isinstance(clip, Part) and clip.start > 0


@dataclass(frozen=True, slots=True)
class Outcome:
    """What became of one clip: a result, or the error that prevented it."""

    clip: Clip
    fingerprint: str | None = None
    result: Result | None = None
    error: Exception | None = None
    cached: bool = False

    @property
    def offline(self) -> bool:
        """Whether the drive or the whole folder is at fault. Nothing is then known against the file."""
        return is_drive_fault(self.error)

    @property
    def reason(self) -> str:
        return (isinstance(self.error, OSError) and self.error.strerror) or str(self.error)


class Results(Protocol):
    """Where a run finds what is known already, and leaves what it learns: a cache, or a library."""

    def transaction(self) -> AbstractContextManager[None]: ...

    def known_fingerprint(self, path: Path, stamp: Stamp) -> str | None: ...

    def put_fingerprint(self, path: Path, stamp: Stamp, fingerprint: str) -> None: ...

    def result(self, fingerprint: str, key: str) -> Result | None: ...

    def put_result(self, fingerprint: str, key: str, result: Result) -> None: ...


class Stage(Protocol):
    """One kind of work on a file.

    It is pickled and run in worker processes, so it must be quick to import and to build. Its models stay in the main
    process, and it reaches them through `Feeder.submit` or a `resident` method. It raises `MediaError` for a fault of
    the file; any other error that is not the drive's stops the run.
    """

    @property
    def key(self) -> str:
        """Names the stage, its version, its settings and its model. Equal keys give equal results."""

    @property
    def in_flight(self) -> int:
        """How many files must be under way to keep the stage's model busy."""

    def __call__(self, media: "Media", clip: Clip, tick: Tick) -> Callable[[], bytes]:
        """Read the open file, then return a function that waits for the result.

        The file is closed, and the next one begun, while the model is still at work. Without a `tick` for a
        new time in each minute of work, the file is taken for one that never ends.
        """


@runtime_checkable
class Divisible(Protocol):
    """A stage that can be called on each `Part` of a long video, in any order and in different workers."""

    def margin_for(self, media: "Media", clip: Clip) -> float | None:
        """How many seconds it reads past the end of a part; None if it needs this video whole."""

    def join(self, parts: Sequence[Part], data: Sequence[bytes]) -> bytes:
        """The whole video's result, from each part's."""
