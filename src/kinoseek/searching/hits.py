"""What a search returns."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from kinoseek.core.types import Kind

Per = Literal["moment", "file"]


@dataclass(frozen=True, slots=True)
class Evidence:
    """One reason why a hit matched."""

    kind: str  # `picture`, `speech`, `text`, `name` or `note`
    time: float
    text: str | None = None


@dataclass(frozen=True, slots=True)
class Hit:
    """A moment of a file. `time` is its best frame. `weak` says that it is only the nearest thing, not a real match."""

    query: str
    rank: int
    path: Path
    start: float
    end: float
    time: float
    score: float
    weak: bool
    said: str | None = None  # the spoken line that matched
    asset: str = ""
    confidence: float = 1.0
    offline: bool = False
    timecode: str | None = None  # the source's own, at `start`
    evidence: tuple[Evidence, ...] = ()
    kind: Kind = "video"
    duration: float = 0.0  # of the whole file
    volume: str = ""
    copies: tuple[Path, ...] = ()  # other files that hold the same footage: copies and transcodes
    companions: tuple[Path, ...] = ()  # files that belong with it: a proxy, a RAW twin, a Live Photo's movie

    def _repr_html_(self) -> str:
        return Hits([self])._repr_html_()


class Hits(list[Hit]):
    """A list that a notebook shows as thumbnails. `notes` say which files a signal that was needed could not search."""

    def __init__(self, hits: Iterable[Hit] = (), library: Path | None = None, notes: Iterable[str] = ()) -> None:
        super().__init__(hits)
        self.library = library  # the folder of the one that they came from
        self.notes = list(notes)

    def __getitem__(self, at: Any) -> Any:
        found = super().__getitem__(at)
        return Hits(found, self.library) if isinstance(at, slice) else found

    def _repr_html_(self) -> str:
        from kinoseek.searching.notebook import as_html

        return as_html(self, self.library)
