"""Paired tests between methods, over folds of subjects."""

import numpy as np
import pandas as pd
from scipy.special import stdtr

from fmridecode.stats.subject_folds import corrected_error

BASELINE = "anatomical"
REFERENCE = "own-maps"
MIN_FOLDS = 3
ROUNDING = 1e-9


def paired_tests(scores: pd.DataFrame, baseline: str = BASELINE) -> pd.DataFrame:
    """Two-sided tests of each method's balanced accuracy against the baseline's.

    Folds share training subjects, so their differences are correlated and a plain t test finds too
    much: see `corrected_error`. Without a column ``fold``, each subject is one.

    Returns method, baseline, difference, t, dof, p_value and p_holm (corrected over the rows).
    The t and p values are NaN with fewer than three folds, or where the difference is the same
    in all of them. ``own-maps`` is a reference and has no row.
    """
    methods = list(scores["method"].unique())
    tested = [name for name in methods if baseline in methods and name not in (baseline, REFERENCE)]
    folded = scores.assign(fold=scores.get("fold", scores["subject"]))
    accuracy = folded.pivot(index=["subject", "fold"], columns="method", values="balanced_accuracy")
    rows = [
        (name, baseline, *_corrected_test((accuracy[name] - accuracy[baseline]).dropna()))
        for name in tested
    ]
    table = pd.DataFrame(rows, columns=["method", "baseline", "difference", "t", "dof", "p_value"])
    return table.assign(p_holm=holm(table["p_value"].to_numpy(float)))


def _corrected_test(differences: pd.Series) -> tuple[float, float, int, float]:
    folds, mean = differences.index.get_level_values("fold"), differences.mean()
    if folds.nunique() < MIN_FOLDS:
        return mean, np.nan, max(folds.nunique() - 1, 0), np.nan
    error, dof = corrected_error(differences.to_numpy(), folds.to_numpy())
    t = mean / error if error > ROUNDING else np.nan
    return mean, t, dof, 2 * stdtr(dof, -abs(t))


def holm(p_values: np.ndarray) -> np.ndarray:
    """A test that could not be made sorts last, stays NaN and still counts in the family."""
    order = np.argsort(p_values)
    corrected = np.empty_like(p_values)
    corrected[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(corrected, 1)
