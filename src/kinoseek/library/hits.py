"""What a search returns."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

Per = Literal["moment", "file"]


@dataclass(frozen=True, slots=True)
class Hit:
    """`time` is the best frame. `weak` says that this is only the nearest thing, not a real match."""

    query: str
    rank: int
    path: Path
    start: float
    end: float
    time: float
    score: float
    weak: bool
    said: str | None = None  # the spoken line that matched

    def _repr_html_(self) -> str:
        return Hits([self])._repr_html_()


class Hits(list[Hit]):
    """A list that a notebook shows as thumbnails."""

    def __init__(self, hits: Iterable[Hit] = (), library: Path | None = None) -> None:
        super().__init__(hits)
        self._library = library

    def __getitem__(self, at: Any) -> Any:
        return Hits(super().__getitem__(at), self._library) if isinstance(at, slice) else super().__getitem__(at)

    def _repr_html_(self) -> str:
        from kinoseek.library.stills import as_html

        return as_html(self, self._library)
