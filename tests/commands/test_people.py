"""`people`: one label or number per person."""

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

import fmridecode
from benchmarks.designs import write_maps
from fmridecode import InputError
from fmridecode.evaluate.people import PeopleAnalysis

QUICK = {"target": "group", "jobs": 1, "permutations": 0}


def study(n=40, effect=1.0, n_voxels=60, seed=0):
    rng = np.random.default_rng(seed)
    rows = pd.DataFrame({"subject": [f"sub-{i:02}" for i in range(n)]})
    rows["group"] = np.where(np.arange(n) < 0.35 * n, "patient", "control")
    rows["site"], rows["family"] = np.resize(list("ABCD"), n), np.arange(n) // 2
    rows["age"] = rng.uniform(20, 80, n).round(1)
    X = rng.normal(size=(n, n_voxels)).astype(np.float32)
    X[:, :20] += effect * (rows["group"] == "patient").to_numpy()[:, None]
    X[:, 20:40] += effect * (rows["age"].to_numpy()[:, None] - 50) / 20
    return X, rows


def run(X, rows, out=None, **options):
    return fmridecode.people(fmridecode.from_arrays(X, rows), out, **QUICK | options)


def on_disk(folder, X, rows):
    """A table of subjects and paths alone, with the rest in participants.tsv."""
    folder.mkdir(exist_ok=True)
    for name, values in zip(rows["subject"], X, strict=True):
        volume = np.pad(values.reshape(3, 4, 5), 1)
        nib.Nifti1Image(volume, np.diag([2.0, 2, 2, 1])).to_filename(folder / f"{name}.nii")
    table = rows[["subject"]].assign(path=rows["subject"] + ".nii")
    table.to_csv(folder / "maps.tsv", sep="\t", index=False)
    participants = rows.rename(columns={"subject": "participant_id"})
    participants.to_csv(folder / "participants.tsv", sep="\t", index=False)
    return folder / "maps.tsv"


def split(rows, **options):
    own = rows.astype(str).add_prefix("own:")
    own = own.assign(subject=rows["subject"], condition=rows["group"], side="", source="")
    return PeopleAnalysis(**options).split(own, [])


def test_every_decoder_finds_a_difference_and_has_a_p_value():
    X, rows = study()
    result = run(X, rows, decoder=["ensemble", "linear", LogisticRegression()], permutations=19)
    assert len(result.scores) == 3
    assert (result.scores["score"] > 0.8).all()
    assert (result.scores["p_value"] <= 0.05).all()
    own = result.predictions.query("method == 'linear'")
    assert own[["subject", "condition"]].to_numpy().tolist() == rows.iloc[:, :2].to_numpy().tolist()
    assert own.groupby("fold").size().tolist() == [4] * 10


def test_a_large_study_gets_the_forward_test():
    result = run(*study(n=60, n_voxels=70_000, effect=3), permutations=None)
    assert result.scores["test"].item() == "forward"
    assert result.scores["p_value"].item() < 0.01


@pytest.mark.parametrize("leave_out", [None, "family", "site"])
def test_units_stay_whole_and_folds_keep_their_classes_under_relabelling(leave_out):
    rows = study()[1]
    partition = split(rows, leave_out=leave_out)
    drawn, units = (
        partition.relabellings(50, np.random.default_rng(0)),
        rows[leave_out or "subject"],
    )
    assert len(np.unique(drawn, axis=0)) > 40
    for fold in partition.folds:
        assert not set(units[fold.train]) & set(units[fold.test])
        assert (drawn[:, fold.test].sum(axis=1) == partition.codes[fold.test].sum()).all()
    if leave_out == "family":
        assert (drawn[:, ::2] == drawn[:, 1::2]).all()


def test_noise_scores_chance_with_unequal_groups():
    options = {"decoder": "linear", "permutations": None}
    scores = pd.concat(run(*study(effect=0, seed=seed), **options).scores for seed in range(20))
    assert scores["score"].mean() == pytest.approx(0.5, abs=0.05)
    assert (scores["p_value"] <= 0.05).sum() <= 3


def test_sites_train_and_test():
    result = run(*study(effect=2), train={"site": "A,B"}, test={"site": "C"}, permutations=None)
    assert set(result.predictions["site"]) == {"C"}
    assert result.scores["test"].item() == "relabel"
    assert result.scores["score"].item() > 0.8


