"""Parse what a user typed: a description, "quoted words" that must be there, and what -word or "without" excludes."""

import re
import unicodedata
from collections.abc import Sequence

from kinoseek.core.errors import UsageError
from kinoseek.library.terms import terms_of
from kinoseek.signals.retrieval import Example, Phrase, Query

MAX_QUERY_CHARACTERS = 10_000
MAX_OPERATORS = 32

# A quote after a digit stands for inches or seconds.
_QUOTED = r'(?<!\d)["\u201c\u201e\u00ab](?P<quoted>[^"\u201c\u201d\u00ab\u00bb]*)["\u201d\u201c\u00bb]'
_QUOTE = re.compile(rf"(?P<minus>(?<!\S)-)?{_QUOTED}")
_MINUS_WORD = re.compile(r"(?<!\S)-(?P<words>[^\W\d_][\w'&-]*)")
# What is left out runs to the next mark, preposition or verb: "a street without cars at night".
_CLAUSE_END = r"[,;.!?()]|$|\b(?:in|on|at|by|near|under|over|with|while|but|during|is|are|that|who|and a|and the)\b"
_WITHOUT = re.compile(
    rf"(?<=\S) +(?:but +)?(?:without|with no|but no|but not) +(?P<words>\w.*?)(?= *(?:{_CLAUSE_END}))", re.I
)
_ALTERNATIVES = re.compile(r" +(?:or|nor|and(?<!black and)) +", re.I)
_DETERMINER = re.compile(r"^(?:an?|the|any|his|her|their|its) +", re.I)


def parse(
    text: str, example: Example | None = None, phrases: Sequence[Phrase] = (), *, one_per_asset: bool = False
) -> Query:
    """`text` may be empty if there is an example or a phrase. `phrases` are those that options gave."""
    for words in (text, *(phrase.words for phrase in phrases)):
        if len(words) > MAX_QUERY_CHARACTERS:
            raise UsageError(f"A query may have at most {MAX_QUERY_CHARACTERS} characters.")
    for phrase in phrases:
        if not terms_of(phrase.words):
            raise UsageError(f"There are no words in {phrase.words!r}.")
    required = list(phrases)
    excluded: list[str] = []

    def take_quote(found: re.Match[str]) -> str:
        if not terms_of(found["quoted"]):
            return found[0]
        if found["minus"]:
            excluded.append(found["quoted"].strip())
        else:
            required.append(Phrase(found["quoted"]))
        return " "

    def take_excluded(found: re.Match[str]) -> str:
        excluded.extend(_DETERMINER.sub("", part) for part in _ALTERNATIVES.split(found["words"]))
        return " "

    plain = " ".join(unicodedata.normalize("NFC", text).split())
    wording = _MINUS_WORD.sub(take_excluded, _QUOTE.sub(take_quote, plain))
    description = _WITHOUT.sub(take_excluded, wording)
    if len(required) + len(excluded) > MAX_OPERATORS:
        raise UsageError(f"A query may have at most {MAX_OPERATORS} quoted or excluded parts.")
    if (required or excluded) and not terms_of(description):
        description = wording = ""
    if not (description or example or required):
        raise UsageError(
            "The query only says what to leave out. Add what to look for." if excluded else "The query is empty."
        )
    return Query(
        name=text or str(example or phrases[0].words),
        description=" ".join(description.split()),
        wording=" ".join(wording.split()),
        example=example,
        required=tuple(required),
        excluded=tuple(excluded),
        one_per_asset=one_per_asset,
    )


def parse_caption(caption: str) -> Query:
    """A dataset's caption, as `search` would take it. A test's clips have no words, so quotes require nothing."""
    try:
        query = parse(caption)
    except UsageError:
        return Query(caption, caption)
    return query if query.description and not query.required else Query(caption, caption)
