"""Removing the pattern that all samples of a run share, which belongs to no condition.

That is right only where runs hold about the same mix of classes. Elsewhere a run's mean is signal.
"""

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
    result = np.empty_like(values)
    for rows in pd.Series(runs).groupby(runs).indices.values():
        own = values[rows]
        finite = np.isfinite(own)
        sums = own.sum(axis=0, where=finite, dtype=float)
        result[rows] = own - sums / np.maximum(finite.sum(axis=0), 1)
    return result


def suits_centring(values: np.ndarray, labels: np.ndarray, runs: np.ndarray) -> bool:
    """Whether these training samples gain by it. Only each run's counts of the labels enter.

    With equal mixes nothing can be lost. With slightly different ones, the runs' offsets must
    outweigh the shift that the mixes would bring.
    """
    numbers, codes = pd.factorize(runs)[0], pd.factorize(labels)[0]
    counts = np.zeros((numbers.max() + 1, codes.max() + 1))
    np.add.at(counts, (numbers, codes), 1)
    sizes = counts.sum(axis=1)
    if len(counts) == 1:  # no other run shows that an uneven mix recurs
        return bool(np.ptp(counts) == 0)
    usual = counts.sum(axis=0) / sizes.sum()
    spread = np.sum((counts / sizes[:, None] - usual) ** 2, axis=1)
    between = np.average(spread, weights=sizes) / max(1 - usual @ usual, 1e-12)
    if between > _MOST_BETWEEN:
        return False
    return bool(between < 1e-9 or _offset_ratio(values, numbers) > 2 * between)


def _offset_ratio(values: np.ndarray, runs: np.ndarray) -> float:
    """The variance of the runs' offsets over that within runs, in a typical voxel."""
    values = values[:, :: -(-values.shape[1] // _MOST_COLUMNS)].astype(float)
    n, n_runs = len(values), runs.max() + 1
    within = np.sum(centred(values, runs) ** 2, axis=0)
    between = np.sum((values - values.mean(axis=0)) ** 2, axis=0) - within
    weights = 1 / np.maximum(within + between, 1e-30)
    ratio = (between @ weights / (n_runs - 1)) / max(within @ weights / (n - n_runs), 1e-30)
    return float((ratio - 1) * n_runs / n)


def centring_note(n_centred: int, n_folds: int) -> Note:
    where = "" if n_centred == n_folds else f" in {n_centred} of {n_folds} folds"
    return Note(
        f"Each run's mean pattern was subtracted{where}, since the training runs hold a like mix "
        "of conditions. --no-centre-runs keeps it.",
        centred=True,
    )