def test_a_covariate_takes_away_what_only_it_carries():
    X, rows = study(n=120, effect=0)
    rows["age"] = (rows["age"] + 45 * (rows["group"] == "patient")).round(1)
    X += rows["age"].to_numpy(np.float32)[:, None] / 20
    rows.loc[0, "age"] = np.nan
    assert run(X, rows, decoder="linear").scores["score"].item() > 0.75
    scores = run(X, rows, decoder="linear", covariates=["age"]).scores
    assert scores["score"].item() == pytest.approx(0.5, abs=0.12)
    assert scores["n_samples"].item() == 119


def test_regions_have_a_row_each():
    rois = {"signal": np.arange(60) < 20, "noise": np.arange(60) >= 40}
    result = run(*study(), rois=rois, decoder="linear", permutations=None)
    assert (result.scores["p_corrected"] <= 0.05).tolist() == [True, False]
    assert "The best is signal" in str(result)


def test_numbers_that_all_differ_allow_many_relabellings():
    result = run(*study(n=20), target="age", continuous=True, decoder="linear", permutations=19)
    (note,) = [note for note in result.notes if "Tests exchange" in note]
    assert "few relabellings" not in note


def test_the_maps_that_where_leaves_are_averaged():
    X, rows = study()
    noise = np.random.default_rng(1).normal(size=X.shape)
    thrice = pd.concat([rows.assign(contrast=name) for name in "abc"])
    result = run(np.vstack([X + noise, X - noise, noise]), thrice, where={"contrast": "a,b"})
    expected = run(X, rows).predictions["evidence_patient"]
    np.testing.assert_allclose(result.predictions["evidence_patient"], expected, atol=1e-3)
    assert any("were averaged" in note for note in result.notes)


@pytest.mark.parametrize("options", [{}, {"target": "age", "continuous": True}])
def test_the_saved_model_predicts_new_people(tmp_path, options):
    table = on_disk(tmp_path / "old", *study())
    result = fmridecode.people(table, tmp_path / "out", **QUICK | options)
    assert result.scores["score"].item() > 0.8
    assert "40 held-out people" in result.report.read_text()
    X, rows = study(n=20, seed=1)
    rows.loc[3, ["group", "age"]] = np.nan
    model = tmp_path / "out" / "decoder.npz"
    new = fmridecode.apply(model, on_disk(tmp_path / "new", X, rows), jobs=1)
    assert new.predictions["subject"].tolist() == rows["subject"].tolist()
    assert new.scores["n_samples"].item() == 19
    assert new.scores["score"].item() > 0.8
    assert fmridecode.apply(model, table, jobs=1).predictions["trained_on"].all()


def test_one_bad_file_leaves_out_one_person(tmp_path):
    X, rows = study()
    rows.loc[9, "group"] = np.nan
    X[7, :40] = np.nan
    table = on_disk(tmp_path, X, rows)
    nib.Nifti1Image(np.pad(np.ones((3, 4, 5)), 1), np.diag([2.0, 2, 2, 1])).to_filename(
        tmp_path / "mask.nii"
    )
    nib.Nifti1Image(X.reshape(10, 10, 24), np.eye(4)).to_filename(tmp_path / "sub-00.nii")
    (tmp_path / "sub-03.nii").unlink()
    (tmp_path / "sub-05.nii").write_bytes((tmp_path / "sub-05.nii").read_bytes()[:500])
    for mask in (None, tmp_path / "mask.nii"):
        result = fmridecode.people(table, mask=mask, **QUICK)
        assert sorted(result.failures) == ["sub-00", "sub-03", "sub-05", "sub-07"]
        assert "another grid" in result.failures["sub-00"]
        assert any("no target" in note and "sub-09" in note for note in result.notes)
        assert result.scores["n_samples"].item() == 35


def test_what_cannot_be_asked_is_refused():
    X, rows = study()
    with pytest.raises(InputError, match="group varies within sub-00"):
        run(X, rows.assign(subject=[*rows["subject"][:-1], "sub-00"]))
    with pytest.raises(InputError, match=r"sub-39 .* is a copy of that of sub-00"):
        run(np.vstack([X[:-1], 2 * X[0]]), rows)
    with pytest.raises(InputError, match="--continuous"):
        run(X, rows, target="age")
    with pytest.raises(InputError, match="two values of group"):
        run(X, rows, leave_out="group")
    with pytest.raises(InputError, match="no value 'Z'"):
        run(X, rows, test={"site": "Z"})


def test_a_missing_target_names_the_participants_file_that_could_not_be_read(tmp_path, rng):
    table = write_maps(tmp_path, {"subject": range(8)}, rng.normal(size=(8, 5)))
    (tmp_path / "participants.tsv").write_text("name\tgroup\n0\tpatient\n")
    with pytest.raises(InputError, match=r"no column 'group'.*participants\.tsv has no column"):
        fmridecode.people(table, target="group")
