"""Find the lines that have most of a query's terms, in any order."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from kinoseek.core.types import Integers
from kinoseek.library.dictionary import is_english
from kinoseek.library.line_table import FoundLine, LineTable, Row, any_of, joined, worth_looking_up
from kinoseek.library.terms import STOP_WORDS
from kinoseek.library.vocabulary import Vocabulary

_MIN_LIBRARY_LINES = 5_000  # in fewer, being in one line only does not show that a term is rare
_MAX_LISTED_LINES = 12_000  # of all the terms whose rows are listed; commoner terms are only checked for
_MAX_MISREAD_LINES = 1_000  # a term that is read right in more has misreadings by the dozen, and no need of them
_SPARE_ROWS = 150  # read beyond those asked for, as a line is also in the rows before its own
_MAX_MISSING_WEIGHT = 1.0  # a word that is remembered wrongly costs no more for being rare
_WEIGHT_BY_LETTERS = (0.6, 0.6, 0.85, 0.9, 1.0, 1.05, 1.1, 1.15)  # longer words are rarer in every language
_NAME_WEIGHT = 2.4  # of a word that no dictionary has
_MIN_NAME_LETTERS = 4
_DESCRIBING_WEIGHT = 0.5
# What descriptions of pictures are made of, and small words that the dictionary leaves out. They say little.
_DESCRIBING_WORDS = frozenset(
    """man men woman women person people girl girls boy boys guy lady child children kid kids group two three young
    video clip scene footage picture photo image show shows showing shown talk talks talking speaking playing plays
    doing does making looking standing sitting going being other another each different various very how up down
    out over front not no but so if all can will do me my your our them him one just like
    when where which what then than these those would could should been because without against between through during
    among until since toward towards onto upon every both either whom whose himself herself themselves itself""".split()  # noqa: SIM905
)


class Mention(NamedTuple):
    """A line, or a few in a row, with many of a query's terms."""

    line: FoundLine
    share: float  # of the query's terms that it has, by weight
    weight: float  # of those terms together; an ordinary word weighs about 1
    likeness: float  # 1 if they all stand there exactly


class WeighedTerm(NamedTuple):
    """A term of a query, as one kind of lines has it."""

    likeness: dict[str, float]  # of each form that the lines have
    lines: int  # that have any of them
    total_lines: int  # of that kind
    weight: float


def weighed(vocabulary: Vocabulary, terms: list[str], *, misread: bool) -> list[WeighedTerm]:
    """A term weighs more the rarer it is, in these lines and in the language."""
    total = vocabulary.count_lines() + _MIN_LIBRARY_LINES
    result = []
    exact_counts = vocabulary.counts(terms)
    for term in terms:
        forms = vocabulary.forms(term, misread=misread and exact_counts.get(term, 0) < _MAX_MISREAD_LINES)
        forms = {text: form for text, form in forms.items() if " " not in text}
        lines = sum(form.lines for form in forms.values())
        rarity = math.log(total / min(max(lines, 1), total / 2)) / math.log(_MIN_LIBRARY_LINES)
        weight = rarity * (_weight_in_language(term) if lines else 1.0)
        result.append(WeighedTerm({text: form.likeness for text, form in forms.items()}, lines, total, weight))
    return result


def _weight_in_language(term: str) -> float:
    if term in _DESCRIBING_WORDS or term in STOP_WORDS:
        return _DESCRIBING_WEIGHT
    if len(term) >= _MIN_NAME_LETTERS and term.isascii() and not is_english(term):
        return _NAME_WEIGHT
    return _WEIGHT_BY_LETTERS[min(len(term), len(_WEIGHT_BY_LETTERS)) - 1]


def mentions(
    table: LineTable, terms: list[WeighedTerm], scripts: Integers | None, min_share: float, count: int
) -> Iterator[Mention]:
    """The best first. No line is in two of them."""
    taken: set[int] = set()
    for numbers in _candidates(table, terms, scripts, min_share, 3 * count + _SPARE_ROWS):
        rated = [(_rated(row, terms), row) for row in table.rows(numbers.tolist())]
        # Of two rows that have as much, the one that needs fewer of the following lines is the closer.
        rated.sort(key=lambda pair: (pair[0].weight * pair[0].likeness, -_reach(pair[1], terms)), reverse=True)
        for mention, row in rated:
            if mention.share >= min_share and row.number not in taken:
                rows = _rows_to_last_term(table, row, terms)
                if taken.isdisjoint(each.number for each in rows):
                    taken.update(each.number for each in rows)
                    yield mention._replace(line=joined(rows))


def _candidates(
    table: LineTable, terms: list[WeighedTerm], scripts: Integers | None, min_share: float, size: int
) -> Iterator[Integers]:
    """The numbers of rows that may have enough of the terms, in batches, the likeliest first."""
    present = sorted((term for term in terms if term.lines), key=lambda term: term.lines)
    if not present or _share(present, terms) < min_share:
        return
    listed_count = int(np.searchsorted(np.cumsum([term.lines for term in present]), _MAX_LISTED_LINES))
    listed = present[:listed_count]
    common = present[listed_count:]
    lists = [table.numbers(any_of(term.likeness), scripts) for term in listed]
    weights = [term.weight for term in listed]
    if common:
        rarest = worth_looking_up([term.lines for term in present], present[0].total_lines)
        lists.append(table.numbers(" AND ".join(any_of(present[at].likeness) for at in rarest), scripts, size))
        weights.append(sum(term.weight for term in present))
    numbers, places = np.unique(np.concatenate(lists), return_inverse=True)
    sums = np.bincount(places, np.repeat(weights, [len(each) for each in lists]), len(numbers))
    min_total = sum(min(term.weight, _MAX_MISSING_WEIGHT) for term in terms)
    possible = sums + sum(term.weight for term in common) >= min_share * min_total - 1e-9
    ranked = numbers[possible][np.argsort(-sums[possible], kind="stable")]
    for start in range(0, min(len(ranked), size) if common else len(ranked), size):
        yield ranked[start : start + size]


def _share(found: list[WeighedTerm], terms: list[WeighedTerm]) -> float:
    weight = sum(term.weight for term in found)
    missing = sum(min(term.weight, _MAX_MISSING_WEIGHT) for term in terms if term not in found)
    return weight / (weight + missing)


def _rated(row: Row, terms: list[WeighedTerm]) -> Mention:
    """A row counts for nothing unless its own line has one of the terms."""
    own = set(row.terms)
    if all(own.isdisjoint(term.likeness) for term in terms):
        return Mention(row.line, 0.0, 0.0, 0.0)
    held = own.union(row.following.split())
    found = [term for term in terms if not held.isdisjoint(term.likeness)]
    likeness = sum(max(term.likeness[form] for form in held.intersection(term.likeness)) for term in found)
    return Mention(row.line, _share(found, terms), sum(term.weight for term in found), likeness / len(found))


def _reach(row: Row, terms: list[WeighedTerm]) -> int:
    """How many of the terms after a line it takes to have all that its row has."""
    own = set(row.terms)
    wanted = [term.likeness for term in terms if own.isdisjoint(term.likeness)]
    following = row.following.split()
    return max((next((at + 1 for at, text in enumerate(following) if text in forms), 0) for forms in wanted), default=0)


def _rows_to_last_term(table: LineTable, first: Row, terms: list[WeighedTerm]) -> list[Row]:
    remaining = _reach(first, terms) + len(first.own.split())
    rows = []
    for row in table.rows_from(first):
        rows.append(row)
        remaining -= len(row.own.split())
        if remaining <= 0:
            break
    return rows
