"""Cleaning and measuring captions."""

import functools
import html
import re
from collections.abc import Iterable, Sequence

_WORD = re.compile(r"\w+(?:['’]\w+)*")  # noqa: RUF001
_FILLERS = "um uh er oh okay ok yeah gonna wanna just really actually basically like going got"
_NOISE = re.compile(
    r"<[^<>]*>|https?://\S+|www\.\S+|#\w+|[\x00-\x08\x0e-\x1f\x7f]"
    r"|\b(?:royalty[- ]free|stock (?:video|footage|photo|image)(?: footage)?|(?:full |ultra )?hd|uhd|[48]k|\d{3,4}[pi]"
    r"|\d{3,4} ?x ?\d{3,4}|\d+(?:\.\d+)? ?fps|prores)\b",
    re.IGNORECASE,
)
_FILE_NAME = re.compile(r"\S+\.(?:jpe?g|png|mp4|mov|avi)|(?:img|dsc|mvi|vid)[ _-]?[\d _-]+", re.IGNORECASE)
_MOST_CHARACTERS = 350
_ENGLISH_HEAD_START = 8.0  # log odds
_MTLD_THRESHOLD = 0.72


def words(text: str) -> list[str]:
    return _WORD.findall(text)


def word_count(text: str) -> int:
    """Chinese and Japanese are written without spaces; about two characters make a word."""
    return len(words(text)) + len(re.findall(r"[\u3040-\u30ff\u4e00-\u9fff]", text)) // 2


@functools.cache
def _stop_words() -> frozenset[str]:
    from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS  # the Glasgow list

    return ENGLISH_STOP_WORDS | {*_FILLERS.split(), "don", "doesn", "didn", "isn", "won", "let"}


def without_stop_words(text: str) -> str:
    return " ".join(word for word in words(text) if re.split(r"\W", word.lower())[0] not in _stop_words())


def language_of(text: str) -> str | None:
    """A few words fit many languages, so plain ASCII counts as English unless another is clearly ahead."""
    import py3langid

    ranked = py3langid.rank(text)
    (best, most), english = ranked[0], dict(ranked)["en"]
    if text.isascii() and most - english < _ENGLISH_HEAD_START:
        return "en"
    return str(best) if most > ranked[1][1] else None


def clean_alt_text(text: str) -> str:
    text = " ".join(_NOISE.sub(" ", html.unescape(text)).split())
    text = re.sub(r"\(\W*\)|\[\W*\]", "", text)
    text = re.sub(r" ([,.;:])", r"\1", re.sub(r"([,.;:|-])(?: *[,;:|-])+", r"\1", text)).strip(" ,;:|-")
    return (
        text
        if len(text) <= _MOST_CHARACTERS
        else text[: _MOST_CHARACTERS + 1].rpartition(" ")[0] or text[:_MOST_CHARACTERS]
    )


def alt_text_fault(text: str, least_words: int) -> str | None:
    found = [word.lower() for word in words(text)]
    if _FILE_NAME.fullmatch(text):
        return "alt text: only a file name"
    if not found or word_count(text) < least_words:
        return f"alt text: under {least_words} words"
    if sum(map(str.isalpha, text)) < len(text) / 2 and text.isascii():
        return "alt text: mostly not letters"
    if len(set(found)) <= len(found) / 2 or text.count(",") > max(4, len(found) / 2):
        return "alt text: repeated words or a list of keywords"
    return None


def mtld(tokens: Sequence[str]) -> float | None:
    """The mean length of a run of words over which variety stays high (McCarthy and Jarvis 2010)."""

    def one_way(order: Iterable[str]) -> float:
        runs, seen, length = 0.0, set[str](), 0
        for token in order:
            seen.add(token)
            if len(seen) / (length := length + 1) <= _MTLD_THRESHOLD:
                runs, seen, length = runs + 1, set(), 0
        runs += (1 - len(seen) / length) / (1 - _MTLD_THRESHOLD) if length else 0
        return len(tokens) / (runs or 1)

    return (one_way(tokens) + one_way(reversed(tokens))) / 2 if tokens else None


def verbs(tokens: Iterable[str]) -> set[str]:
    """By dictionary: English words that can only be verbs, and -ing and -ed forms of verbs."""
    import lemminflect

    found = set()
    for word in set(tokens):
        lemmas = lemminflect.getAllLemmas(word)
        if "VERB" in lemmas and "AUX" not in lemmas and (len(lemmas) == 1 or word.endswith(("ing", "ed"))):
            found.add(lemmas["VERB"][0])
    return found
