"""Place an ordered list of steps in a video, as CrossTask does (Zhukov et al. 2019, arXiv:1903.08225)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kinoseek.core.errors import MediaError, UsageError
from kinoseek.core.progress import OnProgress, no_progress
from kinoseek.core.remote import as_path
from kinoseek.core.types import Clip, Floats, Integers, PathLike
from kinoseek.evaluation.embedding import open_embedder


@dataclass(frozen=True, slots=True)
class Located:
    """The moment of one step."""

    step: str
    time: float
    score: float


def order_steps(scores: Floats) -> Integers:
    """For (seconds, steps) scores, one second a step, strictly increasing, with the greatest total."""
    seconds, steps = scores.shape
    if seconds < steps:
        raise MediaError(f"{steps} steps need a video of at least {steps} s, and this one has {seconds}")
    totals = scores.T.astype(np.float64)  # [k, t]: the best total with step k at second t
    for step in range(1, steps):
        totals[step] += np.concatenate([[-np.inf], np.maximum.accumulate(totals[step - 1])[:-1]])
    chosen = [seconds]
    for row in totals[::-1]:
        chosen.append(int(row[: chosen[-1]].argmax()))
    return np.array(chosen[:0:-1], np.int64)


def locate(
    video: PathLike,
    steps: Sequence[str],
    *,
    model: PathLike | None = None,
    library: PathLike | None = None,
    on_progress: OnProgress = no_progress,
) -> list[Located]:
    """The moment of each step, to the second. Every step is placed, even one that the video lacks."""
    if isinstance(steps, str) or not steps or not all(step.strip() for step in steps):
        raise UsageError("Give the steps as a list of descriptions, none of them empty.")
    with open_embedder(model, "search", library, on_progress) as embedder:
        [outcome] = embedder.seconds([Clip(as_path(video).absolute())])
        if outcome.result is None:
            raise MediaError(f"{outcome.clip}: {outcome.reason}.")
        scores = embedder.floats(outcome.result.data) @ embedder.texts(steps).T
    last = outcome.result.info.duration
    return [
        Located(step, (second + min(second + 1, last)) / 2, round(float(scores[second, number]), 6))
        for number, (step, second) in enumerate(zip(steps, order_steps(scores).tolist(), strict=True))
    ]
