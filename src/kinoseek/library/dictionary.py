"""Tell everyday English words from names, codes and misreadings."""

import bisect
import functools
import gzip
import importlib.util
from pathlib import Path


def is_english(term: str) -> bool:
    """Whether a term is a noun, verb, adjective or adverb that is written in lower case."""
    listing = _listing()

    def word_after(offset: int) -> bytes:
        start = listing.index(b"\n", offset) + 1
        return listing[start : listing.index(b",", start)]

    word = term.encode()
    offsets = range(listing.rindex(b"\n") + 1)
    place = bisect.bisect_left(offsets, word, key=word_after)
    return place < len(offsets) and word_after(place) == word


@functools.cache
def _listing() -> bytes:
    """LemmInflect's sorted lines of word, class and lemma. Its own reader would add a tenth of a second to a search."""
    package = importlib.util.find_spec("lemminflect")
    assert package is not None and package.origin is not None
    compressed = Path(package.origin).with_name("resources") / "lemma_lu.csv.gz"
    return b"\n" + gzip.decompress(compressed.read_bytes()).strip()
