"""Tell whether a query asks for footage of some tone, or only for a thing of that tone, such as a dark suit."""

import functools
import re
from dataclasses import dataclass

from kinoseek.core.types import Kind
from kinoseek.signals.tone.track import Fact

# Each phrase is replaced by one word before the query is read.
_PHRASES = {
    "b&w": re.compile(r"\b(?:b ?[&/+] ?w|bnw|bw|b and w)\b"),
    "black&white": re.compile(r"\bblack[ -]*(?:and|&|/|'?n'?)[ -]*white\b"),
    "low-light": re.compile(r"\b(?:low[ -]?light(?:ing)?|(?:dimly|poorly|badly)[ -]lit|under-?exposed)\b"),
}
_WORD = re.compile(r"[\w&:'-]+|[,;.]")

# These speak of the picture wherever they stand.
_PLAIN_WORDS: dict[str, Fact] = {
    **dict.fromkeys(["b&w", "monochrome", "monochromatic", "greyscale", "grayscale", "sepia"], "monochrome"),
    **dict.fromkeys(["low-light", "darkness"], "dark"),
    "9:16": "portrait",
}
# These may speak of a thing in it.
_DOUBTFUL_WORDS: dict[str, Fact] = {
    "black&white": "monochrome",
    **dict.fromkeys(["dark", "dim"], "dark"),
    **dict.fromkeys(["portrait", "vertical", "upright"], "portrait"),
}
_FACT_OF = _PLAIN_WORDS | _DOUBTFUL_WORDS

_VIDEO_NOUNS = {"video", "footage", "clip", "film", "movie", "newsreel"}
_PHOTO_NOUNS = {"photo", "photograph", "photography"}
_FORMAT_NOUNS = {"format", "orientation", "mode"}
_FOOTAGE_NOUNS = _VIDEO_NOUNS | _PHOTO_NOUNS | _FORMAT_NOUNS | {"shot", "scene", "picture", "image", "frame"}
_PLACES = {"room", "street", "alley", "night", "forest", "road", "corridor", "hallway", "tunnel", "cave", "place"}
_ADJECTIVES = {"old", "vintage", "archival", "archive", "classic", "grainy", "very", "toned", "tinted"}
_FILLERS = _ADJECTIVES | {"a", "an", "the", "some", "any", "all", "in", "and", "filmed", ",", ";", "."}
_CLOTHING = {"dressed", "wearing", "painted", "man", "woman", "girl", "boy", "lady", "guy"}


@dataclass(frozen=True, slots=True)
class Wish:
    """What a query asks of the footage's tone."""

    facts: tuple[Fact, ...]
    has_subject: bool  # whether it asks for anything more
    kind: Kind | None  # if it says "video" or "photo"


@functools.lru_cache(maxsize=256)
def wish_in(description: str) -> Wish | None:
    words = _words_of(description)
    asking = [position for position, word in enumerate(words) if word in _FACT_OF and _asks(words, position)]
    if not asking:
        return None
    facts = tuple(dict.fromkeys(_FACT_OF[words[position]] for position in asking))
    others = {word for position, word in enumerate(words) if position not in asking}
    kind: Kind | None = None
    if others & _VIDEO_NOUNS:
        kind = "video"
    elif others & _PHOTO_NOUNS:
        kind = "photo"
    return Wish(facts, has_subject=bool(others - _FOOTAGE_NOUNS - _FILLERS), kind=kind)


def _words_of(description: str) -> list[str]:
    text = description.casefold()
    for word, phrase in _PHRASES.items():
        text = phrase.sub(word, text)
    return [_singular(word) for word in _WORD.findall(text)]


def _singular(word: str) -> str:
    stem = word.removesuffix("s")
    return stem if stem in _FOOTAGE_NOUNS or stem in _PLACES else word


def _asks(words: list[str], position: int) -> bool:
    word = words[position]
    if word in _PLAIN_WORDS:
        return True
    noun = _noun_after(words, position)
    before = [earlier for earlier in words[:position] if earlier not in _ADJECTIVES and earlier != "the"]
    if noun is None:
        # It stands alone, or ends a clause: "dark", "a street, black and white", "running in the dark".
        if not before or before[-1] in (",", ";") or _FACT_OF.keys() >= set(before):
            return True
        is_worn = _FACT_OF[word] == "monochrome" and not _CLOTHING.isdisjoint(before[-2:])
        return before[-1] == "in" and not is_worn
    if word == "portrait":  # a portrait shot shows a face
        return noun in _VIDEO_NOUNS | _FORMAT_NOUNS
    return noun in _FOOTAGE_NOUNS or (noun in _PLACES and _FACT_OF[word] != "portrait")


def _noun_after(words: list[str], position: int) -> str | None:
    """The word that an adjective belongs to, past any other adjectives; None at the end of a clause."""
    for word in words[position + 1 :]:
        if word in (",", ";", "."):
            return None
        if word not in _FACT_OF and word not in _ADJECTIVES and word != "and":
            return word
    return None
