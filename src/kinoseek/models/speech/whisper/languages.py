"""Notice where the language changes within a window. Whisper would translate the rest into one language.

The decoder names the language of each part while it may look at that part only, so nothing is encoded twice.
"""

import itertools
import math
from collections.abc import Sequence

import numpy as np

from kinoseek.core.types import Floats, Span
from kinoseek.models.speech.whisper.checkpoint import POSITION_SECONDS, POSITIONS, Checkpoint
from kinoseek.models.speech.whisper.network import Batch

_MIN_PART_SECONDS = 2.0
_MAX_FOREIGN_PROBABILITY = 0.1  # of the window's main language, in a part that is in another


def parts_between(joints: Sequence[float], seconds: float) -> list[Span]:
    """A window in a few parts that are long enough to tell a language by, cut only where it was joined."""
    edges = [0.0]
    for joint in joints:
        if min(joint - edges[-1], seconds - joint) >= _MIN_PART_SECONDS:
            edges.append(joint)
    return list(itertools.pairwise([*edges, seconds]))


def spans_by_language(batch: Batch, checkpoint: Checkpoint, parts_of_rows: list[list[Span]]) -> list[list[Span]]:
    """For each row, its parts joined into runs of one language."""
    max_parts = max(map(len, parts_of_rows))
    if not checkpoint.languages or max_parts == 1:
        return [[(0.0, parts[-1][1])] for parts in parts_of_rows]
    logits = np.empty((len(parts_of_rows), max_parts, len(checkpoint.languages)), np.float32)
    for number in range(max_parts):
        visible = np.zeros((len(parts_of_rows), POSITIONS), np.bool_)
        for row, parts in enumerate(parts_of_rows):
            start, end = parts[min(number, len(parts) - 1)]
            visible[row, int(start / POSITION_SECONDS) : math.ceil(end / POSITION_SECONDS)] = True
        logits[:, number] = batch.first_logits(checkpoint.start_token, visible)[:, list(checkpoint.languages)]
    odds = np.exp(logits - logits.max(axis=2, keepdims=True))
    probabilities = odds / odds.sum(axis=2, keepdims=True)
    return [_runs(parts, row[: len(parts)]) for parts, row in zip(parts_of_rows, probabilities, strict=True)]


def _runs(parts: list[Span], probabilities: Floats) -> list[Span]:
    """From the (parts, languages) probabilities."""
    main_language = probabilities.sum(axis=0).argmax()
    is_mixed = probabilities[:, main_language].min() < _MAX_FOREIGN_PROBABILITY
    changes = (np.flatnonzero(np.diff(probabilities.argmax(axis=1))) + 1).tolist() if is_mixed else []
    return list(itertools.pairwise([0.0, *(parts[number][0] for number in changes), parts[-1][1]]))
