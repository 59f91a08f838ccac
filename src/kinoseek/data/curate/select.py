"""InternVid's subsets, over the whole table at once."""

import math
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from kinoseek.core.types import Floats, Integers, unit

_MIN_TWIN_COSINE = 0.95  # of two clips' mean vectors
_BANDS = 32
_MAX_EXACT_VECTORS = 20_000
_BLOCK = 2048


def top_share(scores: NDArray[np.floating], share: float) -> NDArray[np.bool_]:
    """FLT: a mask of the highest scores. It has exactly the share, rounded up; of equal scores the earlier win."""
    count = math.ceil(round(share * len(scores), 6))
    if count >= len(scores):
        return np.ones(len(scores), bool)
    lowest = np.partition(scores, -count)[-count]
    kept = scores > lowest
    kept[np.flatnonzero(scores == lowest)[: count - kept.sum()]] = True
    return kept


def diverse_sample(sources: pa.Array, count: int, seed: int) -> Integers:
    """DIV: draw without replacement, each clip weighted by one over its video's number of clips.

    An exponential race gives the same distribution as drawing one by one (Efraimidis and Spirakis 2006).
    """
    videos = pc.dictionary_encode(sources).indices.to_numpy()
    times = np.random.default_rng(seed).standard_exponential(len(videos)) * np.bincount(videos)[videos]
    return np.sort(np.argpartition(times, min(count, len(times)) - 1)[:count]).astype(np.int64)


def earlier_twins(vectors: Floats) -> Integers:
    """For each vector, the first earlier one that is nearly the same, or -1.

    A large set is compared only within buckets of random signs, which keeps the work linear.
    """
    first = np.arange(len(vectors))
    for members in _buckets(vectors):
        for at in range(0, len(members), _BLOCK):
            block = members[at : at + _BLOCK]
            near = vectors[block] @ vectors[members[: at + _BLOCK]].T >= _MIN_TWIN_COSINE
            first[block] = np.minimum(first[block], np.where(near.any(1), members[near.argmax(1)], block))
    return np.where(first < np.arange(len(vectors)), first, -1)


def _buckets(vectors: Floats) -> Iterator[Integers]:
    if len(vectors) <= _MAX_EXACT_VECTORS:
        yield np.arange(len(vectors))
        return
    rng = np.random.default_rng(0)
    bits = int(math.log2(len(vectors) / 500))
    for _ in range(_BANDS):
        sides = vectors @ unit(rng.normal(size=(bits, vectors.shape[1]))).T
        keys = (sides > np.median(sides, 0)) @ (1 << np.arange(bits))
        order = np.argsort(keys, kind="stable")
        yield from np.split(order, np.flatnonzero(np.diff(keys[order])) + 1)
