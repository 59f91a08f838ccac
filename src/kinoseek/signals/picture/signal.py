"""What is in the picture."""

import functools
from typing import TYPE_CHECKING

from kinoseek.library.catalogue import Catalogue
from kinoseek.models.encoder import Encoder
from kinoseek.signals.base import IndexRun, Requirement, Signal
from kinoseek.signals.picture.index.upkeep import VectorIndex, erase_forgotten
from kinoseek.signals.picture.quality import methods_from
from kinoseek.signals.picture.records import KIND
from kinoseek.signals.picture.retriever import PictureRetriever

if TYPE_CHECKING:
    from kinoseek.pipeline.extractor import Extractor


class PictureSignal(Signal):
    name = KIND

    def requirements(self, run: IndexRun) -> list[Requirement]:
        good_enough = methods_from(run.quality, run.encoder)
        extractor = functools.partial(_extractor, run)
        coarse = functools.partial(_coarse_extractor, run)
        return [Requirement(KIND, good_enough.__contains__, extractor, counter="embedded", preview=coarse)]

    def after_indexing(self, run: IndexRun) -> None:
        VectorIndex(run.catalogue, run.encoder).refresh()

    def after_forgetting(self, catalogue: Catalogue) -> None:
        erase_forgotten(catalogue)

    def retriever(self, catalogue: Catalogue, encoder: Encoder) -> PictureRetriever:
        return PictureRetriever(catalogue, encoder)


def _extractor(run: IndexRun) -> "Extractor":
    from kinoseek.signals.picture.extractor import PictureExtractor

    return PictureExtractor(run.encoder, run.quality)


def _coarse_extractor(run: IndexRun) -> "Extractor":
    from kinoseek.signals.picture.extractor import CoarseExtractor

    return CoarseExtractor(run.encoder)


SIGNAL = PictureSignal()
