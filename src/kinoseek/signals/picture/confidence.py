"""How a picture's score for a query becomes the odds that it is a real match.

`benchmarks/confidence.py fit` gives the weights, by logistic regression on right first hits and absent subjects.
"""

import math
from typing import NamedTuple

import numpy as np

from kinoseek.core.types import Floats
from kinoseek.models.encoder import Encoder
from kinoseek.models.naming import DEFAULT_MODEL
from kinoseek.signals.picture.queries import EXAMPLE_WEIGHT, EmbeddedQuery, Exclusion
from kinoseek.signals.picture.ranking import HUB_CORRECTION
from kinoseek.signals.picture.records import Records, vectors_of
from kinoseek.signals.retrieval import Query


class Features(NamedTuple):
    """What tells a real match from the nearest thing. A second `Features` holds the weight of each."""

    score: float  # in spreads, above what a picture's nearest captions of the bank reach
    distance: float  # of the query from the bank's mean caption; those far from it score high for anything
    length: float  # the logarithm of its number of words
    library: float  # the logarithm of the number of records searched, among which the best chance match rises
    constant: float = 1.0


WEIGHTS = Features(score=3.13, distance=-6.53, length=0.87, library=-0.26, constant=6.33)

_MIN_DISTANCE = 0.8  # the bank's own captions average 1
_MAX_DISTANCE = 1.5
_MAX_WORDS = 16
_MIN_RECORDS = 20
_FITTED_RECORDS = 2000
_LARGE_LIBRARY_SHARE = 0.5  # past the sizes fitted; a larger library holds more real matches too
_EXAMPLE_BORDER = 0.75  # similarity to an example picture
_MIXED_EXAMPLE_BORDER = 0.65  # words that come with an example ask for something that differs from it
_EXAMPLE_UNIT = 0.03
_EXCLUSION_BORDER = -0.65  # as `Features.score`
_LONE_EXCLUSION_BORDER = -0.2


class Calibration(NamedTuple):
    """A straight line from one query's scores to log odds, so that confidence never changes their order."""

    border: float  # the score at which a match is as likely real as not
    unit: float  # of score, for each unit of log odds

    def log_odds(self, score: float) -> float:
        return (score - self.border) / self.unit


class Yardstick:
    """A model's own levels of similarity, through which the weights carry over to other models."""

    def __init__(self, encoder: Encoder, sample: Records) -> None:
        """Only the default model's levels are known beforehand. Another's are taken from a `sample` of the library."""
        is_default = encoder.ref.name == DEFAULT_MODEL and encoder.adapter is None
        self._typical = 0.0857 if is_default else float(sample["typical"].mean())
        self._spread = 0.0376 if is_default else float(sample["spread"].mean())
        self._mean_caption = encoder.bank.mean(0)
        self._usual_distance = max(float(np.linalg.norm(encoder.bank - self._mean_caption, axis=1).mean()), 1e-6)

    def features(self, query: Query, description: Floats, score: float, records: int) -> Features:
        distance = float(np.linalg.norm(description - self._mean_caption)) / self._usual_distance
        beyond = math.log(max(1.0, records / _FITTED_RECORDS))
        return Features(
            score=self._in_spreads(score),
            distance=min(max(distance, _MIN_DISTANCE), _MAX_DISTANCE),
            length=math.log(min(len(query.description.split()), _MAX_WORDS)),
            library=math.log(max(records, _MIN_RECORDS)) - (1 - _LARGE_LIBRARY_SHARE) * beyond,
        )

    def calibrate(self, query: Query, embedded: EmbeddedQuery, records: int) -> Calibration:
        if embedded.description is None:
            return Calibration(_EXAMPLE_BORDER, _EXAMPLE_UNIT)
        unit = self._spread / WEIGHTS.score
        border = -unit * float(np.dot(WEIGHTS, self.features(query, embedded.description, 0.0, records)))
        if query.example is None:
            return Calibration(border, unit)
        # The two vectors were added and scaled to length one, so their borders and units are too.
        shrinking = 1 / float(np.linalg.norm(embedded.description + EXAMPLE_WEIGHT * query.example.vector))
        border += HUB_CORRECTION * self._typical + EXAMPLE_WEIGHT * _MIXED_EXAMPLE_BORDER
        return Calibration(shrinking * border, shrinking * (unit + EXAMPLE_WEIGHT * _EXAMPLE_UNIT))

    def shows(self, exclusion: Exclusion, records: Records) -> bool:
        """Whether what is excluded is seen in a quarter of some records."""
        scores = vectors_of(records) @ (exclusion.alone + exclusion.added) - HUB_CORRECTION * records["typical"]
        border = _EXCLUSION_BORDER if exclusion.added.any() else _LONE_EXCLUSION_BORDER
        return self._in_spreads(float(np.quantile(scores, 0.75))) > border

    def _in_spreads(self, score: float) -> float:
        return (score - (1 - HUB_CORRECTION) * self._typical) / self._spread
