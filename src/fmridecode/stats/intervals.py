"""95% confidence intervals of a score."""

import numpy as np
import pandas as pd
import scipy

from fmridecode.stats.subject_folds import corrected_error

_QUANTILE = 0.975


def subject_interval(
    codes: np.ndarray, predicted: np.ndarray, runs: np.ndarray, crossed: bool, centred: bool = False
) -> tuple[float, float]:
    """Wilson's interval, for as many independent samples as one subject's predictions are worth.

    Rare classes, and runs that differ more than independent samples would, lower that number.
    Where the runs are `crossed`, each training the others' decoders, any two runs are compared
    twice, which can double the variance. Where they were `centred`, each has one free sample less.
    """
    classes, runs = pd.factorize(codes)[0], pd.factorize(runs)[0]
    hits = (codes == predicted).astype(float)
    counts = np.bincount(classes)
    n_runs = runs.max() + 1
    weights = 1 / (len(counts) * counts[classes])
    score = float(weights @ hits)
    deviations = weights * (hits - (np.bincount(classes, hits) / counts)[classes])
    inflation = len(hits) / max(len(hits) - n_runs, 1) if centred else 1.0
    if n_runs > 1 and deviations.any():
        between = np.sum(np.bincount(runs, deviations) ** 2) * n_runs / (n_runs - 1)
        inflation = max(between / np.sum(deviations**2), inflation)
    pull = scipy.special.ndtri(_QUANTILE) ** 2 * np.sum(weights**2) * inflation * (1 + crossed)
    half = np.sqrt(pull * max(score * (1 - score), 0) + pull**2 / 4)
    low, high = np.clip((score + pull / 2 + np.array([-half, half])) / (1 + pull), 0, 1)
    return min(low, score), max(high, score)


def mean_interval(
    score: float, influences: np.ndarray, runs: np.ndarray, crossed: bool
) -> tuple[float, float]:
    """For a score from -1 to 1, such as r, on Fisher's scale, from each sample's influence on it.

    Runs count as they do in `subject_interval`.
    """
    totals = np.bincount(pd.factorize(runs)[0], influences)
    between = np.sum(totals**2) * len(totals) / max(len(totals) - 1, 1)
    error = np.sqrt(max(between, np.sum(influences**2)) * (1 + crossed)) / len(influences)
    score = float(np.clip(score, -0.999999, 0.999999))
    half = scipy.special.ndtri(_QUANTILE) * error / (1 - score**2)
    return float(np.tanh(np.arctanh(score) - half)), float(np.tanh(np.arctanh(score) + half))


def group_interval(
    scores: np.ndarray, folds: np.ndarray | None = None, lowest: float = 0.0
) -> tuple[float, float]:
    """Student's interval for the mean over subjects; NaN where their scores do not vary.

    Where subjects lie in `folds`, each training the others' decoders, the variance is corrected.
    """
    plain = scores.std(ddof=1) / np.sqrt(len(scores)), len(scores) - 1
    error, dof = plain if folds is None else corrected_error(scores, folds)
    if error < 1e-9:
        return np.nan, np.nan
    half = scipy.special.stdtrit(dof, _QUANTILE) * error
    return max(scores.mean() - half, lowest), min(scores.mean() + half, 1.0)
