"""What every kind of test comes down to: queries, each with the rank that it reached."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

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

    def figures(self) -> Figures:
        return self.figures_of(np.arange(len(self.ranks)))


Sections = dict[str, Trials]
