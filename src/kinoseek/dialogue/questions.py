"""Read a question for what to search for. The rules are for English; another language is searched as it was typed."""

import re
from dataclasses import dataclass
from typing import Literal

from kinoseek.core.errors import UsageError
from kinoseek.library.terms import content_terms, terms_of

MAX_QUESTION_CHARACTERS = 2000

When = Literal["start", "end", "before", "after"] | float

_FOOTAGE = r"(?:videos?|clips?|footage|films?|movies?|files?|library|scenes?|shots?|recordings?|photos?|pictures?)"
_AUXILIARY = r"(?:is|are|was|were|do|does|did|has|have|had|can|could|will|would|should)"
_SPEECH = r"(?:says?|said|saying|talks?|talked|talking|mention(?:s|ed)?|discuss(?:es|ed)?|tells? us)"
_ATTRIBUTE = r"(?:colou?rs?|kinds?|types?|sorts?|way|direction|names?|size|shape|pattern|brand|number|time)"

_IN_THE_FOOTAGE = re.compile(
    rf" (?:in|of|from|during|throughout) (?:this|that|these|the|my|our|any|which) (?:whole )?{_FOOTAGE}\b", re.I
)
# What makes a description a question. Each is cut out in turn.
_ASKING = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        r"^(?:(?:and|but|so|then|ok|okay|now|please)\b,? ?)+|,? please$",
        r"^(?:(?:can|could|would) you |do you know )?(?:please )?(?:(?:tell|show|give) me (?:more )?(?:about )?)?",
        r"^(?:describe|summari[sz]e|explain|list|find|name|count|if|whether)\b",
        rf"^ *what\b.{{0,40}}?\b{_SPEECH} (?:about|of|on)\b",
        r"^ *(?:(?:in|on|at|to|from|for|with) )?(?=wh|how\b)",
        rf"^ *(?:what|which)(?: {_ATTRIBUTE}(?: of)?| {_FOOTAGE}(?: shows?| contains?)?| about| happen(?:s|ed) \w+)?\b",
        r"^ *(?:how(?: many times| many| much| long| often| old| about)?|who[ms]?e?|where|when|why)\b",
        rf"^(?:['\u2019]s\b| *{_AUXILIARY}\b(?: there\b)?(?: any\b)?)",
        rf"^ *the {_ATTRIBUTE} of\b",
        r"\b(?:do|does|did|(?:is|are) there|ever|here|doing|looks? like)\b",
        r"^ *(?:shows?|says?)\b|\b(?:says?|is|are|was|were)(?: this| that)? *$",
    )
]
_WHEN: dict[When, re.Pattern[str]] = {
    "start": re.compile(r"\b(?:at|in) the (?:very )?(?:start|beginning)\b(?! of )|\b(?:start|begin)$", re.I),
    "end": re.compile(r"\b(?:at|in) the (?:very )?end\b(?! of )|(?<!the )\bend$", re.I),
    "before": re.compile(r"\b(?:before (?:that|this|it)|before|earlier)$", re.I),
    "after": re.compile(r"\b(?:after (?:that|this|it)|afterwards?|next|later|then(?: what)?)$", re.I),
}
_CLOCK = re.compile(r"\b(?:at|around|near) (?:(?:(\d{1,3}):)?(\d{1,3}):)(\d\d)\b(?! ?[ap]\.?m\b)", re.I)
_PRONOUN = re.compile(r"\b(?:he|she|it|they|him|her|them|his|its|their|else|those|that one|that$)\b", re.I)
_ARTICLE = re.compile(r"\b(?:the|an?)\b", re.I)
_NAMES_ALL = re.compile(r"\b(?:whole|overall|library|footage|(?:the|this|my) (?:videos?|film|files?))\b", re.I)
# A question that has no other words names nothing to search for.
_VAGUE = re.compile(
    rf"{_FOOTAGE}|{_AUXILIARY}|{_SPEECH}|{_ATTRIBUTE}|happen(?:s|ed|ing)?|going|goes|see|seen|shows?|shown|showing|"
    r"comes?|came|follows?|followed|appears?|appeared|"
    r"summary|overview|story|plot|topic|subject|contents?|contains?|main|points?|gist|whole|overall|brief(?:ly)?|"
    r"detail|sentences?|words?|one|few|short|all|more|else|anything|everything|these|those|my|me|our|him|them|then|"
    r"what|whats|where|when|why|how|take|takes|place|set|filmed|taken|written|screen|speaker|narrator|sure"
)


@dataclass(frozen=True, slots=True)
class Question:
    """A question, and what it says of where its answer lies."""

    text: str
    subject: str  # what to search for; empty if it is about the footage as a whole
    refers_back: bool  # it has a word such as "she", which may stand for something in the last answer
    when: When | None  # a part of the video, or a time in seconds

    @property
    def is_about_all(self) -> bool:
        """Whether it asks about all the footage in so many words, whatever was asked before."""
        return not self.subject and bool(_NAMES_ALL.search(self.text))


def read_question(text: str) -> Question:
    """The subject of "What colour is the car?" is "the car"."""
    text = " ".join(text.split())
    if len(text) > MAX_QUESTION_CHARACTERS:
        raise UsageError(f"A question may have at most {MAX_QUESTION_CHARACTERS} characters.")
    if not terms_of(text):
        raise UsageError("The question is empty.")
    subject, when = _without_time(_IN_THE_FOOTAGE.sub("", text.strip("?!.\u00bf\uff1f\u061f ")))
    for pattern in _ASKING:
        subject = pattern.sub("", subject)
    pronoun = _PRONOUN.search(subject.rstrip())
    refers_back = bool(pronoun and not _ARTICLE.search(subject, 0, pronoun.start()))  # unlike "a man and his dog"
    is_vague = all(_VAGUE.fullmatch(term) for term in content_terms(subject)) and '"' not in subject
    subject = "" if is_vague else " ".join(subject.split()).strip(",;: ")
    return Question(text, subject, refers_back, when)


def _without_time(text: str) -> tuple[str, When | None]:
    clock = _CLOCK.search(text)
    if clock:
        hours, minutes, seconds = (int(part or 0) for part in clock.groups())
        return _CLOCK.sub("", text), 3600.0 * hours + 60 * minutes + seconds
    for when, pattern in _WHEN.items():
        if pattern.search(text):
            return pattern.sub("", text), when
    return text, None
