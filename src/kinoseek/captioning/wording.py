"""The words of a caption, and what is tidied away from a model's reply."""

import collections
import re
from collections.abc import Sequence

Ngrams = collections.Counter[tuple[str, ...]]

_WORD = re.compile(r"\w+(?:['’]\w+)*")  # noqa: RUF001
_MEDIUM = r"(?:image|picture|photo(?:graph)?|frame|video|clip|scene|screenshot)"
_OPENING = re.compile(
    rf"^(?:(?:in|from) (?:this|the) {_MEDIUM},? (?:(?:we|i|you) can (?:see|observe) |there (?:is|are) )?"
    rf"|(?:this|the) {_MEDIUM} (?:shows|depicts|features|contains|displays|captures|is of|is about|consists of) "
    rf"|(?:(?:this|it) is )?an? (?:{_MEDIUM}|collage|series of \w+) (?:of|showing|shows) "
    r"|(?:we|i) can see |there (?:is|are) )+",
    re.IGNORECASE,
)
# It speaks of the picture and not of the scene, or says that there is an action and not which.
_VAGUE = re.compile(r"\b(?:something|what|doing$|images?|pictures?|photos?|collage|screenshots?|background)\b")


def words(text: str) -> list[str]:
    return _WORD.findall(text)


def word_count(text: str) -> int:
    """The number of words. Chinese and Japanese have no spaces; about two characters make a word."""
    return len(words(text)) + len(re.findall(r"[\u3040-\u30ff\u4e00-\u9fff]", text)) // 2


def ngrams(tokens: Sequence[str]) -> list[Ngrams]:
    """How often each run of one, two, three and four tokens occurs."""
    return [collections.Counter(zip(*(tokens[at:] for at in range(size)), strict=False)) for size in (1, 2, 3, 4)]


def without_opening(text: str) -> str:
    """A caption without its "This image shows"."""
    text = _OPENING.sub("", " ".join(text.split()))
    return text[:1].upper() + text[1:]


def is_vague(text: str) -> bool:
    return bool(_VAGUE.search(" ".join(words(text.lower()))))
