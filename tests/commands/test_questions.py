"""Cross-decoding, left-out columns, single runs, regions and users' estimators."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import LeaveOneGroupOut, cross_val_predict

from benchmarks import designs
from fmridecode import InputError, from_arrays, load, within
from fmridecode.evaluate.analysis import GAP_SECONDS, Analysis

LINEAR = {"decoder": "linear", "jobs": 1}


def factorial(rng, signal=0.5, n_runs=4):
    """In each run, both hands do each of 12 items, of which four are of each kind."""
    items = np.concatenate([rng.permutation(24) for _ in range(n_runs)])
    rows = pd.DataFrame(
        {"run": np.arange(len(items)) // 24, "hand": items // 12, "item": items % 12}
    )
    rows["condition"] = np.array(list("abc"))[items % 3]
    return rng.normal(size=(len(rows), 40)) + signal * rng.normal(size=(3, 40))[items % 3], rows


def split(rows, leave_out=None):
    own = rows.astype(str).add_prefix("own:")
    return Analysis(leave_out).split(own.join(rows.astype({"run": str})).assign(source="x"), [])


def test_left_out_values_are_balanced_and_crossed_with_the_runs(rng):
    rows = factorial(rng)[1]
    partition = split(rows, "item")
    assert len(partition.folds) == 16 and partition.tested.tolist() == list(range(96))
    for fold in partition.folds:
        train, test = rows.iloc[fold.train], rows.iloc[fold.test]
        assert not set(train["run"]) & set(test["run"]) and not set(train["item"]) & set(
            test["item"]
        )
        assert train["condition"].value_counts().nunique() == 1
    drawn = pd.DataFrame(partition.relabellings(20, rng).T)
    assert (drawn.groupby(rows["item"]).nunique() == 1).all(axis=None)
    assert len(split(rows.assign(session=rows["run"] // 2), "session").folds) == 2


def test_one_run_is_cut_into_stretches_with_a_gap(rng):
    rows = factorial(rng)[1].assign(run=1, onset=5.0 * np.arange(96), duration=2.0)
    for fold in split(rows).folds:
        gaps = abs(rows["onset"].to_numpy()[fold.train, None] - rows["onset"].to_numpy()[fold.test])
        assert gaps.min() >= GAP_SECONDS + 2


def test_runs_of_one_class_are_relabelled_whole(tmp_path, rng):
    runs = [designs.blocks(label * 5) for label in "ABBAABBAABAB"]
    designs.write_subject(tmp_path, "01", runs, designs.patterns(rng, "AB", 1), rng)
    assert within(tmp_path, **LINEAR).scores["p_value"][0] < 0.01


def test_exemplars_with_patterns_make_no_category(rng):
    X, rows = {}, {}
    for subject in range(20):
        noise, rows[subject] = factorial(rng, signal=0)
        X[subject] = noise + rng.normal(size=(12, 40))[rows[subject]["item"]]
    study = from_arrays(X, rows)
    assert within(study, permutations=0, **LINEAR).scores["score"].mean() > 0.8
    scores = within(study, leave_out="item", **LINEAR).scores
    assert scores["score"].mean() < 0.4 and (scores["p_value"] <= 0.05).sum() <= 3


@pytest.mark.parametrize(
    "question", [{}, {"leave_out": "item"}, {"train": {"hand": 0}, "test": {"hand": 1}}]
)
@pytest.mark.parametrize("decoder", ["ensemble", "linear"])
def test_a_test_rows_label_changes_no_prediction_of_its_fold(rng, question, decoder):
    X, rows = factorial(rng, signal=0.2, n_runs=3)
    rows["item"] = rows["item"] // 6  # so that the sets of items do not depend on the labels
    options = question | {"decoder": decoder, "evaluations": 4, "permutations": 0, "jobs": 1}
    before = within(from_arrays(X, rows), **options).predictions
    row = rows.query("run == 0 and hand == 1 and condition == 'a'").index[0]
    rows.loc[row, "condition"] = "b"
    after = within(from_arrays(X, rows), **options).predictions
    columns, own = ["predicted", "evidence_a", "evidence_b"], before["run"] == "0"
    pd.testing.assert_frame_equal(before[own][columns], after[own][columns])
    assert not before[columns].equals(after[columns]) or "train" in question


def test_cross_decoding_centres_each_side_and_scores_only_the_tested_rows(rng):
    X, rows = factorial(rng, signal=0.3)
    X += 5 * rng.normal(size=(8, 40))[2 * rows["run"] + rows["hand"]]
    result = within(from_arrays(X, rows), train={"hand": 0}, decoder=RidgeClassifier(), jobs=1)
    X = X - pd.DataFrame(X).groupby([rows["run"], rows["hand"]]).transform("mean").to_numpy()
    for run, found in result.predictions.groupby("run"):
        train = (rows["run"] != int(run)) & (rows["hand"] == 0)
        model = RidgeClassifier().fit(X[train], rows["condition"][train])
        assert found["predicted"].tolist() == model.predict(X[found["sample"]]).tolist()
    assert set(result.predictions["hand"]) == {"1"} and result.scores["p_value"][0] < 0.05


def test_a_weaker_side_is_not_all_given_to_the_middle_class(rng, tmp_path):
    number = np.arange(288)
    rows = pd.DataFrame({"condition": number % 3, "hand": number // 6 % 2, "run": number // 48})
    strength = (rows["condition"] - 1) * np.where(rows["hand"], 0.4, 1)
    X = np.outer(strength, rng.normal(size=100)) + rng.normal(size=(288, 100))
    result = within(from_arrays(X, rows), tmp_path, train={"hand": 0}, decoder="ensemble", jobs=1)
    assert result.scores["score"][0] > 0.85
    assert load(next(tmp_path.rglob("decoder.npz"))).classifier.any_strength


def test_an_estimator_predicts_as_in_cross_val_predict(rng):
    X, rows = factorial(rng, signal=0.2)
    result = within(from_arrays(X, rows), decoder=LogisticRegression(), centre_runs=False, jobs=1)
    given = LogisticRegression(), np.float32(X), rows["condition"]
    folds = {"groups": rows["run"], "cv": LeaveOneGroupOut()}
    assert result.predictions["predicted"].tolist() == cross_val_predict(*given, **folds).tolist()
    expected = cross_val_predict(*given, **folds, method="predict_proba")
    np.testing.assert_allclose(result.predictions.filter(like="evidence_"), expected, atol=1e-5)
    auc = roc_auc_score(rows["condition"], expected, multi_class="ovr")
    assert result.scores["auc"][0] == pytest.approx(auc)


def test_a_region_scores_as_its_voxels_alone_and_is_corrected(rng, tmp_path):
    X, rows = factorial(rng)
    X[:, 20:] = rng.normal(size=(96, 20))
    regions = {"signal": np.arange(40) < 20, "<b>=noise": np.arange(40) >= 20}
    result = within(from_arrays(X, rows), tmp_path, rois=regions, **LINEAR)
    scores = result.scores.set_index("roi")
    alone = within(from_arrays(X[:, :20], rows), **LINEAR).scores.iloc[0]
    assert scores.loc["signal", ["score", "p_value"]].tolist() == [alone["score"], alone["p_value"]]
    assert scores["p_corrected"]["signal"] < 0.01 < 0.05 < scores["p_corrected"]["<b>=noise"]
    assert (scores["p_corrected"] >= scores["p_value"]).all()
    assert "<b>=noise" not in result.report.read_text()


@pytest.mark.parametrize(
    ("question", "message"),
    [
        ({"leave_out": "iten"}, "no column 'iten'.*item"),
        ({"leave_out": "condition"}, "two values of condition"),
        ({"train": {"condition": "a"}}, "both trained on and tested"),
        ({"train": {"hand": 0}, "test": {"run": 1}}, "both --train and --test"),
    ],
)
def test_a_question_without_an_answer_is_refused(rng, question, message):
    with pytest.raises(InputError, match=message):
        within(from_arrays(*factorial(rng)), **question, **LINEAR)


def test_real_questions(real_data):
    memory = real_data / "memory"
    options = {"permutations": 0, **LINEAR}
    rois = str(memory / "{subject}_rois.nii.gz")
    assert (
        len(within(memory / "trials.tsv", where={"task": "one-item"}, rois=rois, **options).scores)
        == 20
    )
    classes = {"heard": ["*audio"], "seen": ["*video"]}
    assert within(real_data / "localizer", classes=classes, **options).scores["score"][0] >= 0.85
