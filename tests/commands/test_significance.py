import numpy as np
import pandas as pd
import pytest

import fmridecode
from fmridecode import InputError
from fmridecode.evaluate.methods import method_named
from fmridecode.pipeline.inputs import open_input
from fmridecode.pipeline.problems import budget_of, subject_problem
from fmridecode.pipeline.simulate import simulate_study
from fmridecode.settings.commands import WithinSettings, resolve

SMALL = {"n_runs": 3, "shape": (6, 7, 5)}


def test_every_decoder_is_tested_by_default_and_the_group_with_it(tmp_path):
    study = simulate_study(tmp_path / "study", signal=1.5, **SMALL)
    result = fmridecode.within(study, tmp_path / "out", decoder=["svm", "linear"], evaluations=4)
    scores = result.scores.set_index("method")
    assert set(scores["test"].items()) == {("svm", "forward"), ("linear", "refit")}
    assert (scores.loc["svm", "p_value"] < 0.05).all()
    assert result.tables["group"].set_index("method").loc["svm", "p_any"] < 0.01
    assert set(result.tables["group_null"]["method"]) == {"linear"}
    assert "forward_z" in pd.read_csv(tmp_path / "out/forward_null.tsv", sep="\t")
    assert "tested the class evidence" in (tmp_path / "out/report.html").read_text()
    assert (scores.loc["linear", "p_value"] < 0.01).all()
    assert scores["balanced_accuracy"].between(scores["ci_low"], scores["ci_high"]).all()
    null = pd.read_csv(tmp_path / "out/null.tsv", sep="\t")
    assert null.groupby("subject")["count"].sum().tolist() == [1000, 1000]
    assert result.tables["group"].set_index("method").loc["linear", "p_any"] < 0.001
    alone = fmridecode.within(study, decoder="linear", participant_label="02").tables["null"]
    assert alone["count"].tolist() == null["count"][null["subject"] == "sub-02"].tolist()
    assert "null" not in fmridecode.within(study, decoder="linear", permutations=0).tables
    with pytest.raises(InputError, match="at least 19"):
        fmridecode.within(study, permutations=5)


@pytest.mark.parametrize("method", ["ensemble", "svm", "linear"])
def test_a_null_score_is_the_whole_analysis_of_relabelled_events(tmp_path, method):
    study = simulate_study(tmp_path, n_subjects=1, signal=1.5, **SMALL)
    options = {"decoder": method, "evaluations": 4, "inner_folds": 2, "high_pass": 128}
    settings = resolve(WithinSettings, options)
    problem, _ = subject_problem(open_input(study, settings), "sub-01", settings, [])
    drawn = problem.partition.relabellings(2, np.random.default_rng(0))
    null = method_named(method, method, budget_of(settings)).null(problem, drawn)
    for labels, expected in zip(problem.partition.classes[drawn], null, strict=True):
        for path, own in zip(
            sorted(study.rglob("*events.tsv")), labels.reshape(3, -1), strict=True
        ):
            pd.read_csv(path, sep="\t").assign(trial_type=own).to_csv(path, sep="\t", index=False)
        found = fmridecode.within(study, permutations=0, jobs=1, **options).scores
        assert found["balanced_accuracy"][0] == pytest.approx(expected)


def test_noise_stops_early_at_the_same_draw_for_any_jobs(tmp_path):
    study = simulate_study(tmp_path, n_subjects=1, signal=0, **SMALL)
    options = {"decoder": "svm", "evaluations": 4, "permutations": 99}
    one, two = (fmridecode.within(study, jobs=jobs, **options) for jobs in (1, 2))
    assert one.scores["n_permutations"][0] < 99
    assert one.scores["p_value"][0] == 10 / one.scores["n_permutations"][0]
    pd.testing.assert_frame_equal(one.tables["null"], two.tables["null"], check_exact=True)


def test_across_tests_subjects_by_default_and_the_group_when_asked(cohort, rng):
    options = {"method": ["anatomical", "pairwise-procrustes"], "atlas": cohort.atlas}
    cohort.values[0, cohort.n_align :] = rng.normal(size=(8, 120))
    plain = fmridecode.across(cohort.write(), **options)
    p = plain.scores.set_index(["method", "subject"])["p_value"]["pairwise-procrustes"]
    assert p["s0"] > 0.05
    assert (p.drop("s0") < 0.02).all()
    assert plain.tables["group"]["p_any"].isna().all()
    asked = fmridecode.across(cohort.write(), permutations=39, classifier="svm", **options)
    group = asked.tables["group"].set_index("method")
    assert group.loc["pairwise-procrustes", "p_any"] == 1 / 40
    null = asked.tables["group_null"]
    assert abs(np.average(null["balanced_accuracy"], weights=null["count"]) - 0.25) < 0.06
    cohort.values[:, cohort.n_align :] = rng.normal(size=(5, 8, 120))
    noise = fmridecode.across(cohort.write(), permutations=39, classifier="svm", **options)
    assert (noise.tables["group"]["p_any"] > 0.05).all()
