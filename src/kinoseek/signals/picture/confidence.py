"""How a picture's score for a query becomes the odds that it is a real match."""

from typing import NamedTuple

import numpy as np

from kinoseek.signals.picture.queries import EXAMPLE_WEIGHT
from kinoseek.signals.picture.ranking import HUB_CORRECTION, QueryVectors
from kinoseek.signals.picture.records import Records
from kinoseek.signals.retrieval import Query

_EXAMPLE_BORDER = 0.75  # similarity to an example picture
_MIXED_EXAMPLE_BORDER = 0.65  # words that come with an example ask for something that differs from it
_EXAMPLE_UNIT = 0.03
_TEXT_MARGIN = 0.5
_TEXT_UNIT = 0.4


class Calibration(NamedTuple):
    """A straight line from one query's scores to log odds, so that confidence never changes their order."""

    border: float  # the score at which a match is as likely real as not
    unit: float  # of score, for each unit of log odds

    def log_odds(self, score: float) -> float:
        return (score - self.border) / self.unit


def calibrate(query: Query, vectors: QueryVectors, best: Records) -> Calibration:
    """`best` are the query's best records."""
    if not query.description:
        return Calibration(_EXAMPLE_BORDER, _EXAMPLE_UNIT)
    typical = float(best["typical"].mean())
    spread = float(best["spread"].mean())
    text = Calibration(typical + _TEXT_MARGIN * spread, _TEXT_UNIT * spread)
    if query.example is None:
        return text._replace(border=text.border - HUB_CORRECTION * typical)
    shrinking = float(1 / np.hypot(1, EXAMPLE_WEIGHT))
    border = text.border + EXAMPLE_WEIGHT * _MIXED_EXAMPLE_BORDER
    return Calibration(shrinking * border, shrinking * (text.unit + EXAMPLE_WEIGHT * _EXAMPLE_UNIT))
