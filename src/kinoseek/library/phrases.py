"""Find the places where some terms stand in a row."""

import itertools
import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from kinoseek.core.types import Integers
from kinoseek.library.line_table import LINE_BITS, OVERLAP, FoundLine, LineTable, Row, any_of, joined, worth_looking_up
from kinoseek.library.vocabulary import EXACT, SAME_WORD, Form, Vocabulary
from kinoseek.library.word_forms import with_digits

_HEAD_TERMS = OVERLAP // 2 + 1  # surely in the row where a phrase begins, even if each is written as two
_MAX_JOINED_TERMS = 8  # that may have lost the spaces between them
_MAX_QUICK_ROWS = 400  # that a quick search reads for inexact occurrences


class Occurrence(NamedTuple):
    """One place where a phrase stands."""

    line: FoundLine  # all the lines that the phrase spans
    likeness: float  # 1 if it stands there exactly


class _Pattern(NamedTuple):
    """One way in which a phrase may be written."""

    expression: str  # finds the rows where it may begin
    head: re.Pattern[str]  # its first few terms
    whole: re.Pattern[str]
    length: int  # the most terms that it can take
    likeness: dict[str, float]  # of the forms that are less sure than `SAME_WORD`


class PhraseSearch:
    """One phrase in one kind of lines. With `misread`, it also forgives the mistakes of reading from a picture."""

    def __init__(self, table: LineTable, vocabulary: Vocabulary, terms: list[str], *, misread: bool) -> None:
        self._table = table
        self._vocabulary = vocabulary
        self._terms = terms
        self._misread = misread

    def occurrences(self, scripts: Integers | None, *, quick: bool) -> Iterator[Occurrence]:
        """The exact ones, lazily; then the others, the surest first: if `quick`, some that are a single term."""
        seen = set()
        for pattern in self._exact():
            for row, lines, _ in self._find(pattern, scripts, None):
                seen.add(row.number)
                yield Occurrence(lines, EXACT)
        loose = []
        for pattern in self._loose(quick=quick):
            for row, lines, written in self._find(pattern, scripts, _MAX_QUICK_ROWS if quick else None):
                if row.number not in seen:
                    seen.add(row.number)
                    likeness = min(pattern.likeness.get(term, SAME_WORD) for term in written.split())
                    loose.append(Occurrence(lines, likeness))
        yield from sorted(loose, key=lambda occurrence: -occurrence.likeness)

    def scripts(self, scripts: Integers | None) -> Integers:
        """The scripts that have it within one line. Rows are read only where the index alone cannot tell."""
        is_one_term = len(self._terms) == 1
        certain = list(self._vocabulary.forms(self._terms[0])) if is_one_term else []
        expression = any_of([" ".join(self._terms), *certain])
        found = [self._table.numbers(expression, scripts) >> LINE_BITS]
        for pattern in () if is_one_term else self._loose(quick=False):
            rows = self._table.matching(f"({pattern.expression}) NOT {expression}", scripts)
            holders = [row.line.script for row in rows if pattern.whole.search(f"{row.own} | {row.also}")]
            found.append(np.array(holders, np.int64))
        return np.unique(np.concatenate(found))

    def _find(
        self, pattern: _Pattern, scripts: Integers | None, max_rows: int | None
    ) -> Iterator[tuple[Row, FoundLine, str]]:
        """Each row in which the phrase begins, the lines that it spans, and how it is written there."""
        for row in itertools.islice(self._table.matching(pattern.expression, scripts), max_rows):
            head = pattern.head.search(f"{row.own} {row.following}")
            if head is None or head.start() >= len(row.own):
                continue
            taken: list[Row] = []
            terms = ""
            for following in self._table.rows_from(row):
                taken.append(following)
                terms = f"{terms} {following.own}".strip()
                found = pattern.whole.search(terms)
                if found and found.start() < len(row.own):
                    yield row, joined(taken), found.group()
                    break
                if terms.count(" ", len(row.own)) >= pattern.length:
                    break

    def _exact(self) -> Iterator[_Pattern]:
        """The phrase as it was given, unless the lines lack one of its terms."""
        counts = self._vocabulary.counts(self._terms)
        if all(term in counts for term in self._terms):
            head = self._terms[: OVERLAP + 1]
            expression = self._expression([{term: Form(EXACT, counts[term])} for term in head])
            yield _Pattern(expression, _words(" ".join(head)), _words(" ".join(self._terms)), len(self._terms), {})

    def _expression(self, holders: list[dict[str, Form]]) -> str:
        """Finds the rows that have something for each term. Neighbours with one form each must stand in a row."""
        line_counts = [sum(form.lines for form in held.values()) for held in holders]
        parts: list[list[str]] = []
        open_at = -1  # the place of the term that may extend the last part
        for at in worth_looking_up(line_counts, self._vocabulary.count_lines()):
            forms = list(holders[at])
            is_fixed = len(forms) == 1 and holders[at][forms[0]].likeness == EXACT
            if is_fixed and at == open_at:
                parts[-1] = [f"{parts[-1][0]} {forms[0]}"]
            else:
                parts.append(forms)
            open_at = at + 1 if is_fixed else -1
        return " AND ".join(map(any_of, parts))

    def _loose(self, *, quick: bool) -> Iterator[_Pattern]:
        """The phrase word for word, with its numbers in digits, and as one word."""
        if len(self._terms) == 1 or not quick:
            yield from self._pattern_of(self._terms)
        if with_digits(self._terms) != self._terms:
            yield from self._pattern_of(with_digits(self._terms))
        one_word = "".join(self._terms)
        if 1 < len(self._terms) <= _MAX_JOINED_TERMS and not one_word.isdigit():
            yield from self._pattern_of([one_word], inflected=False)

    def _pattern_of(self, terms: list[str], *, inflected: bool = True) -> Iterator[_Pattern]:
        """The terms in any form, unless the lines have nothing for one of them."""
        forms = []
        holders = []  # for each term, its forms and the longer terms that it is part of
        for term, run_together in zip(terms, self._run_together(terms), strict=True):
            forms.append(self._vocabulary.forms(term, misread=self._misread, inflected=inflected))
            holders.append(forms[-1] | run_together)
            if not holders[-1]:
                return
        if terms == self._terms and all(set(held) == {term} for term, held in zip(terms, holders, strict=True)):
            return  # it can only be exact
        del holders[_HEAD_TERMS:]
        choices = ["(?:{})".format("|".join({term, *found})) for term, found in zip(terms, forms, strict=True)]
        likeness = {text: form.likeness for found in forms for text, form in found.items() if form.likeness < SAME_WORD}
        head = _words(" ?".join(choices[:_HEAD_TERMS]))
        whole = _words(" ?".join(choices))
        yield _Pattern(self._expression(holders), head, whole, 2 * len(terms), likeness)

    def _run_together(self, terms: list[str]) -> list[dict[str, Form]]:
        """For each term, what the lines have that is it and its neighbours without spaces. "1 2" is not "12"."""
        runs = [
            range(start, stop)
            for start in range(len(terms))
            for stop in range(start + 2, min(start + _MAX_JOINED_TERMS, len(terms)) + 1)
        ]
        texts = ["".join(terms[run.start : run.stop]) for run in runs]
        counts = self._vocabulary.counts(text for text in texts if not text.isdigit())
        result: list[dict[str, Form]] = [{} for _ in terms]
        for run, text in zip(runs, texts, strict=True):
            for at in run if text in counts else ():
                result[at][text] = Form(SAME_WORD, counts[text])
        return result


def _words(pattern: str) -> re.Pattern[str]:
    """Matches whole terms only. Terms hold letters and digits only, so they need no escaping."""
    return re.compile(f"(?<![^ ]){pattern}(?![^ ])")
