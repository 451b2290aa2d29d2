"""Paired tests between methods, over folds of subjects."""

from typing import Final

import numpy as np
import pandas as pd
import scipy

from fmridecode.stats.intervals import group_interval
from fmridecode.stats.subject_folds import corrected_error

BASELINE: Final = "anatomical"
AUTO = "template-auto"
REFERENCE = "own-maps"
# The answer quotes the first of these that was run, whatever the scores.
HEADLINE_ORDER = (
    AUTO,
    "template-ot",
    "template-procrustes",
    "pairwise-ot",
    "pairwise-procrustes",
)
MIN_FOLDS = 3
ROUNDING = 1e-9
_COLUMNS = [
    "method",
    "baseline",
    "difference",
    "t",
    "dof",
    "p_value",
    "p_holm",
    "headline",
    "ci_low",
    "ci_high",
    "n_subjects",
    "n_improved",
    "n_worse",
]


def paired_tests(scores: pd.DataFrame, baseline: str = BASELINE) -> pd.DataFrame:
    """Two-sided tests of each method's balanced accuracy against the baseline's.

    Folds share training subjects, so their differences are correlated and a plain t test finds too
    much: see `corrected_error`. Without a column ``fold``, each subject is one.

    The `headline` comparison is named in advance, so its `p_holm` is its `p_value`. Holm's
    correction covers the other rows. `ci_low` and `ci_high` bound the difference at 95%,
    uncorrected. They, t and the p values are NaN with fewer than three folds, or where the
    difference is the same in all of them. ``own-maps`` is a reference and has no row.
    """
    methods = list(scores["method"].unique())
    tested = [name for name in methods if baseline in methods and name not in (baseline, REFERENCE)]
    folded = scores.assign(fold=scores.get("fold", scores["subject"]))
    accuracy = folded.pivot(index=["subject", "fold"], columns="method", values="balanced_accuracy")
    rows = [
        {"method": name, "baseline": baseline}
        | _comparison((accuracy[name] - accuracy[baseline]).dropna())
        for name in tested
    ]
    table = pd.DataFrame(rows, columns=_COLUMNS)
    headline = table["method"] == next((name for name in HEADLINE_ORDER if name in tested), None)
    p_holm = table["p_value"].to_numpy(float, copy=True)
    p_holm[~headline] = holm(p_holm[~headline])
    return table.assign(p_holm=p_holm, headline=headline)


def _comparison(differences: pd.Series) -> dict[str, float]:
    folds = differences.index.get_level_values("fold")
    gains = differences.to_numpy()
    row = {
        "difference": differences.mean(),
        "dof": max(folds.nunique() - 1, 0),
        "n_subjects": len(gains),
        "n_improved": np.sum(gains > ROUNDING),
        "n_worse": np.sum(gains < -ROUNDING),
    }
    if folds.nunique() < MIN_FOLDS:
        return row
    error, dof = corrected_error(gains, folds.to_numpy())
    if error <= ROUNDING:
        return row
    t = gains.mean() / error
    low, high = group_interval(gains, folds.to_numpy(), lowest=-1.0)
    return row | {
        "t": t,
        "p_value": 2 * scipy.special.stdtr(dof, -abs(t)),
        "ci_low": low,
        "ci_high": high,
    }


def holm(p_values: np.ndarray) -> np.ndarray:
    """A test that could not be made sorts last, stays NaN and still counts in the family."""
    order = np.argsort(p_values)
    corrected = np.empty_like(p_values)
    corrected[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(corrected, 1)
