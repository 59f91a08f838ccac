"""Tell a camera's readings from speech. Drones, dashcams and recorders write theirs as subtitles."""

import collections
import re
from collections.abc import Sequence

_MAX_SAMPLED_CUES = 200
_MAX_CUE_LETTERS = 2000
_MIN_CUES_FOR_LABELS = 3
_MAX_WORDS_A_NUMBER = 3
_PROSE_WORDS = 4  # in a row

_MACHINE_MARK = re.compile(
    r"""
      \d:\d\d[:.;]\d\d                          # a clock or a timecode
    | \d[-/.年]\s?\d\d?[-/.月]\s?\d              # a date
    | \d{4},?\s+\d\d?:\d\d                      # a year, then a time
    | \d\.\d{4}                                 # a coordinate
    | [^\W\d]\s?[:=(]\s?[-+]?\d                 # a label and its value
    | \d\s?(?:km/?h|kph|mph|m/s|ft/s|°)         # a speed or an angle
    | \d,[-+]?\d+,[-+]?\d+,                     # a row of values
    """,
    re.VERBOSE | re.IGNORECASE,
)
_NUMBER = re.compile(r"\d+")
_WORD = re.compile(r"[\u3040-\u30ff\u3400-\u9fff]{1,2}|[^\W\d_]+")  # Chinese and Japanese have no spaces
_LONG_LABEL = re.compile(r"[^\d:=|,;.]{1,40}[:=]")
_PHRASE_BREAK = re.compile(r"[\d:=|()\[\]]")


def are_readings(texts: Sequence[str]) -> bool:
    """Whether most of a track's cues are numbers with fixed labels."""
    sampled = [text[:_MAX_CUE_LETTERS].casefold() for text in texts[:: 1 + len(texts) // _MAX_SAMPLED_CUES]]
    counts = collections.Counter(word for text in sampled for word in set(_WORD.findall(text)))
    min_count = max(_MIN_CUES_FOR_LABELS, len(sampled) / 2)
    labels = {word for word, count in counts.items() if count >= min_count}
    return sum(_is_reading(text, labels) for text in sampled) > len(sampled) / 2


def _is_reading(text: str, labels: set[str]) -> bool:
    if not _MACHINE_MARK.search(text):
        return False
    if len(_WORD.findall(_LONG_LABEL.sub("label", text))) > _MAX_WORDS_A_NUMBER * len(_NUMBER.findall(text)):
        return False
    phrases = (_WORD.findall(phrase) for phrase in _PHRASE_BREAK.split(text))
    return all(sum(word not in labels for word in phrase) < _PROSE_WORDS for phrase in phrases)
