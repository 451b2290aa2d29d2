import subprocess
import sys

import numpy as np
import pytest

from fmridecode.evaluate.result import Evaluation
from fmridecode.evaluate.significance import add_group_tests
from fmridecode.log import Note
from fmridecode.report.text.overall import lead_method
from fmridecode.report.text.summary import summary
from fmridecode.stats.null import full_null


@pytest.mark.parametrize(
    ("methods", "lead"),
    [
        (["svm", "ensemble-paper", "ensemble"], "ensemble"),
        (["svm", "ensemble-paper"], "ensemble-paper"),
        (["ensemble-circular", "linear", "svm"], "linear"),
        (["ensemble-circular", "ensemble-circular-permuted"], None),
    ],
)
def test_lead_method(methods, lead):
    assert lead_method(methods) == lead


def test_the_nested_score_is_quoted_and_not_the_circular_one(make_evaluation):
    assert summary(make_evaluation(methods=("ensemble-circular", "ensemble"))) == (
        "The ensemble decoder reached a balanced accuracy of 87.5% in 1 subject (95% CI 33.9% to "
        "99.0%), where chance is 50.0%."
    )


def test_a_simulated_group_with_a_failure(make_evaluation):
    evaluation = make_evaluation(["1", "2"], simulated=True, failures={"3": "One run."})
    evaluation.scores["score"] = [0.6, 0.8]
    assert summary(evaluation) == (
        "On simulated data, the ensemble decoder reached a mean balanced accuracy of 70.0% in "
        "2 subjects, where chance is 50.0%, and 1 subject could not be decoded."
    )


def test_a_p_value_stays_with_its_method(make_evaluation):
    evaluation = make_evaluation(methods=("ensemble", "linear"))
    evaluation.scores.loc[1, ["score", "p_value"]] = 0.75, 0.02
    assert summary(evaluation).endswith(
        "99.0%), where chance is 50.0%. Only the linear decoder (75.0%) was tested by "
        "permutation: p = 0.020."
    )
    evaluation.scores.loc[0, "p_value"] = 0.0001
    assert summary(evaluation).endswith("99.0%; p < 0.001), where chance is 50.0%.")


def test_a_group_gives_its_test_its_count_and_the_prevalence(make_evaluation):
    evaluation = make_evaluation("123")
    evaluation.scores["score"] = evaluation.scores["score"] = [0.6, 0.7, 0.8]
    evaluation.scores["p_value"] = [0.2, 0.04, 0.01]
    add_group_tests(evaluation, {"ensemble": full_null(0.7, np.full(9999, 0.5))})
    assert summary(evaluation) == (
        "The ensemble decoder reached a mean balanced accuracy of 70.0% in 3 subjects (95% CI "
        "45.2% to 94.8%; p = 0.037 over subjects), where chance is 50.0%. "
        "The p-value over subjects is a t test's, and assumes normal scores. "
        "3 subjects are too few for a group test by sign flips to reach 0.05: it needs at least 5. "
        "The subjects' own tests give p ≤ 0.05 in 2 of 3 subjects, so at least 20% of the "
        "population has an effect (95% bound)."
    )


@pytest.mark.parametrize("p_values", [[0.2, 0.3, 0.4], [0.01, 0.3, 0.4]])
def test_a_count_that_chance_often_gives_claims_no_prevalence(make_evaluation, p_values):
    evaluation = make_evaluation("123")
    evaluation.scores["p_value"] = p_values
    assert "of 3 subjects, so the effect may be rare or absent" in summary(evaluation)


def test_a_time_that_passes_before_the_onset_is_called_out(make_evaluation):
    evaluation = make_evaluation()
    evaluation.scores[["time", "p_value", "p_corrected"]] = [4, 0.01, 0.01]
    assert "before the onset" not in summary(evaluation)
    evaluation.scores["time"] = -4
    assert "A time before the onset passes" in summary(evaluation)


def test_the_answer_says_what_was_asked_and_what_came_along(make_evaluation):
    asked = {"target": "finger", "train": {"hand": ["A"]}, "test": {"hand": ["B", "C"]}}
    text = summary(make_evaluation(settings=asked, notes=[Note("", companions=["cue"])]))
    assert text.startswith(
        "The target was finger; decoders were trained on hand = A and tested on hand = B or C. The "
    )
    assert text.endswith("includes the response to 'cue', which starts with the decoded trials.")


@pytest.mark.parametrize(
    ("method", "permutations", "reason"),
    [
        ("linear", 0, "--permutations 0 turns tests off"),
        ("linear", None, "no valid relabelling"),
    ],
)
def test_a_missing_p_value_is_explained(make_evaluation, method, permutations, reason):
    evaluation = make_evaluation(methods=[method], settings={"permutations": permutations})
    assert reason in summary(evaluation)


def test_nothing_decoded():
    assert summary(Evaluation("within")) == "No subject could be decoded."


def test_matplotlib_is_not_imported():
    code = "import sys, fmridecode.report.text.summary; sys.exit('matplotlib' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
