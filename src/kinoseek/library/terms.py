"""Text as the terms that it is searched by, alike for subtitles and queries."""

import re
import unicodedata

# Accents, and Hebrew and Arabic vowel marks, are written or left out at will. Indic vowel signs are letters.
_OPTIONAL = re.compile("[\u0300-\u036f\u0591-\u05bd\u05bf-\u05c7\u0610-\u061a\u0640\u064b-\u065f\u0670'\u2019]")
_ARABIC_VARIANTS = str.maketrans("\u0649\u0629\u0671", "\u064a\u0647\u0627")
_ARABIC_ARTICLE = re.compile("^(?:[\u0648\u0641]?(?:[\u0628\u0643]?\u0627\u0644|\u0644\u0644)(?=..)|\u0648(?=...))")
# Scripts that put no space after a word: Thai, Lao, Myanmar, Khmer, kana, Han and Hangul.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3041-\u30fa\u30fc\u3400-\u9fff\uac00-\ud7af\U00020000-\U0003134f"
_INDIC = "\u0900-\u0963\u0966-\u0dff"
_TERM = re.compile(f"[{_UNSPACED}]|(?:[^\\W_{_UNSPACED}]|[{_INDIC}])+")
STOP_WORDS = frozenset(
    """a about an and are as at be being by for from has have he her his i in into is it its of on or s she some
    someone something that the their there they this to was we were while who with you""".split()  # noqa: SIM905
)


def terms_of(text: str) -> list[str]:
    """Without case, accents or punctuation. Where words are not spaced, each character is a term."""
    bare = _OPTIONAL.sub("", unicodedata.normalize("NFKD", text).casefold())
    words = _TERM.findall(unicodedata.normalize("NFC", bare).translate(_ARABIC_VARIANTS))
    return words if bare.isascii() else [_ARABIC_ARTICLE.sub("", word) for word in words]


def content_terms(text: str) -> list[str]:
    """The distinct terms of a query, less those that say nothing of its subject."""
    return [term for term in dict.fromkeys(terms_of(text)) if term not in STOP_WORDS]
