"""Each location's path, from its volume's folder down, as a line of words."""

import functools
import posixpath
import re
from collections.abc import Sequence

from kinoseek.core.remote import as_path
from kinoseek.core.types import as_text
from kinoseek.library.catalogue import Catalogue
from kinoseek.library.locations import Location
from kinoseek.library.words import Line
from kinoseek.models.encoder import Encoder
from kinoseek.signals.base import Signal
from kinoseek.signals.labels import LabelRetriever
from kinoseek.signals.retrieval import Retriever

_KIND = "name"
# Where words are run together: "harbourTour", "BBCNews", "Lisbon2026", "take03".
_JOINS = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})|(?<=[^\W\d_]{3})(?=\d)|(?<=\d)(?=[^\W\d_]{3})")


class NameSignal(Signal):
    name = _KIND

    def derive(self, catalogue: Catalogue, asset: int, locations: Sequence[Location]) -> None:
        for location in locations:
            volume = catalogue.volumes.get(location.volume)
            label = as_text(posixpath.join(as_path(volume.roots[0].path).name, location.path))
            catalogue.words.of(_KIND).put(asset, label, functools.partial(_lines, label), location.id)

    def retriever(self, catalogue: Catalogue, encoder: Encoder) -> Retriever:
        return LabelRetriever(catalogue, _KIND)


def _lines(label: str) -> list[Line]:
    joined = [word for word in re.split(r"[\W_]+", label) if _JOINS.search(word)]
    return [Line(0.0, 0.0, label, also=_JOINS.sub(" ", " ".join(joined)))]


SIGNAL = NameSignal()
