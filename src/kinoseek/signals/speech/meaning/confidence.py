"""How likely a passage is what a query asks for: a logistic model, fitted by `benchmarks/spoken.py fit`."""

import math
from typing import NamedTuple

import numpy as np

from kinoseek.core.types import Floats

SIMILARITY_WEIGHT = 13.95
_WEIGHTS = (-0.6, 0.71, -3.67)  # of the circumstances, in their order
_INTERCEPT = -5.53
# Talk about a thing must stay below a clear sight of it, however like the query it is.
_SOFT_CAP = 0.7
_MAX_CONFIDENCE = 0.8


class Circumstances(NamedTuple):
    """What, besides a passage's similarity, tells a real match from a chance one."""

    log_passages: float  # among more, a chance match comes closer
    log_query_bytes: float  # a word or two is near to many things
    caption_likeness: float  # a query that reads like a caption more often asks for a picture

    @classmethod
    def of(cls, passage_count: int, query: str, caption_likeness: float) -> "Circumstances":
        # The bounds are those of what the model was fitted on.
        query_bytes = min(max(len(query.encode(errors="replace")), 4), 100)
        return cls(math.log(max(passage_count, 10)), math.log(query_bytes), caption_likeness)

    @property
    def offset(self) -> float:
        """The log odds of a passage whose similarity is 0."""
        return _INTERCEPT + float(np.dot(_WEIGHTS, self))

    def similarity_for(self, confidence: float) -> float:
        return (math.log(confidence / (1 - confidence)) - self.offset) / SIMILARITY_WEIGHT

    def confidences(self, similarities: Floats) -> Floats:
        chances = 1 / (1 + np.exp(-(SIMILARITY_WEIGHT * similarities.astype(np.float64) + self.offset)))
        return np.interp(chances, [0, _SOFT_CAP, 1], [0, _SOFT_CAP, _MAX_CONFIDENCE])
