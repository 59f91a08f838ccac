"""The base of the extractors that need no model, only the looks of the shared decode."""

from kinoseek.pipeline.extractor import Extractor


class LookExtractor(Extractor):
    """Works with whatever looks come. `gap` is the most seconds between them where it runs alone."""

    joins = True

    def __init__(self, gap: float) -> None:
        super().__init__()
        self._gap = gap

    @property
    def look_gap(self) -> float:
        return self._gap
