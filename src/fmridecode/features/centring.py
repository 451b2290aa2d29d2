"""Removing the pattern that all samples of a run share, which belongs to no condition.

That is right only where runs hold about the same mix of classes. Elsewhere a run's mean is signal.
"""

from functools import cached_property

import numpy as np
import pandas as pd

from fmridecode.log import Note

# Of the labels' variance, the share that may lie between runs. With one class a run it is 1.
_MOST_BETWEEN = 0.2
# A run with under this share of the usual samples is a part of one, with a mix of its own.
LEAST_OF_A_RUN = 0.6
_MOST_COLUMNS = 2048


def centred(values: np.ndarray, runs: np.ndarray) -> np.ndarray:
    """A copy in which each run's finite values have a mean of zero."""
    numbers = pd.factorize(runs)[0]
    result = np.empty_like(values)
    for number in range(numbers.max() + 1):
        rows = np.flatnonzero(numbers == number)
        own = values[rows]
        mean = own.mean(axis=0, dtype=float)
        if not np.isfinite(mean).all():
            finite = np.isfinite(own)
            mean = own.sum(axis=0, where=finite, dtype=float) / np.maximum(finite.sum(axis=0), 1)
        result[rows] = own - mean
    return result


class Centring:
    """Decides for a fold whether to centre. Of the labels, only its training runs' counts enter."""

    def __init__(self, values: np.ndarray, runs: np.ndarray) -> None:
        self._runs = pd.factorize(runs)[0]
        self._sizes = np.bincount(self._runs)
        self._values = values

    def suits(self, train: np.ndarray, y_train: np.ndarray, test: np.ndarray) -> bool:
        """For class codes, or (n, m) numbers.

        With equal mixes nothing can be lost. With slightly different ones, the runs' offsets must
        outweigh the shift that the mixes would bring.
        """
        runs, numbers = np.unique(self._runs[train], return_inverse=True)
        least = max(LEAST_OF_A_RUN * np.median(self._sizes[runs]), 2)
        if (self._sizes[self._runs[test]] < least).any():
            return False
        between = (_between_classes if y_train.ndim == 1 else _between_numbers)(numbers, y_train)
        if between > _MOST_BETWEEN:
            return False
        return bool(between < 1e-9 or self._offset_ratio(runs) > 2 * between)

    @cached_property
    def _moments(self) -> tuple[np.ndarray, np.ndarray]:
        """Each run's means, and sums of squares about them, in a sample of the voxels."""
        values = self._values[:, :: -(-self._values.shape[1] // _MOST_COLUMNS)]
        by_run = [values[self._runs == run].astype(float) for run in range(len(self._sizes))]
        means = np.array([own.mean(axis=0) for own in by_run])
        return means, np.array([own.var(axis=0) * len(own) for own in by_run])

    def _offset_ratio(self, runs: np.ndarray) -> float:
        """The variance of these runs' offsets over that within them, in a typical voxel."""
        means, squares = (moment[runs] for moment in self._moments)
        sizes = self._sizes[runs]
        within = squares.sum(axis=0) / (sizes.sum() - len(runs))
        between = sizes @ (means - sizes @ means / sizes.sum()) ** 2 / (len(runs) - 1)
        weights = 1 / np.maximum(
            within * (sizes.sum() - len(runs)) + between * (len(runs) - 1), 1e-30
        )
        ratio = between @ weights / max(within @ weights, 1e-30)
        return float((ratio - 1) / sizes.mean())


def _between_classes(runs: np.ndarray, codes: np.ndarray) -> float:
    """The share of the class indicators' variance that lies between the runs."""
    counts = np.zeros((runs.max() + 1, codes.max() + 1))
    np.add.at(counts, (runs, codes), 1)
    counts = counts[:, counts.any(axis=0)]
    if len(counts) == 1:  # no other run shows that an uneven mix recurs
        return float(np.ptp(counts) > 0)
    sizes = counts.sum(axis=1)
    usual = counts.sum(axis=0) / sizes.sum()
    spread = np.sum((counts / sizes[:, None] - usual) ** 2, axis=1)
    return float(np.average(spread, weights=sizes) / max(1 - usual @ usual, 1e-12))


def _between_numbers(runs: np.ndarray, vectors: np.ndarray) -> float:
    total = np.sum((vectors - vectors.mean(axis=0)) ** 2)
    return float(1 - np.sum(centred(vectors, runs) ** 2) / max(total, 1e-300))


def centring_note(n_centred: int, n_folds: int) -> Note:
    where = "" if n_centred == n_folds else f" in {n_centred} of {n_folds} folds"
    return Note(
        f"Each run's mean pattern was subtracted{where}, since the training runs hold a like mix "
        "of conditions. --no-centre-runs keeps it.",
        centred=True,
    )
