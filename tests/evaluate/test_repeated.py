from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from fmridecode.evaluate.replicate.repeated import anova_bonferroni, friedman_nemenyi, wilcoxon_holm

TESTS = {anova_bonferroni: 3, friedman_nemenyi: 5, wilcoxon_holm: 6}


def table(values):
    return pd.DataFrame(values, columns=list("abcde")[: np.shape(values)[1]])


@pytest.fixture
def scores(rng):
    return table(rng.random((9, 1)) + rng.normal([0, 0.02, 0.1], [0.01, 0.03, 0.09], (9, 3)))


def test_the_anova_is_that_of_a_model_with_a_term_per_subject(scores):
    whole, first, *_ = anova_bonferroni(scores)
    values = scores.to_numpy()
    subjects, methods = np.repeat(np.eye(9), 3, axis=0), np.tile(np.eye(3), (9, 1))[:, 1:]
    reduced, full = (
        np.linalg.lstsq(design, values.ravel())[1][0]
        for design in (subjects, np.hstack([subjects, methods]))
    )
    f = (reduced - full) / 2 / (full / 16)
    assert (whole["statistic"], whole["p_value"]) == pytest.approx((f, stats.f.sf(f, 2, 16)))
    contrasts = np.array([[1, -1, 0] / np.sqrt(2), [1, 1, -2] / np.sqrt(6)])
    roots = np.linalg.eigvalsh(np.cov(contrasts @ values.T))
    epsilon = roots.sum() ** 2 / (2 * np.sum(roots**2))
    assert whole["p_corrected"] == pytest.approx(stats.f.sf(f, 2 * epsilon, 16 * epsilon))
    expected = stats.ttest_rel(scores["a"], scores["b"]).pvalue
    assert first["p_corrected"] == pytest.approx(min(3 * expected, 1))


def test_nemenyi_follows_the_difference_of_mean_ranks(rng):
    whole, near, far, _ = friedman_nemenyi(table(np.arange(3) + rng.random((8, 3))))
    assert (whole["statistic"], whole["p_value"]) == pytest.approx((16, np.exp(-8)))
    # With 8 subjects a mean rank has a standard error of 1 / sqrt(8); under the null they are
    # exchangeable, so the largest gap is the range of three normal numbers.
    ranges = np.ptp(rng.normal(size=(200_000, 3)), axis=1) / np.sqrt(8)
    assert near["p_corrected"] == pytest.approx(np.mean(ranges > 1), rel=0.03)
    assert far["p_corrected"] < 0.001


def test_wilcoxon_is_exact_and_says_what_six_subjects_cannot_show(scores):
    differences = (scores["a"] - scores["c"])[:6]
    signs = np.array(list(product([-1, 1], repeat=6)))
    ranks = differences.abs().rank().to_numpy()
    expected = np.mean(abs(signs @ ranks) >= abs(np.sign(differences) @ ranks))
    row = wilcoxon_holm(scores[:6])[1]
    assert row["p_value"] == pytest.approx(expected)
    assert row["p_corrected"] >= 3 * 2 / 2**6
    assert "needs 7 subjects" in row["remark"]


@pytest.mark.parametrize(("test", "least"), TESTS.items())
def test_too_few_subjects_and_equal_scores_are_said(scores, test, least):
    for n in (1, least - 1):
        for row in test(scores[:n]):
            assert row["remark"] == f"the test needs at least {least} subjects, and has {n}"
            assert np.isnan(row.get("p_corrected", np.nan))
    assert all(0 <= row["p_corrected"] <= 1 for row in test(scores[:least]))
    same = table([[0.3, 0.1 + 0.2, 0.3]] * 8)
    assert all("score the same" in row["remark"] for row in test(same))


@pytest.mark.parametrize("test", [anova_bonferroni, friedman_nemenyi])
def test_equal_methods_are_seldom_told_apart(rng, test):
    found = [test(table(rng.binomial(24, 0.25, (7, 3)) / 24)) for _ in range(150)]
    alarms = [any(row.get("p_corrected", 1) < 0.05 for row in rows[1:]) for rows in found]
    assert np.mean(alarms) < 0.05 + 2 * np.sqrt(0.05 * 0.95 / 150)


def test_a_constant_difference_has_no_t(scores):
    rows = anova_bonferroni(table(scores[["a"]].to_numpy() + np.array([0, 0.1, 0.2])))
    assert all("differences are the same" in row["remark"] for row in rows)
