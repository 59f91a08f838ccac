"""Words on screen as a signal: its track, its lines in the word index, and its retriever."""

import functools
import json
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from kinoseek.library.catalogue import Catalogue
from kinoseek.library.dictionary import is_english
from kinoseek.library.locations import Location
from kinoseek.library.terms import STOP_WORDS
from kinoseek.library.tracks import StoredTrack
from kinoseek.library.words import Line
from kinoseek.models.encoder import Encoder
from kinoseek.signals.base import IndexRun, Requirement, Signal
from kinoseek.signals.retrieval import Retriever, Scope
from kinoseek.signals.text import KIND, METHOD
from kinoseek.signals.text.subjects import is_subject
from kinoseek.signals.words import WordRetriever

if TYPE_CHECKING:
    from kinoseek.pipeline.extractor import Extractor

_UNSEEN_WORD_GAIN = 4.0  # in log odds: a name, a code, or a word such as "into"
_OTHER_WORD_GAIN = 2.4


class TextSignal(Signal):
    name = KIND

    def requirements(self, run: IndexRun) -> list[Requirement]:
        return [Requirement(KIND, METHOD.__eq__, _extractor, task="Reading words on screen", needs_original=True)]

    def derive(self, catalogue: Catalogue, asset: int, locations: Sequence[Location]) -> None:
        track = catalogue.tracks.get(asset, KIND)
        if track is None:
            catalogue.words.of(KIND).remove(asset)
        else:
            catalogue.words.of(KIND).put(asset, str(track.id), functools.partial(_lines, track))

    def retriever(self, catalogue: Catalogue, encoder: Encoder) -> Retriever:
        return TextRetriever(catalogue, KIND)


class TextRetriever(WordRetriever):
    snaps = True  # the screen is read only every two seconds, and words often come and go with a cut
    misread = True
    max_pause = 1.5  # a ticker or a moving sign is a new line at each look

    def whole_query_gain(self, phrase: list[str]) -> float:
        """The less a query could be a picture's subject, the more surely it asks for the words themselves."""
        gains = [_gain_of(term) for term in phrase if term not in STOP_WORDS or len(phrase) == 1]
        return super().whole_query_gain(phrase) + max(gains, default=0.0)

    def gap(self, scope: Scope) -> str | None:
        assets = self.catalogue.assets.ids("video", "photo")
        count = np.count_nonzero(scope.allows(assets) & ~np.isin(assets, self.catalogue.tracks.assets_with(KIND)))
        if not count:
            return None
        return f"The words on screen have not been read in {count} of the files; `kinoseek index --text` reads them."


def _gain_of(term: str) -> float:
    if is_subject(term):
        return 0.0
    if term.isascii() and (term in STOP_WORDS or not is_english(term)):
        return _UNSEEN_WORD_GAIN
    return _OTHER_WORD_GAIN


def _lines(track: StoredTrack) -> list[Line]:
    return [Line(start, end, text) for start, end, text in json.loads(track.data)]


def _extractor() -> "Extractor":
    from kinoseek.models.ocr import OcrModel
    from kinoseek.signals.text.extractor import TextExtractor

    return TextExtractor(OcrModel())


SIGNAL = TextSignal()
