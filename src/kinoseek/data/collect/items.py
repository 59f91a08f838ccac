"""One thing to fetch, and the ways in which that can end."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple


@dataclass(frozen=True, slots=True)
class Item:
    """A search, a video's page or a file."""

    kind: Literal["file", "video", "search", "row"]  # a video is a page for yt-dlp; a row is one that cannot be used
    id: str
    url: str
    place: str = ""  # where the source lists it
    facts: dict[str, object] = field(default_factory=dict)  # under yt-dlp's names, where it has one
    stem: str = ""  # its path under `media` without an ending, once the ledger has given it one

    @property
    def key(self) -> str:
        """Equal for repeats. A table's ids need not be unique, so there the URL counts too."""
        return f"video {self.id}" if self.kind == "video" else f"{self.kind} {self.id} {self.url}"


class Missed(Exception):
    """An item was not collected. The message is a kind of reason, then a colon and the details."""


class Skipped(Missed):
    """It breaks a rule."""


class Failed(Missed):
    """It could not be had, and asking again will not help."""


class FailedForNow(Failed):
    """It could not be had, but may be later."""


class Listed(NamedTuple):
    """An item as a source lists it, with its miss if that is plain from the row alone."""

    item: Item
    miss: Missed | None = None
