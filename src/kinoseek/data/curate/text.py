"""Cleaning and measuring captions."""

import functools
import html
import re
from collections.abc import Iterable, Sequence

from kinoseek.captioning.wording import word_count as word_count
from kinoseek.captioning.wording import words as words

_FILLERS = "um uh er oh okay ok yeah gonna wanna just really actually basically like going got"
_NOISE = re.compile(
    r"<[^<>]*>|https?://\S+|www\.\S+|#\w+|[\x00-\x08\x0e-\x1f\x7f]"
    r"|\b(?:royalty[- ]free|stock (?:video|footage|photo|image)(?: footage)?|(?:full |ultra )?hd|uhd|[48]k|\d{3,4}[pi]"
    r"|\d{3,4} ?x ?\d{3,4}|\d+(?:\.\d+)? ?fps|prores)\b",
    re.IGNORECASE,
)
_FILE_NAME = re.compile(r"\S+\.(?:jpe?g|png|mp4|mov|avi)|(?:img|dsc|mvi|vid)[ _-]?[\d _-]+", re.IGNORECASE)
_MAX_CHARACTERS = 350
_ENGLISH_HEAD_START = 8.0  # log odds
_MTLD_THRESHOLD = 0.72


@functools.cache
def _stop_words() -> frozenset[str]:
    from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS  # the Glasgow list

    return ENGLISH_STOP_WORDS | {*_FILLERS.split(), "don", "doesn", "didn", "isn", "won", "let"}


def without_stop_words(text: str) -> str:
    return " ".join(word for word in words(text) if re.split(r"\W", word.lower())[0] not in _stop_words())


def language_of(text: str) -> str | None:
    """A language code. A few words fit many, so plain ASCII counts as English unless another is clearly ahead."""
    import py3langid

    ranked = py3langid.rank(text)
    best, best_score = ranked[0]
    _, second_score = ranked[1]
    if text.isascii() and best_score - dict(ranked)["en"] < _ENGLISH_HEAD_START:
        return "en"
    return str(best) if best_score > second_score else None


def clean_alt_text(text: str) -> str:
    """Without markup, links and the terms of stock sites, and cut at a word if it is long."""
    text = " ".join(_NOISE.sub(" ", html.unescape(text)).split())
    text = re.sub(r"\(\W*\)|\[\W*\]", "", text)  # brackets that are now empty
    text = re.sub(r"([,.;:|-])(?: *[,;:|-])+", r"\1", text)  # runs of punctuation
    text = re.sub(r" ([,.;:])", r"\1", text).strip(" ,;:|-")
    if len(text) <= _MAX_CHARACTERS:
        return text
    return text[: _MAX_CHARACTERS + 1].rpartition(" ")[0] or text[:_MAX_CHARACTERS]


def alt_text_fault(text: str, min_words: int) -> str | None:
    """Why this is no caption, if it is not."""
    found = [word.lower() for word in words(text)]
    if _FILE_NAME.fullmatch(text):
        return "alt text: only a file name"
    if not found or word_count(text) < min_words:
        return f"alt text: under {min_words} words"
    if sum(map(str.isalpha, text)) < len(text) / 2 and text.isascii():
        return "alt text: mostly not letters"
    if len(set(found)) <= len(found) / 2 or text.count(",") > max(4, len(found) / 2):
        return "alt text: repeated words or a list of keywords"
    return None


def mtld(tokens: Sequence[str]) -> float | None:
    """The mean length of a run of words over which variety stays high (McCarthy and Jarvis 2010)."""

    def one_way(order: Iterable[str]) -> float:
        runs = 0.0
        seen: set[str] = set()
        length = 0
        for token in order:
            seen.add(token)
            length += 1
            if len(seen) / length <= _MTLD_THRESHOLD:
                runs += 1
                seen.clear()
                length = 0
        if length:
            runs += (1 - len(seen) / length) / (1 - _MTLD_THRESHOLD)
        return len(tokens) / (runs or 1)

    return (one_way(tokens) + one_way(reversed(tokens))) / 2 if tokens else None


def verbs(tokens: Iterable[str]) -> set[str]:
    """The verbs, by dictionary: English words that can only be verbs, and -ing and -ed forms of verbs."""
    import lemminflect

    found = set()
    for word in set(tokens):
        lemmas = lemminflect.getAllLemmas(word)
        if "VERB" in lemmas and "AUX" not in lemmas and (len(lemmas) == 1 or word.endswith(("ing", "ed"))):
            found.add(lemmas["VERB"][0])
    return found
