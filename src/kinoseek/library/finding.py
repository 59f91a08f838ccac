"""Join what is seen and what is said into ranked hits, within one scope."""

import dataclasses
import heapq
import itertools
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

import numpy as np

from kinoseek.core.errors import UsageError
from kinoseek.core.remote import as_path, is_at_hand
from kinoseek.core.types import Floats, Integers
from kinoseek.library.hits import Hit, Per
from kinoseek.library.lines import Line, Lines
from kinoseek.library.moments import Moment, Scorer
from kinoseek.library.scope import Scope
from kinoseek.pipeline.store import Store
from kinoseek.signals.picture.index.upkeep import SearchIndex
from kinoseek.signals.picture.ranking import Queries

MOST_SAID = 20_000  # places that a description can rank
_LEAST_CANDIDATES, _CANDIDATES_A_HIT = 400, 8
_TRUSTED_SHARE = 0.5  # of the candidates: past it, the index may have missed better ones
_MENTIONS, _LEAST_SHARE = 30, 0.7
# In units of a record's `spread`, for each of the query's terms that a line has.
_SPOKEN_BONUS, _MOST_BONUS_TERMS = 1.0, 5


class Finder:
    """Holds for as long as the library is unchanged."""

    def __init__(self, store: Store, index: SearchIndex, scope: Scope) -> None:
        self._store, self._lines = store, Lines(store)
        files = scope.files(store)
        self._ids, self.view = files[0] if files else None, index.view(files[1] if files else None)

    def described(
        self, names: Sequence[str], texts: Sequence[str], queries: Queries, per: Per, top: int
    ) -> Iterator[Hit]:
        """Hits by picture. A line that has the words of the query's text lifts its moment."""
        for name, text, query, loose in zip(names, texts, queries, self.view.loose_scores(queries), strict=True):
            scorer = Scorer(self.view, query)
            mentioned = sorted(self._mentioned(text, scorer), key=_worse)
            yield from self._best(name, query, loose, scorer, mentioned, per, top)

    def said(self, phrase: list[str], name: str, query: Queries | None, per: Per, top: int) -> list[Hit]:
        """Where a phrase is said: ranked by picture if there is a query, else in the order of indexing."""
        lines, scorer = self._lines.saying(phrase, self._scripts), Scorer(self.view, query) if query else None
        if scorer is None:
            return self._hits(name, filter(None, (self._spoken(line, None) for line in lines)), [], per, top)
        if len(some := list(itertools.islice(lines, MOST_SAID + 1))) > MOST_SAID:
            raise UsageError(f"Those words are said in over {MOST_SAID} places. Give a longer phrase, or a folder.")
        moments = filter(None, (self._spoken(line, scorer) for line in some))
        return self._hits(name, sorted(moments, key=_worse), [], per, top)

    def _best(
        self, name: str, query: Queries, loose: Floats, scorer: Scorer, mentioned: list[Moment], per: Per, top: int
    ) -> list[Hit]:
        count = max(_LEAST_CANDIDATES, _CANDIDATES_A_HIT * top)
        while True:
            best, everything = self.view.best(query, loose, count), count >= len(self.view)
            seen = (scorer.files if per == "file" else scorer.moments)(best)
            floor = -np.inf if everything else best.scores[int(len(best.scores) * _TRUSTED_SHARE)]
            ranked = heapq.merge(mentioned, seen, key=_worse)
            hits = self._hits(name, itertools.takewhile(lambda m, f=floor: m.score >= f, ranked), mentioned, per, top)  # type: ignore[misc]
            if everything or len(hits) == top:
                return hits
            count *= 4  # a few long shots or files took up the candidates

    def _hits(self, name: str, moments: Iterable[Moment], mentioned: list[Moment], per: Per, top: int) -> list[Hit]:
        hits: list[Hit] = []
        listed: dict[bytes, list[Moment]] = {}
        for moment in moments:
            for path, duration in self._copies(moment):
                earlier = listed.setdefault(path, [])
                if any(per == "file" or (_overlap(moment, other) and (moment.said or other.said)) for other in earlier):
                    continue
                earlier.append(moment)
                lines = (m.said for m in mentioned if m.path == path and (per == "file" or _overlap(m, moment)))
                start, end = (0.0, duration) if per == "file" else (moment.start, moment.end)
                start, end = min(round(start, 3), moment.time), max(round(end, 3), moment.time)
                score, said = round(moment.score, 6), moment.said or next(lines, None)
                hits.append(Hit(name, len(hits) + 1, as_path(path), start, end, moment.time, score, moment.weak, said))
                if len(hits) == top:
                    return hits
        return hits

    def _copies(self, moment: Moment) -> list[tuple[bytes, float]]:
        """Offline copies are listed only when no copy is at hand."""
        rows = self._store.execute(
            "SELECT path, duration, id, script FROM files WHERE content = ? ORDER BY path", (moment.content,)
        )
        rows = [row for row in rows if self._allows(row[2]) and (moment.path is None or row[3] is not None)]
        rows = [row for row in rows if is_at_hand(row[0])] or rows
        return [row[:2] for row in rows if moment.path in (None, row[0])]

    def _allows(self, file: int) -> bool:
        return self._ids is None or file in self._ids[self._ids.searchsorted(file) :][:1]

    @cached_property
    def _scripts(self) -> Integers | None:
        if self._ids is None:
            return None
        pairs = self._store.numbers("script || ',' || id", "FROM files WHERE script NOT NULL")
        return pairs[::2][np.isin(pairs[1::2], self._ids)]

    def _mentioned(self, text: str, scorer: Scorer) -> Iterator[Moment]:
        for line, share, terms in self._lines.mentioning(text, self._scripts, _LEAST_SHARE, _MENTIONS):
            bonus = _SPOKEN_BONUS * min(terms, _MOST_BONUS_TERMS) * share**2
            if moment := self._spoken(line, scorer, bonus):
                yield dataclasses.replace(moment, weak=moment.weak and share < 0.999)

    def _spoken(self, line: Line, scorer: Scorer | None, bonus: float = 0.0) -> Moment | None:
        """None if the line lies past the end of its video, or its file has just left the library."""
        finding = "SELECT path, content, duration FROM files WHERE script = ? AND (duration > ? OR state = 'partial')"
        for path, content, duration in self._store.execute(finding, (line.script, line.start)):
            start, end = line.start, min(line.end, duration) if duration > line.start else line.end
            middle = round((start + end) / 2, 3)
            if scorer is None:
                return Moment(content, start, end, middle, 1.0, False, line.text, path)
            if found := scorer.during(content, start, end):
                seen, spread = found
                time = seen.time if start <= seen.time < end else middle
                return dataclasses.replace(
                    seen, time=time, score=seen.score + bonus * spread, said=line.text, path=path
                )
        return None


def _worse(moment: Moment) -> float:
    return -moment.score


def _overlap(one: Moment, other: Moment) -> bool:
    """By more than the slack between subtitle lines."""
    shared = min(one.end, other.end) - max(one.start, other.start)
    return shared > 0.5 * min(one.end - one.start, other.end - other.start)
