"""What a search asks of each signal, and what it gets back."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from kinoseek.core.types import Floats, Integers, Span
from kinoseek.library.tracks import EVERY_LOCATION

Cuts = NDArray[np.float64]  # (transitions, 2): when the old shot ends, and when the new one begins
Remembered = TypeVar("Remembered")

NO_CUTS: Cuts = np.empty((0, 2))


@dataclass(frozen=True, eq=False)
class Example:
    """A picture to find the like of, as its vector."""

    name: str
    vector: Floats

    def __str__(self) -> str:
        return self.name


@dataclass(frozen=True)
class Phrase:
    """Words that a hit must have: in the signal that is named, or else in any."""

    words: str
    signal: str | None = None


@dataclass(frozen=True, eq=False)
class Query:
    """A parsed query. Any of its parts may be empty."""

    name: str  # as the user gave it
    description: str = ""  # what to look for, without what is excluded
    wording: str = ""  # the same with "without X" left in, as that may be part of a line
    example: Example | None = None
    required: tuple[Phrase, ...] = ()
    excluded: tuple[str, ...] = ()
    one_per_asset: bool = False  # only each asset's best moment is wanted


@dataclass(frozen=True, slots=True)
class Match:
    """One signal's reason to think that a span of an asset answers a query."""

    asset: int
    kind: str  # of evidence, as users see it: `picture`, `speech`, `text`, `name` or `note`
    log_odds: float  # that this alone makes a real match; under 0 it is weak
    span: Span | None = None  # None: it speaks of the asset as a whole
    time: float | None = None  # the best instant; by default the span's middle
    text: str | None = None
    location: int = EVERY_LOCATION  # the one copy that it holds for, such as the one with that name
    lift: float = 0.0  # log odds that it adds to a moment which other evidence has found
    snaps: bool = False  # whether the span's edges are rough, and belong on any cut nearby
    score: float | None = None  # on the signal's own scale, if users know one
    score_per_log_odds: float = 1.0


@dataclass(frozen=True, eq=False)
class Scope:
    """The part of a library that a search may see. A new one is made whenever the library changes."""

    assets: Integers | None  # in rising order; None stands for all
    cuts: Callable[[int], Cuts]
    _remembered: dict[object, object] = field(default_factory=dict)

    def allows(self, assets: Integers) -> NDArray[np.bool_]:
        return np.ones(len(assets), bool) if self.assets is None else np.isin(assets, self.assets)

    def remember(self, key: object, make: Callable[[], Remembered]) -> Remembered:
        """Keep something that a retriever has worked out for this scope, for as long as the scope lasts."""
        if key not in self._remembered:
            self._remembered[key] = make()
        return self._remembered[key]  # type: ignore[return-value]


class Retriever:
    """Searches one signal of one open library. Threads share it. It overrides only what it can answer."""

    def warm_up(self, scope: Scope) -> None:
        """Load now what the first search would."""

    def prepare(self, queries: Sequence[Query], scope: Scope) -> None:
        """Called first, in a thread of its own. The place to load a model, and to embed many queries together."""

    def matches(self, query: Query, scope: Scope, count: int) -> list[Match]:
        """The best `count` for a query's description or example. Giving fewer says that there are no more."""
        return []

    def rate(self, query: Query, scope: Scope, asset: int, span: Span | None) -> list[Match]:
        """Its own view of a span that another signal found; or, with no span, the asset's best few moments."""
        return []

    def find(self, words: str, scope: Scope) -> Iterable[Match]:
        """Every place that has a phrase, lazily, the surest first."""
        return ()

    def has(self, words: str, query: Query, scope: Scope, asset: int, span: Span) -> bool:
        """Whether a span has what a query excludes."""
        return False

    def cuts(self, asset: int) -> Cuts:
        return NO_CUTS

    def gap(self, scope: Scope) -> str | None:
        """If some files cannot be searched by this signal: how many, and how to add it."""
        return None

    def is_stale(self, scope: Scope) -> bool:
        """Whether what it remembers in a scope must be worked out again, though the catalogue has not changed."""
        return False


def log_odds_of(confidence: float) -> float:
    return math.log(confidence / (1 - confidence)) if confidence > 0 else -math.inf
