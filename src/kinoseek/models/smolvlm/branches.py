"""Write many replies at once, as the branches of one sequence.

Each token attends only to the tokens on its own path. So the picture is read once for all prompts, replies that begin
alike share their beginning, and no keys or values are ever copied.
"""

import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from kinoseek.core.types import Floats
from kinoseek.models.conversation import MIN_ODDS, TEMPERATURE

# From new tokens' vectors, what each of them sees, and which of them are wanted, to the logits that follow those.
Step = Callable[[Floats, NDArray[np.bool_], Sequence[int]], Floats]

_ENOUGH_FINISHED = 0.5  # the other draws would take as many steps again, and are too wordy to be chosen


@dataclass
class Branch:
    """A reply in the making, which `draws` of the draws have led to."""

    prompt: int
    draws: int
    path: list[int]  # the places in the sequence that it follows
    tokens: list[int] = field(default_factory=list)
    is_finished: bool = False


def grow(
    step: Step,
    token_vectors: Floats,
    trunk: Floats,
    prompts: Sequence[list[int]],
    *,
    draws: int,
    min_tokens: int,
    max_tokens: int,
    ends: Collection[int],
) -> list[Branch]:
    """The replies to prompts that all follow the vectors of `trunk`. Each ends with its first token among `ends`."""
    vectors = np.concatenate([trunk, *(token_vectors[prompt] for prompt in prompts)])
    visible = np.tri(len(vectors), dtype=bool)
    growing = []
    length = len(trunk)
    for number, prompt in enumerate(prompts):
        visible[length:, len(trunk) : length] = False
        growing.append(Branch(number, draws, [*range(len(trunk)), *range(length, length + len(prompt))]))
        length += len(prompt)
    logits = step(vectors, visible, [branch.path[-1] for branch in growing])

    rng = np.random.default_rng(0) if draws > 1 else None
    finished: list[Branch] = []
    while True:
        if len(growing[0].tokens) < min_tokens:
            logits[:, list(ends)] = -np.inf
        twigs = [
            Branch(branch.prompt, count, branch.path, [*branch.tokens, token], token in ends)
            for branch, row in zip(growing, logits, strict=True)
            for token, count in _next_tokens(row, branch.draws, rng)
        ]
        finished += [twig for twig in twigs if twig.is_finished]
        growing = [twig for twig in twigs if not twig.is_finished]
        is_enough = sum(branch.draws for branch in finished) >= _ENOUGH_FINISHED * draws * len(prompts)
        if is_enough or len(growing[0].tokens) >= max_tokens:
            return finished + growing
        visible = np.zeros((len(growing), length + len(growing)), bool)
        for number, branch in enumerate(growing):
            branch.path = [*branch.path, length + number]
            visible[number, branch.path] = True
        length += len(growing)
        logits = step(token_vectors[[branch.tokens[-1] for branch in growing]], visible, range(len(growing)))


def _next_tokens(logits: Floats, draws: int, rng: np.random.Generator | None) -> list[tuple[int, int]]:
    """Tokens, and how many draws give each. The draws are evenly spaced, so that a few stand well for the whole."""
    if rng is None:
        return [(int(logits.argmax()), draws)]
    best = logits.max()
    likely = np.flatnonzero(logits > best + math.log(MIN_ODDS))
    likely = likely[np.argsort(-logits[likely])]
    bounds = np.cumsum(np.exp((logits[likely] - best).astype(np.float64) / TEMPERATURE))
    points = (np.arange(draws) + rng.random()) / draws * bounds[-1]
    tokens, counts = np.unique(likely[np.searchsorted(bounds, points)], return_counts=True)
    return list(zip(tokens.tolist(), counts.tolist(), strict=True))
