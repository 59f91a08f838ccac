"""What every kind of test comes down to: queries, each with the rank that it reached."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from kinoseek.core.types import Clip, Integers
from kinoseek.evaluation.metrics import Figures


@dataclass(frozen=True)
class Miss:
    """A query whose right answer did not come first."""

    query: str
    rank: int
    right: Clip
    instead: Clip | str  # what came first


@dataclass(frozen=True)
class Trials:
    """One section of a test. Where a query is only right or wrong, its rank is 1 or 2."""

    ranks: Integers
    groups: Integers  # trials on one clip are not independent
    figures_of: Callable[[Integers], Figures]  # of the trials with these numbers
    headline: str  # the figure that counts the first ranks, on which models are compared
    miss: Callable[[int], Miss] | None = None
    scores: NDArray[np.floating] | None = None  # where the headline is their mean, and the ranks say nothing
    totals: Figures = field(default_factory=dict)  # figures of the whole set, which resampling would bias

    @classmethod
    def of_scores(cls, name: str, scores: NDArray[np.floating], totals: Figures) -> "Trials":
        """Independent trials that each have a score."""
        each = np.arange(len(scores))
        return cls(np.ones_like(each), each, lambda at: {name: float(scores[at].mean())}, name, None, scores, totals)

    @property
    def merits(self) -> NDArray[np.floating]:
        """Each trial's part in the headline, on which two models are paired."""
        return (self.ranks == 1).astype(float) if self.scores is None else self.scores

    def figures(self) -> Figures:
        return self.figures_of(np.arange(len(self.ranks))) | self.totals


Sections = dict[str, Trials]
