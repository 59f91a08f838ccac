"""Cuts as a signal. It finds nothing by itself, but the other signals' moments begin and end on them."""

import functools
from typing import TYPE_CHECKING

from kinoseek.library.catalogue import Catalogue
from kinoseek.models.encoder import Encoder
from kinoseek.signals.base import IndexRun, Requirement, Signal
from kinoseek.signals.cuts.track import KIND, METHOD, read_cuts
from kinoseek.signals.picture.quality import PACES
from kinoseek.signals.retrieval import NO_CUTS, Cuts, Retriever

if TYPE_CHECKING:
    from kinoseek.pipeline.extractor import Extractor


class CutsSignal(Signal):
    name = KIND

    def requirements(self, run: IndexRun) -> list[Requirement]:
        return [Requirement(KIND, METHOD.__eq__, functools.partial(_extractor, run), media=("video",))]

    def retriever(self, catalogue: Catalogue, encoder: Encoder) -> Retriever:
        return CutsRetriever(catalogue)


class CutsRetriever(Retriever):
    def __init__(self, catalogue: Catalogue) -> None:
        self._catalogue = catalogue

    def cuts(self, asset: int) -> Cuts:
        track = self._catalogue.tracks.get(asset, KIND)
        return read_cuts(track.data) if track else NO_CUTS


def _extractor(run: IndexRun) -> "Extractor":
    from kinoseek.signals.cuts.extractor import CutsExtractor

    return CutsExtractor(PACES[run.quality].gap)


SIGNAL = CutsSignal()
