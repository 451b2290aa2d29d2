import numpy as np
import pandas as pd
import pytest
from scipy import stats

from fmridecode.evaluate.result import Evaluation
from fmridecode.evaluate.significance import add_group_tests
from fmridecode.stats.null import full_null

SCORES = np.array([0.6, 0.7, 0.55, 0.8, 0.65, 0.75])


def scores_of(values, **columns):
    fixed = {"method": "linear", "metric": "balanced_accuracy", "chance": 0.5, "auc": 0.8}
    own = {"score": values, "balanced_accuracy": values, "p_value": np.where(values > 0.6, 0.01, 1)}
    return pd.DataFrame({"subject": list("abcdef"[: len(values)]), **fixed, **own, **columns})


def group_of(scores, confounded="", nulls=None, tested=True):
    place = pd.DataFrame({"subject": list("abcdef")})
    place["confounded"] = place["subject"].isin(list(confounded))
    evaluation = Evaluation("within", {"scores": scores, "place": place})
    add_group_tests(evaluation, nulls or {}, tested)
    return evaluation.tables["group"]


def t_test(values):
    return stats.ttest_1samp(values, 0.5, alternative="greater").pvalue


def test_subjects_are_the_units():
    row = group_of(scores_of(SCORES), nulls={"linear": full_null(0.7, np.zeros(99))}).iloc[0]
    assert row["p_value"] == pytest.approx(t_test(SCORES))
    assert row[["p_corrected", "p_any", "n_significant"]].tolist() == [1 / 64, 0.01, 4]
    assert row[["score", "auc"]].tolist() == pytest.approx([0.675, 0.8])
    assert 0.3 < row["prevalence_low"] < 0.32


def test_regions_that_some_subjects_lack():
    regions = {"v1": SCORES, "a1": SCORES[:4] - 0.15, "m1": SCORES[:1]}
    group = group_of(pd.concat([scores_of(values, roi=roi) for roi, values in regions.items()]))
    assert group[["roi", "n_subjects"]].to_numpy().tolist() == [["v1", 6], ["a1", 4], ["m1", 1]]
    assert group["p_value"][1] == pytest.approx(t_test(regions["a1"]))
    assert (group["p_corrected"] >= group["p_value"]).tolist() == [True, True, False]
    assert group.loc[2, ["p_value", "p_corrected"]].isna().all()


def test_confounded_subjects_are_left_out_of_the_tests():
    assert group_of(scores_of(SCORES), "ab")["p_value"][0] == pytest.approx(t_test(SCORES[2:]))


@pytest.mark.parametrize("options", [{"confounded": "abc"}, {"tested": False}])
def test_no_tests(options):
    group = group_of(scores_of(SCORES), **options)
    assert group[["p_value", "p_corrected", "p_any", "prevalence_low"]].isna().all(axis=None)
    assert group["ci_low"].notna().all()


def test_subjects_that_train_each_other_have_a_larger_error():
    t = 0.175 / np.sqrt(SCORES.var(ddof=1) * (1 / 6 + 1 / 5))
    group = group_of(scores_of(SCORES, fold=range(6)))
    assert group["p_value"][0] == pytest.approx(stats.t.sf(t, 5))
