"""What is said in a library's videos: storing the lines, and finding them."""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from kinoseek.core.types import Integers
from kinoseek.library.terms import terms_of
from kinoseek.pipeline.store import Store

if TYPE_CHECKING:
    from kinoseek.media.subtitles import Cue

_LINE_BITS = 24  # a row's number is its script's number, then its place in the script
_OVERLAP = 12  # terms of the following lines that are indexed with each, so that a phrase may run on
_PAUSE_SECONDS = 5.0  # no phrase runs across more
_COMMON = 50_000  # a term in more lines than this says nothing
_MOST_TERMS, _MOST_LINES = 16, 3  # of one mention
_STOP_WORDS = frozenset(
    """a about an and are as at be being by for from has have he her his i in into is it its of on or s she some
    someone something that the their there they this to was we were while who with you""".split()  # noqa: SIM905
)


class Line(NamedTuple):
    script: int
    start: float
    end: float
    text: str


class Mention(NamedTuple):
    line: Line
    share: float  # of the query's terms that it has, the rarer ones counting for more
    terms: int  # how many of them


class Lines:
    def __init__(self, store: Store) -> None:
        self._store = store

    def add(self, cues: Sequence["Cue"]) -> int | None:
        """Returns the new script's number."""
        if not (cues := cues[: 1 << _LINE_BITS]):
            return None
        script = (self._store.execute("SELECT max(script) FROM files WHERE script NOT NULL")[0][0] or 0) + 1
        terms = [terms_of(cue.text) for cue in cues]
        for at, cue in enumerate(cues):
            following, last = list[str](), at
            while len(following) < _OVERLAP and last + 1 < len(cues) and _runs_on(cues[last].end, cues[last + 1].start):
                following += terms[last := last + 1]
            row = script << _LINE_BITS | at, " ".join(terms[at] + following[:_OVERLAP]), cue.text, cue.start, cue.end
            self._store.execute("INSERT INTO lines (rowid, terms, text, start, end) VALUES (?, ?, ?, ?, ?)", row)
        return script

    def remove(self, script: int | None) -> None:
        if script is not None:
            self._store.execute("DELETE FROM lines WHERE rowid BETWEEN ? AND ?", _rows_of(script))

    def erase_removed(self) -> None:
        """The full-text index keeps the terms of deleted rows until it is merged."""
        self._store.execute("INSERT INTO lines (lines) VALUES ('optimize')")

    def saying(self, phrase: list[str], scripts: Integers | None) -> Iterator[Line]:
        """Each place where exactly these terms are said in a row."""
        for row in self._matching(phrase[: _OVERLAP + 1], scripts).tolist():
            lines = self._from(row)
            if (first := next(lines, None)) is None:
                continue
            taken, terms = [first], [terms_of(first.text)]
            for at in range(len(terms[0])):
                heard = terms[0][at:]
                for number in itertools.count(1):
                    if len(heard) >= len(phrase) or heard != phrase[: len(heard)]:
                        break
                    if number == len(taken):
                        if (line := next(lines, None)) is None:
                            break
                        taken.append(line)
                        terms.append(terms_of(line.text))
                    heard = heard + terms[number]
                if heard[: len(phrase)] == phrase:
                    yield _joined(taken[:number])
                    break

    def mentioning(self, query: str, scripts: Integers | None, least_share: float, most: int) -> Iterator[Mention]:
        """The lines that have most of a query's terms, in any order and inflection."""
        terms = [term for term in dict.fromkeys(terms_of(query)) if term not in _STOP_WORDS][:_MOST_TERMS]
        found = [rows for term in terms if len(rows := self._matching([term], None, _COMMON)) < _COMMON]
        if not any(map(len, found)):
            return
        weights = np.array([math.log(2 * _COMMON / (1 + len(rows))) for rows in found])
        rows, places, counts = np.unique(np.concatenate(found), return_inverse=True, return_counts=True)
        shares = np.bincount(places, np.repeat(weights / weights.sum(), [*map(len, found)]))
        # A line is indexed with what follows it, so it counts only if it is the last to have that much.
        repeated = np.append((np.diff(rows) == 1) & (np.diff(shares) > -1e-9), False)
        wanted = (shares >= least_share) & ~repeated
        if scripts is not None:
            wanted &= np.isin(rows >> _LINE_BITS, scripts)
        for at in np.flatnonzero(wanted)[np.argsort(-shares[wanted], kind="stable")][:most]:
            with_terms = int(np.searchsorted(rows, rows[at] + _MOST_LINES)) - at
            if lines := list(itertools.islice(self._from(int(rows[at])), with_terms)):
                yield Mention(_joined(lines), float(shares[at]), int(counts[at]))

    def _matching(self, phrase: list[str], scripts: Integers | None, limit: int = -1) -> Integers:
        # Terms hold letters and digits only, so in quotes they are never query syntax.
        rest = "FROM lines WHERE lines MATCH ? LIMIT ?"
        rows = self._store.numbers("rowid", rest, ('"{}"'.format(" ".join(phrase)), limit))
        return rows if scripts is None else rows[np.isin(rows >> _LINE_BITS, scripts)]

    def _from(self, row: int) -> Iterator[Line]:
        """A line and those that follow without a pause."""
        end = None
        for number in itertools.count(row):
            found = self._store.execute("SELECT start, end, text FROM lines WHERE rowid = ?", (number,))
            if not found or (end is not None and not _runs_on(end, found[0][0])):
                return
            end = found[0][1]
            yield Line(row >> _LINE_BITS, *found[0])


def _rows_of(script: int) -> tuple[int, int]:
    return script << _LINE_BITS, (script + 1 << _LINE_BITS) - 1


def _runs_on(end: float, next_start: float) -> bool:
    return next_start - end <= _PAUSE_SECONDS


def _joined(lines: list[Line]) -> Line:
    return lines[0]._replace(end=max(line.end for line in lines), text=" ".join(line.text for line in lines))
