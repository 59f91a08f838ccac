"""Group recognised words into lines that can be read as subtitles."""

import bisect
import itertools
import re
from collections.abc import Iterable, Iterator

from kinoseek.media.cues import Cue, Word

_MAX_PAUSE_SECONDS = 1.5
_MAX_LETTERS = 84  # two rows of subtitles
_MAX_SECONDS = 8
_MIN_SECONDS = 0.1
_SENTENCE_END = re.compile(r"[.?!\u3002\uff1f\uff01\u061f\u0964][\"'\u201d\u00bb)]*$")
_ABBREVIATION = re.compile(r"(?:\w\.){2,}|[A-HJ-Z]\.|(?:Mrs?|Ms|Dr|St|Prof|Sra?|Mme|Nr|vs)\.")
_CLAUSE_END = re.compile(r"[,;:\uff0c\u3001\u060c]$")
_SAME_WORD_SECONDS = 0.6


def lines_of(channels: Iterable[list[Word]]) -> list[Cue]:
    """The lines of all channels, in order. A word starts with a space if one belongs before it.

    A line that several channels have at the same time is given once.
    """
    lines: list[list[Word]] = []
    times_of: dict[str, list[float]] = {}  # when each word is said on the channels so far
    for words in sorted(channels, key=len, reverse=True):
        fitted = (line for sentence in _sentences(words) for line in _fitted(sentence))
        new_lines = [line for line in fitted if sum(_is_known(word, times_of) for word in line) <= len(line) / 2]
        for word in itertools.chain.from_iterable(new_lines):
            bisect.insort(times_of.setdefault(_letters(word), []), word.start)
        lines += new_lines
    cues = [_cue(line) for line in lines if any(map(_letters, line))]
    return sorted(cues, key=lambda cue: cue.start)


def ends_sentence(text: str) -> bool:
    last_word = text.rpartition(" ")[2][-_MAX_LETTERS:]
    return bool(_SENTENCE_END.search(last_word)) and not _ABBREVIATION.fullmatch(last_word)


def _sentences(words: list[Word]) -> Iterator[list[Word]]:
    sentence: list[Word] = []
    for word in words:
        if sentence and (ends_sentence(sentence[-1].text) or word.start - sentence[-1].end > _MAX_PAUSE_SECONDS):
            yield sentence
            sentence = []
        sentence.append(word)
    if sentence:
        yield sentence


def _fitted(words: list[Word]) -> list[list[Word]]:
    """A long sentence in parts, cut near the middle, and at a comma or a pause if there is one."""
    fits = sum(len(word.text) for word in words) <= _MAX_LETTERS and words[-1].end - words[0].start <= _MAX_SECONDS
    if fits or len(words) == 1:
        return [words]

    def merit(cut: int) -> float:
        before = words[cut - 1]
        pause = min(words[cut].start - before.end, 0.5)
        comma = 0.5 if _CLAUSE_END.search(before.text) else 0
        return pause + comma - 8 * (cut / len(words) - 0.5) ** 2

    cut = max(range(1, len(words)), key=merit)
    return _fitted(words[:cut]) + _fitted(words[cut:])


def _letters(word: Word) -> str:
    return "".join(filter(str.isalnum, word.text.casefold()))


def _is_known(word: Word, times_of: dict[str, list[float]]) -> bool:
    times = times_of.get(_letters(word), [])
    position = bisect.bisect_left(times, word.start - _SAME_WORD_SECONDS)
    return position < len(times) and times[position] <= word.start + _SAME_WORD_SECONDS


def _cue(line: list[Word]) -> Cue:
    text = " ".join("".join(word.text for word in line).split())
    words = tuple(Word(round(word.start, 2), round(word.end, 2), word.text.strip()) for word in line)
    end = max(words[-1].end, round(words[0].start + _MIN_SECONDS, 2))
    return Cue(words[0].start, end, text, "speech", words)
