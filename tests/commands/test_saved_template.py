import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import fmridecode
from fmridecode.pipeline.simulate import simulate_study

OTHERS = ["s1", "s2", "s3", "s4"]


def build(cohort, **options):
    result = fmridecode.across(cohort.write(), atlas=cohort.atlas, jobs=1, **options)
    result.model.save(cohort.folder / "template.npz")
    return cohort.folder / "template.npz"


def probabilities(predictions):
    return predictions.filter(like="probability_").to_numpy(float)


def test_a_new_person_is_decoded_alike_in_a_new_process(cohort):
    methods, built, out = ["template-ot", "template-auto"], cohort.folder / "a", cohort.folder / "b"
    fmridecode.across(
        cohort.write(), built, atlas=cohort.atlas, method=methods, participant_label=OTHERS
    )
    model, rows = built / "template.npz", cohort.rows.query("subject == 's0'")
    assert str(cohort.folder).encode() not in model.read_bytes()
    result = fmridecode.apply(model, cohort.write(rows))
    assert result.scores[["method", "accuracy"]].to_numpy().tolist() == [["template-auto", 1]]
    command = [sys.executable, "-m", "fmridecode", "apply", model, cohort.write(rows), out]
    subprocess.run(command, check=True, capture_output=True)
    # As text, since older pandas parses the last digit inexactly.
    saved = pd.read_csv(out / "predictions.tsv", sep="\t", dtype=str)
    np.testing.assert_array_equal(probabilities(saved), probabilities(result.predictions))

    one = pd.concat([rows[:16], rows[-1:].assign(condition="")])
    alone = fmridecode.apply(model, cohort.write(one))
    np.testing.assert_allclose(probabilities(alone.predictions)[0], probabilities(saved)[-1])
    assert "scores" not in alone.tables
    assert "predictions" not in fmridecode.apply(model, cohort.write(rows[:16])).tables


@pytest.mark.parametrize("classifier", ["blend", "svm"])
def test_the_saved_model_is_the_one_that_a_fold_scores(cohort, rng, classifier):
    cohort.values[:, 16:] += 3 * rng.normal(size=cohort.values[:, 16:].shape)
    options = {"method": "template-procrustes", "classifier": classifier}
    folds = fmridecode.across(cohort.write(), atlas=cohort.atlas, **options).predictions
    table = fmridecode.apply(build(cohort, participant_label=OTHERS, **options), cohort.write())
    new = table.predictions.query("subject == 's0'")
    assert new["predicted"].tolist() == folds.query("subject == 's0'")["predicted"].tolist()
    assert table.scores["subject"].tolist() == ["s0"]
    assert table.predictions["trained_on"].sum() == 4 * 8


def test_without_a_template_method_nothing_is_saved(cohort):
    result = fmridecode.across(cohort.write(), method="anatomical")
    assert result.model is None
    assert any("no template.npz" in note for note in result.notes)


def test_a_new_persons_runs_are_decoded(tmp_path):
    study = simulate_study(tmp_path / "study", n_subjects=4, n_runs=2, signal=1, shape=(9, 10, 8))
    options = {"method": "template-ot", "high_pass": 100, "participant_label": ["02", "03", "04"]}
    fmridecode.across(study, **options).model.save(tmp_path / "template.npz")
    result = fmridecode.apply(tmp_path / "template.npz", study, participant_label=["01", "02"])
    assert result.settings["high_pass"] == 100
    assert result.scores["subject"].tolist() == ["sub-01"]
    assert result.scores["accuracy"].item() > 0.5
