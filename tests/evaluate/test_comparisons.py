import numpy as np
import pandas as pd
import pytest
from scipy import stats

from fmridecode.evaluate.comparisons import paired_tests

BASE = np.array([0.5, 0.6, 0.4, 0.55, 0.45])
GAIN = np.array([0.1, 0.14, 0.08, 0.11, 0.05])


def scores_of(methods):
    table = pd.DataFrame(methods).rename_axis("subject").reset_index()
    return table.melt("subject", var_name="method", value_name="balanced_accuracy")


def test_the_plain_t_is_shrunk_and_holm_steps_down():
    methods = {"anatomical": BASE, "weak": BASE[::-1] + 0.01, "up": BASE + GAIN}
    methods |= {"down": BASE - GAIN, "own-maps": BASE + 2 * GAIN}
    table = paired_tests(scores_of(methods).sample(frac=1, random_state=0)).set_index("method")
    t = stats.ttest_rel(BASE + GAIN, BASE).statistic * np.sqrt(4 / 9)
    p = 2 * stats.t.sf(t, 4)
    assert set(table.index) == {"weak", "up", "down"}
    assert table.loc["up", :"p_holm"].tolist() == pytest.approx(
        ["anatomical", 0.096, t, 4, p, 3 * p]
    )
    assert table.loc["down", :"p_holm"].tolist() == pytest.approx(
        ["anatomical", -0.096, -t, 4, p, 3 * p]
    )
    assert table.loc["weak", "p_holm"] == table.loc["weak", "p_value"]


@pytest.mark.parametrize("named", ["template-auto", "template-ot"])
def test_the_headline_is_chosen_by_name_and_stays_out_of_the_family(named):
    methods = {"anatomical": BASE, "pairwise-ot": BASE + GAIN + 0.1, "other": BASE[::-1] + 0.01}
    table = paired_tests(scores_of(methods | {named: BASE + GAIN})).set_index("method")
    assert table["headline"].tolist() == [False, False, True]
    assert (table["p_holm"] / table["p_value"]).tolist() == pytest.approx([2, 1, 1])


def test_the_gain_has_the_tests_interval_and_counts_of_subjects():
    gains = np.array([0.1, 0.2, 1e-12, -0.05, 0.05])
    row = paired_tests(scores_of({"anatomical": BASE, "other": BASE + gains})).iloc[0]
    interval = stats.t.interval(0.95, 4, gains.mean(), stats.sem(gains) * np.sqrt(9 / 4))
    assert row[["ci_low", "ci_high"]].tolist() == pytest.approx(interval)
    assert row[["n_subjects", "n_improved", "n_worse"]].tolist() == [5, 3, 1]


@pytest.mark.parametrize(
    "other", [BASE + 0.1, BASE, np.append(BASE[:2] + GAIN[:2], [np.nan] * 3)], ids=str
)
def test_no_p_value_without_spread_or_subjects(other):
    table = paired_tests(scores_of({"anatomical": BASE, "other": other, "up": BASE + GAIN}))
    assert table.loc[0, "difference"] == pytest.approx(np.nanmean(other - BASE))
    assert table.loc[0, ["t", "p_value", "p_holm", "ci_low", "ci_high"]].isna().all()
    assert table.loc[1, "p_holm"] == 2 * table.loc[1, "p_value"]


def test_a_folds_subjects_count_as_one():
    gains = GAIN.repeat(2) + np.tile([0.03, -0.03], 5)
    scores = scores_of({"anatomical": BASE.repeat(2), "up": BASE.repeat(2) + gains})
    grouped = paired_tests(scores.assign(fold=scores["subject"] // 2))
    single = paired_tests(scores_of({"anatomical": BASE, "up": BASE + GAIN}))
    pd.testing.assert_frame_equal(grouped.loc[:, :"ci_high"], single.loc[:, :"ci_high"])
    assert grouped.loc[0, "n_improved"] == 10


def test_empty_without_the_baseline():
    table = paired_tests(scores_of({"a": BASE, "b": BASE + GAIN}))
    assert table.shape == (0, 13)
