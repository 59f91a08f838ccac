"""What a signal is: the tracks that it needs, what it derives from them, and the retriever that searches them."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

from kinoseek.core.progress import OnProgress
from kinoseek.core.types import Integers, Kind, PathLike
from kinoseek.library.catalogue import Catalogue
from kinoseek.library.locations import Location
from kinoseek.models.encoder import Encoder
from kinoseek.signals.retrieval import Retriever

if TYPE_CHECKING:  # a search need not load the decoder
    from kinoseek.media.discover import Companion
    from kinoseek.pipeline.extractor import Extractor, Track


@dataclass(frozen=True)
class IndexRun:
    """What one run of `index` gives its signals."""

    catalogue: Catalogue
    encoder: Encoder
    quality: str
    speech_model: PathLike | None
    on_progress: OnProgress


@dataclass(frozen=True)
class Requirement:
    """A track that assets should have. `index` makes it for those that lack it, also in an older library."""

    kind: str
    is_current: Callable[[str], bool]  # given the method of a stored track
    extractor: "Callable[[], Extractor]"  # called only when there is work, so it may import and download
    media: tuple[Kind, ...] = ("video", "photo")
    task: str | None = None  # if set, it is made only where the user asked for the signal, in a later pass of this name
    needs_original: bool = False  # a camera's small proxy will not do
    counter: str | None = None  # the field of the report that counts the files done
    exempt: Callable[[], Integers] | None = None  # the assets that can do without
    preview: "Callable[[], Extractor] | None" = None  # a rough, quick extractor, for the coarse pass


class Signal:
    """One way of finding footage. It holds no state, and overrides only the steps that it takes part in."""

    name: ClassVar[str]

    def requirements(self, run: IndexRun) -> list[Requirement]:
        return []

    def sidecar_track(self, companions: "Sequence[Companion]") -> "Track | None":
        """A track read from the files beside one location, outside any transaction. Empty data removes the track."""
        return None

    def derive(self, catalogue: Catalogue, asset: int, locations: Sequence[Location]) -> None:
        """Bring what is derived from an asset up to date, after its tracks or locations changed. In a transaction."""

    def after_indexing(self, run: IndexRun) -> None:
        """Work on the library as a whole, such as building an index."""

    def after_forgetting(self, catalogue: Catalogue) -> None:
        """Erase, from any files of the signal's own, the assets that have left the catalogue."""

    def kept_assets(self, catalogue: Catalogue) -> Iterable[int]:
        """Assets that must outlive their files, as people's own work refers to them."""
        return ()

    def retriever(self, catalogue: Catalogue, encoder: Encoder) -> Retriever | None:
        """Called once for each open library."""
        return None
