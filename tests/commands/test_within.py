import nibabel as nib
import numpy as np
import pandas as pd
import pytest

import fmridecode
from fmridecode import InputError
from fmridecode.pipeline.simulate import simulate_study

ALL = ["ensemble", "ensemble-paper", "svm", "linear"]
QUICK = {"evaluations": 12, "jobs": 1}


@pytest.fixture
def study(tmp_path):
    return simulate_study(tmp_path / "study", n_subjects=1, n_runs=3)


def test_noise_scores_chance_and_the_papers_protocol_does_not(tmp_path):
    noise = simulate_study(tmp_path, n_subjects=16, n_runs=3, signal=0, shape=(16, 16, 14))
    scores = fmridecode.within(noise, decoder=ALL, protocol="paper", **QUICK).scores
    means = scores.groupby("method")["balanced_accuracy"].mean()
    standard_error = np.sqrt(0.25 * 0.75 / (16 * 24))
    assert (abs(means[ALL] - 0.25) < 3 * standard_error).all(), means
    assert means["ensemble-circular"] > 0.25 + 8 * standard_error
    assert means["ensemble-circular-permuted"] > 0.25 + 8 * standard_error


def test_a_test_runs_labels_do_not_reach_its_predictions(study):
    before = fmridecode.within(study, decoder=ALL, **QUICK).predictions
    path = next(study.rglob("*run-2_events.tsv"))
    events = pd.read_csv(path, sep="\t")
    events.assign(trial_type=np.roll(events["trial_type"], 1)).to_csv(path, sep="\t", index=False)
    after = fmridecode.within(study, decoder=ALL, **QUICK).predictions
    held_out = before["run"] == "2"
    assert (before["condition"] != after["condition"])[held_out].mean() > 0.5
    assert before["predicted"][held_out].tolist() == after["predicted"][held_out].tolist()
    assert (before["predicted"] == before["condition"]).mean() > 0.7


def test_jobs_do_not_change_the_result(study):
    one, two = (fmridecode.within(study, evaluations=12, jobs=jobs) for jobs in (1, 2))
    for name, table in one.tables.items():
        pd.testing.assert_frame_equal(table, two.tables[name], check_exact=True)


def test_two_runs_are_enough_for_a_nested_search(tmp_path):
    result = fmridecode.within(simulate_study(tmp_path, n_subjects=1, n_runs=2), **QUICK)
    assert set(result.tables["search"]["run"]) == {"1", "2"}


def test_one_class_and_a_missing_file_are_named(study, tmp_path):
    with pytest.raises(InputError, match="only one condition"):
        fmridecode.within(study, conditions="face")
    with pytest.raises(InputError, match=r"nothing\.nii"):
        fmridecode.within(study, mask=tmp_path / "nothing.nii")


def test_one_subjects_fault_leaves_the_others(tmp_path):
    study = simulate_study(tmp_path, n_subjects=2, n_runs=2)
    next(study.glob("sub-01/func/*events.tsv")).unlink()
    result = fmridecode.within(study, decoder="linear")
    assert result.scores["subject"].tolist() == ["sub-02"]
    assert "events.tsv" in result.failures["sub-01"]


@pytest.fixture
def table(tmp_path, rng):
    labels = np.arange(24) % 3
    maps = rng.normal(size=(5, 5, 4, 24)) + rng.normal(size=(5, 5, 4, 3))[..., labels]
    nib.save(nib.Nifti1Image(maps.astype("f4"), np.eye(4)), tmp_path / "maps.nii")
    rows = {"volume": range(24), "condition": np.array(["NA", "1", "=x"])[labels]}
    return pd.DataFrame({"subject": "a", "path": "maps.nii", **rows, "run": np.arange(24) // 6})


def decode_table(table, folder):
    table.to_csv(folder / "maps.tsv", sep="\t", index=False)
    return fmridecode.within(folder / "maps.tsv", folder / "out", **QUICK)


def test_a_maps_table_is_decoded(table, tmp_path):
    result = decode_table(table, tmp_path)
    assert result.scores["accuracy"].min() > 0.8
    assert set(result.predictions["predicted"]) == {"NA", "1", "=x"}
    assert len(list(tmp_path.glob("out/sub-a/maps/*_z.nii.gz"))) == 3


def test_a_map_in_two_runs_is_refused(table, tmp_path):
    with pytest.raises(InputError, match="listed twice"):
        decode_table(table.assign(volume=np.arange(24) % 6), tmp_path)


def test_a_copy_under_another_name_is_refused(table, tmp_path):
    (tmp_path / "copy.nii").write_bytes((tmp_path / "maps.nii").read_bytes())
    table.loc[9, ["path", "volume"]] = "copy.nii", 0
    with pytest.raises(InputError, match=r"copy\.nii.* is a copy of"):
        decode_table(table, tmp_path)


def test_haxby(real_data):
    result = fmridecode.within(real_data / "haxby-slice", decoder=ALL[:2], jobs=1)
    assert len(result.predictions) == 2 * 96
    assert (result.scores["accuracy"] >= [0.92, 0.75]).all()


@pytest.mark.parametrize("samples", ["betas", "trial-betas"])
def test_betas_decode_a_signal_and_not_noise(study, tmp_path, samples):
    assert fmridecode.within(study, samples=samples, **QUICK).scores["accuracy"].min() > 0.6
    noise = simulate_study(tmp_path / "noise", n_subjects=6, n_runs=3, signal=0)
    scores = fmridecode.within(noise, samples=samples, **QUICK).scores
    assert abs(scores.groupby("method")["accuracy"].mean() - 0.25).max() < 0.11
