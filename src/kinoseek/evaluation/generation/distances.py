"""The arithmetic of FID, FVD and IS."""

import numpy as np
from numpy.typing import NDArray

_SPLITS = 10
_ROWS_AT_ONCE = 1024

Matrix = NDArray[np.floating]


class Moments:
    """The mean and covariance of feature rows, which come a few at a time and need not fit in memory."""

    def __init__(self) -> None:
        self.count = 0
        self._waiting: list[Matrix] = []
        self._sum: Matrix | float = 0.0
        self._products: Matrix | float = 0.0

    def add(self, rows: Matrix) -> None:
        self.count += len(rows)
        self._waiting.append(rows)
        if sum(map(len, self._waiting)) >= _ROWS_AT_ONCE:
            self._take_in()

    def mean_and_covariance(self) -> tuple[Matrix, Matrix]:
        self._take_in()
        mean = np.asarray(self._sum) / self.count
        return mean, (self._products - self.count * np.outer(mean, mean)) / (self.count - 1)

    def _take_in(self) -> None:
        if self._waiting:
            rows = np.concatenate(self._waiting, dtype=np.float64)
            self._sum = self._sum + rows.sum(0)
            self._products = self._products + rows.T @ rows
            self._waiting = []


def frechet_distance(first: Moments, second: Moments) -> float:
    """The squared distance between two Gaussians (Heusel et al. 2017, arXiv:1706.08500)."""
    first_mean, first_covariance = first.mean_and_covariance()
    second_mean, second_covariance = second.mean_and_covariance()
    # The trace of the root of A B equals that of the root of √A B √A, which is symmetric, so no complex value arises.
    variances, axes = np.linalg.eigh(first_covariance)
    root = axes * np.sqrt(variances.clip(0))
    shared = np.sqrt(np.linalg.eigvalsh(root.T @ second_covariance @ root).clip(0)).sum()
    spread = np.trace(first_covariance) + np.trace(second_covariance) - 2 * shared
    return max(0.0, float(np.sum((first_mean - second_mean) ** 2) + spread))


def inception_score(probabilities: Matrix) -> float:
    """The mean over ten splits of the rows, which must be in random order (Salimans et al. 2016, arXiv:1606.03498)."""
    scores = []
    for split in np.array_split(probabilities, min(_SPLITS, len(probabilities))):
        rows = split.astype(np.float64).clip(np.finfo(np.float64).tiny)
        divergences = (rows * (np.log(rows) - np.log(rows.mean(0)))).sum(1)
        scores.append(np.exp(divergences.mean()))
    return float(np.mean(scores))
