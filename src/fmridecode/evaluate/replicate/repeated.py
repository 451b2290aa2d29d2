"""Tests between methods that were all scored on the same subjects, each subject on its own data.

Each takes a table with a row per subject and a column per method, and gives rows of `COLUMNS`.
Pairs are tested two-sided, and corrected over all pairs.
"""

from collections.abc import Iterator
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
import scipy

from fmridecode.evaluate.comparisons import ROUNDING, holm
from fmridecode.stats.null import ALPHA

COLUMNS = [
    *("test", "method", "against", "difference", "statistic"),
    *("p_value", "correction", "p_corrected", "remark"),
]
# With fewer subjects: a variance rests on one difference, Friedman's chi-square is a poor
# approximation, and Wilcoxon's least p, 2 / 2^n, is above the level.
LEAST_FOR_ANOVA, LEAST_FOR_FRIEDMAN, LEAST_FOR_WILCOXON = 3, 5, 6

Row = dict[str, Any]


def anova_bonferroni(scores: pd.DataFrame) -> list[Row]:
    """One-way repeated-measures ANOVA, then paired t tests.

    The corrected p of the ANOVA does not assume that all differences have one variance.
    """
    n, k = scores.shape
    whole: Row = {"test": "repeated-measures ANOVA", "correction": "Greenhouse-Geisser"}
    centred = scores.to_numpy() - scores.to_numpy().mean(axis=1, keepdims=True)
    if _testable(whole, centred, LEAST_FOR_ANOVA, spread=True):
        # Centring spent a degree of freedom per subject, which the one-way F does not know of.
        f = scipy.stats.f_oneway(*centred.T).statistic * (k - 1) / k
        covariance = np.cov(centred.T)
        dof = np.array([k - 1, (k - 1) * (n - 1)])
        sphericity = np.trace(covariance) ** 2 / ((k - 1) * np.sum(covariance**2))
        p_value, corrected = scipy.stats.f.sf(f, *dof), scipy.stats.f.sf(f, *(sphericity * dof))
        whole |= {"statistic": f, "p_value": p_value, "p_corrected": corrected}
    pairs = list(_pairs(scores, "paired t", "Bonferroni"))
    for row, differences in pairs:
        if _testable(row, differences, LEAST_FOR_ANOVA, spread=True):
            t, p = scipy.stats.ttest_1samp(differences, 0)
            row |= {"statistic": t, "p_value": p, "p_corrected": min(p * len(pairs), 1)}
    return [whole, *(row for row, _ in pairs)]


def friedman_nemenyi(scores: pd.DataFrame) -> list[Row]:
    """Friedman's test, then Nemenyi's: differences of mean ranks against the studentised range."""
    n, k = scores.shape
    scores = _rounded(scores)
    whole: Row = {"test": "Friedman"}
    rows = [whole]
    ranks = scores.rank(axis="columns").mean()
    if _testable(whole, np.diff(scores), LEAST_FOR_FRIEDMAN):
        whole["statistic"], whole["p_value"] = scipy.stats.friedmanchisquare(*scores.to_numpy().T)
        whole["p_corrected"] = whole["p_value"]
    for row, differences in _pairs(scores, "Nemenyi", "studentised range"):
        if _testable(row, differences, LEAST_FOR_FRIEDMAN):
            q = abs(ranks[row["method"]] - ranks[row["against"]]) / np.sqrt(k * (k + 1) / (12 * n))
            row |= {"statistic": q, "p_corrected": scipy.stats.studentized_range.sf(q, k, np.inf)}
        rows.append(row)
    return rows


def wilcoxon_holm(scores: pd.DataFrame) -> list[Row]:
    """Wilcoxon's signed-rank test of each pair."""
    pairs = list(_pairs(scores, "Wilcoxon", "Holm"))
    enough = int(np.ceil(np.log2(2 * len(pairs) / ALPHA)))
    for row, differences in pairs:
        if _testable(row, differences, LEAST_FOR_WILCOXON):
            row["statistic"], row["p_value"] = scipy.stats.wilcoxon(differences)
            if len(differences) < enough:
                row["remark"] = f"a corrected p of {ALPHA} needs {enough} subjects"
    corrected = holm(np.array([row.get("p_value", np.nan) for row, _ in pairs]))
    return [row | {"p_corrected": p} for (row, _), p in zip(pairs, corrected, strict=True)]


def _pairs(scores: pd.DataFrame, test: str, correction: str) -> Iterator[tuple[Row, np.ndarray]]:
    for method, against in combinations(scores.columns, 2):
        differences = _rounded(scores[method] - scores[against])
        row = {"test": test, "method": method, "against": against, "correction": correction}
        yield row | {"difference": differences.mean()}, differences.to_numpy()


def _testable(row: Row, differences: np.ndarray, least: int, spread: bool = False) -> bool:
    """Whether the test can be made. If not, the row gets the reason."""
    if len(differences) < least:
        row["remark"] = f"the test needs at least {least} subjects, and has {len(differences)}"
    elif abs(differences).max() < ROUNDING:
        row["remark"] = "the methods score the same in every subject"
    elif spread and np.ptp(differences, axis=0).max() < ROUNDING:
        row["remark"] = "the differences are the same in every subject"
    return "remark" not in row


def _rounded(values: Any) -> Any:
    """Equal counts of errors must tie, however their sums were rounded."""
    return values.round(11)
