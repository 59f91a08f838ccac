"""Small networks that weigh the measurements of a candidate. `shots.py` and `fit_cuts.py` in benchmarks fit them."""

import functools
import json
from importlib import resources
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kinoseek.core.types import Floats

# Each holds one value for each candidate. Their order is that in which the network was fitted.
Measurements = dict[str, NDArray[Any]]


def as_rows(measurements: Measurements) -> Floats:
    """Shape (candidates, measurements)."""
    return np.array(list(measurements.values()), np.float32).T


def log_odds(network: str, measurements: Measurements) -> Floats:
    """For each candidate, the log odds that it is what the network was fitted to find."""
    hidden_weights, hidden_bias, output_weights, output_bias = _weights(network)
    # Unlike `@`, einsum starts no threads, which would compete with the model's.
    hidden = np.einsum("nm,mh->nh", as_rows(measurements), hidden_weights) + hidden_bias
    return np.maximum(hidden, 0) @ output_weights[:, 0] + output_bias


def probability(network: str, measurements: Measurements) -> Floats:
    centred: Floats = np.tanh(log_odds(network, measurements) / 2)  # the logistic function, without its overflow
    return ((centred + 1) / 2).astype(np.float32)


@functools.cache
def _weights(network: str) -> list[Floats]:
    file = resources.files(__package__) / "weights" / f"{network}.json"
    layers = json.loads(file.read_text("utf-8"))
    return [np.array(part, np.float32) for layer in layers for part in layer]
