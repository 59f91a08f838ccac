"""Ranks and their summaries, in plain NumPy. A tie always counts against the model."""

from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import NDArray

from kinoseek.core.types import Floats, Integers, Span

Matrix = NDArray[np.floating]
Scorer = Callable[[slice], Matrix]  # some texts' scores against every clip, as (texts, clips)
Figures = dict[str, float]

_BLOCK_SCORES = 20_000_000
_TIE = 1e-5  # relative; equal inputs can round differently in different parts of a matrix product
_RESAMPLES = 1000
DUAL_SOFTMAX_TEMPERATURE = 0.01
_IOUS = (0.3, 0.5, 0.7)
AT_IOU = " at IoU "  # in the name of a figure


class Scores:
    """A texts-by-clips matrix that is made a block at a time, as all of it may not fit in memory."""

    def __init__(self, scorer: Scorer, texts: int, clips: int) -> None:
        self.texts = texts
        self.clips = clips
        whole = scorer(slice(0, texts)) if texts * clips <= _BLOCK_SCORES else None
        self.rows: Scorer = scorer if whole is None else whole.__getitem__

    @classmethod
    def of_vectors(cls, texts: Floats, clips: Floats) -> "Scores":
        return cls(lambda rows: texts[rows] @ clips.T, len(texts), len(clips))

    def blocks(self) -> Iterator[tuple[slice, Matrix]]:
        step = max(1, _BLOCK_SCORES // self.clips)
        for at in range(0, self.texts, step):
            rows = slice(at, at + step)
            yield rows, self.rows(rows)

    def dual_softmax(self, axis: int) -> "Scores":
        """Each score times its softmax over all texts (axis 0) or all clips (axis 1)."""

        def weights(block: Matrix) -> Matrix:
            return np.exp(block.astype(np.float64) / DUAL_SOFTMAX_TEMPERATURE)

        over_texts = sum(weights(block).sum(0) for _, block in self.blocks()) if axis == 0 else None

        def scorer(rows: slice) -> Matrix:
            block = self.rows(rows)
            weighted = weights(block)
            totals = weighted.sum(1, keepdims=True) if over_texts is None else over_texts
            return block * (weighted / totals)

        return Scores(scorer, self.texts, self.clips)


def ranks_in_rows(scores: Matrix, right: Integers) -> Integers:
    """The rank, from 1, of the right column in each row. A score that is not a number ranks last."""
    own = scores[np.arange(len(scores)), right]
    return scores.shape[1] - np.count_nonzero(scores < _tied_from(own)[:, None], axis=1)


def retrieval_ranks(scores: Scores, clip_of_text: Integers) -> tuple[Integers, Integers]:
    """Text to video, a rank for each text; and video to text, the best rank of each captioned clip's texts."""
    to_video = []
    best_own = np.full(scores.clips, -np.inf)
    for rows, block in scores.blocks():
        to_video.append(ranks_in_rows(block, clip_of_text[rows]))
        np.maximum.at(best_own, clip_of_text[rows], block[np.arange(len(block)), clip_of_text[rows]])
    to_text = np.ones(scores.clips, np.int64)
    for rows, block in scores.blocks():
        ahead = ~(block < _tied_from(best_own).astype(block.dtype))
        ahead[np.arange(len(block)), clip_of_text[rows]] = False
        to_text += np.count_nonzero(ahead, axis=0)
    return np.concatenate(to_video), to_text[np.unique(clip_of_text)]


def _tied_from(scores: Matrix) -> Matrix:
    """The lowest score that ties with each."""
    return scores - _TIE * np.abs(scores)


def retrieval_figures(ranks: Integers) -> Figures:
    recalls = {f"R@{k}": 100 * float(np.mean(ranks <= k)) for k in (1, 5, 10)}
    return recalls | {"MedR": float(np.median(ranks)), "MeanR": float(ranks.mean())}


def accuracy_figures(ranks: Integers) -> Figures:
    top1 = 100 * float(np.mean(ranks <= 1))
    top5 = 100 * float(np.mean(ranks <= 5))
    return {"top1": top1, "top5": top5, "mean": (top1 + top5) / 2}


def temporal_iou(first: Span, second: Span) -> float:
    """The time that two spans share, over the time that either covers."""
    shared = min(first[1], second[1]) - max(first[0], second[0])
    covered = max(first[1], second[1]) - min(first[0], second[0])
    return shared / covered if shared > 0 else 0.0


def recall_name(iou: float) -> str:
    return f"R@1{AT_IOU}{iou}"


def moment_figures(ious: NDArray[np.floating]) -> Figures:
    recalls = {recall_name(iou): 100 * float(np.mean(ious >= iou)) for iou in _IOUS}
    return recalls | {"mIoU": 100 * float(ious.mean())}


def intervals(figures: Callable[[Integers], Figures], groups: Integers) -> dict[str, tuple[float, float]]:
    """95% bootstrap intervals. `figures` is given item numbers; items of one group are drawn together."""
    rng = np.random.default_rng(0)
    distinct, group_of_item = np.unique(groups, return_inverse=True)
    draws = []
    for _ in range(_RESAMPLES):
        times_drawn = np.bincount(rng.integers(len(distinct), size=len(distinct)), minlength=len(distinct))
        draws.append(figures(np.repeat(np.arange(len(groups)), times_drawn[group_of_item])))
    bounds = {name: np.percentile([draw[name] for draw in draws], [2.5, 97.5]) for name in draws[0]}
    return {name: (float(low), float(high)) for name, (low, high) in bounds.items()}


def paired_p_value(differences: NDArray[np.floating], groups: Integers) -> float:
    """Two-sided permutation test that two models do equally well, swapping them a group at a time."""
    sums = np.bincount(groups, differences)
    sums = sums[sums != 0]
    rng = np.random.default_rng(0)
    swapped = np.array([sums @ rng.choice([-1.0, 1.0], len(sums)) for _ in range(10 * _RESAMPLES)])
    return float((1 + np.sum(np.abs(swapped) >= abs(sums.sum()) - 1e-9)) / (1 + len(swapped)))
