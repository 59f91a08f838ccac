"""The terms that one kind of lines holds, and which of them may stand for a term of a query."""

import json
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from kinoseek.core.database import Database
from kinoseek.library.dictionary import is_english
from kinoseek.library.terms import STOP_WORDS
from kinoseek.library.word_forms import forms_of

# How surely a form stands for a term.
EXACT = 1.0
SAME_WORD = 0.9  # inflected, spelled or spaced otherwise
_LOOK_ALIKE = 0.85
_MISREAD = 0.7
_OTHER_WORD = 0.4  # one letter away, but a word itself, as "house" is from "horse"
_RUN_TOGETHER = 0.6

_LOOK_ALIKES = str.maketrans("01i58", "ollsb")
_MIN_LOOK_ALIKE_LETTERS = 3
_MIN_MISREAD_LETTERS = 5
_MIN_PART_LETTERS = 4  # of each of two words that have run together; "come" is not "welcome"
_MIN_SPLIT_LETTERS = 3
_MAX_LETTERS = 40  # of a term that is searched for loosely
_MAX_MISREADINGS = 40
_LAST_CHARACTER = "\U0010ffff"


class Form(NamedTuple):
    """What a library holds in place of a term."""

    likeness: float
    lines: int  # that have it


class Vocabulary:
    """Owns the table of one kind's terms. A term's `shape` is the same for letters that look alike."""

    def __init__(self, database: Database, kind: str) -> None:
        self._database = database
        self._table = f"terms_{kind}"

    def create(self) -> None:
        table = self._table
        columns = "term TEXT PRIMARY KEY, lines INTEGER NOT NULL, shape TEXT NOT NULL, backwards TEXT NOT NULL"
        self._database.execute(f"CREATE TABLE IF NOT EXISTS {table} ({columns}) WITHOUT ROWID")
        self._database.execute(f"CREATE INDEX IF NOT EXISTS {table}_by_shape ON {table} (shape)")
        self._database.execute(f"CREATE INDEX IF NOT EXISTS {table}_by_ending ON {table} (backwards)")

    def add(self, lines: Iterable[Iterable[str]]) -> None:
        """Count the terms of some lines. The empty term counts the lines themselves."""
        adding = f"""INSERT INTO {self._table} (term, lines, shape, backwards) VALUES (?, ?, ?, ?)
            ON CONFLICT (term) DO UPDATE SET lines = lines + excluded.lines"""
        shapes = ((term, count, term.translate(_LOOK_ALIKES)) for term, count in _counted(lines).items())
        self._database.execute_many(adding, ((term, count, shape, shape[::-1]) for term, count, shape in shapes))

    def remove(self, lines: Iterable[Iterable[str]]) -> None:
        counts = _counted(lines).items()
        self._database.execute_many(f"UPDATE {self._table} SET lines = lines - ?2 WHERE term = ?1", counts)
        unused = f"DELETE FROM {self._table} WHERE term = ? AND lines <= 0"
        self._database.execute_many(unused, ([term] for term, _ in counts))

    def count_lines(self) -> int:
        return self.counts([""]).get("", 0)

    def counts(self, terms: Iterable[str]) -> dict[str, int]:
        """In how many lines each term is, for those that are in any."""
        finding = f"SELECT term, lines FROM {self._table} WHERE term IN (SELECT value FROM json_each(?))"
        return dict(self._database.execute(finding, [json.dumps(list(terms), ensure_ascii=False)]))

    def forms(self, term: str, *, misread: bool = False, inflected: bool = True) -> dict[str, Form]:
        """What the lines have that may stand for a term. A form with a space is two terms in a row."""
        likeness = self._misreadings(term) if misread and term not in STOP_WORDS else {}
        if inflected:
            likeness |= dict.fromkeys([*forms_of(term), *_splits(term)], SAME_WORD)
        likeness[term] = EXACT
        counts = self.counts({part for form in likeness for part in form.split()})
        lines = {form: min(counts.get(part, 0) for part in form.split()) for form in likeness}
        return {form: Form(likeness[form], lines[form]) for form in likeness if lines[form]}

    def _misreadings(self, term: str) -> dict[str, float]:
        """The terms that are one letter from this one, or hold it beside another word. A number must be right."""
        if not _MIN_LOOK_ALIKE_LETTERS <= len(term) <= _MAX_LETTERS:
            return {}
        shape = term.translate(_LOOK_ALIKES)
        is_word = sum(map(str.isalpha, term)) > len(term) / 2
        likeness: dict[str, float] = {}
        if is_word and len(term) >= _MIN_PART_LETTERS:
            other_word = "?" * _MIN_PART_LETTERS + "*"
            likeness |= dict.fromkeys(self._shaped([(shape, other_word, ""), ("", other_word, shape)]), _RUN_TOGETHER)
        if is_word and len(term) >= _MIN_MISREAD_LETTERS:
            places = range(len(shape) + 1)
            changed = [(shape[:at], "?", shape[at + 1 :]) for at in places]
            added = [(shape[:at], "?", shape[at:]) for at in places]
            lost = [(shape[:at], "", shape[at + 1 :]) for at in places]
            likeness |= dict.fromkeys(self._shaped(changed + added + lost), _MISREAD)
        likeness |= dict.fromkeys(self._shaped([(shape, "", "")]), _LOOK_ALIKE)
        return likeness | {other: _OTHER_WORD for other in likeness if is_english(other)}

    def _shaped(self, patterns: list[tuple[str, str, str]]) -> list[str]:
        """The terms whose shape is a beginning, some wildcards and an ending. The longer end is looked up."""
        forwards = [(head, head + wild + tail) for head, wild, tail in patterns if len(head) >= len(tail)]
        backwards = [(tail[::-1], (head + wild + tail)[::-1]) for head, wild, tail in patterns if len(head) < len(tail)]
        found: list[str] = []
        for column, searches in (("shape", forwards), ("backwards", backwards)):
            # Terms hold letters and digits only, so they are never wildcards.
            finding = f"SELECT term FROM {self._table} WHERE {column} BETWEEN ? AND ? AND +{column} GLOB ? LIMIT ?"
            for start, pattern in searches:
                last = start if start == pattern else start + _LAST_CHARACTER
                found += [term for (term,) in self._database.execute(finding, [start, last, pattern, _MAX_MISREADINGS])]
        return found


def _counted(lines: Iterable[Iterable[str]]) -> Counter[str]:
    counts = Counter[str]()
    for terms in lines:
        counts.update({"", *terms})
    return counts


def _splits(term: str) -> list[str]:
    """Each way of writing a term as two words."""
    if not term.isalpha() or len(term) > _MAX_LETTERS:
        return []
    return [f"{term[:at]} {term[at:]}" for at in range(_MIN_SPLIT_LETTERS, len(term) - _MIN_SPLIT_LETTERS + 1)]
