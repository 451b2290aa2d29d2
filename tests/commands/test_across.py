import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import fmridecode
from fmridecode import InputError
from fmridecode.io.maps import TableStudy
from fmridecode.pipeline.simulate import simulate_study

ALIGNED = [
    "pairwise-procrustes",
    "pairwise-ot",
    "template-procrustes",
    "template-ot",
    "template-auto",
]


def run(cohort, rows=None, **options):
    return fmridecode.across(cohort.write(rows), **{"atlas": cohort.atlas, "jobs": 1} | options)


def means(result):
    return result.scores.groupby("method")["accuracy"].mean()


def noted(result, text):
    return any(text in note for note in result.notes)


@pytest.fixture
def no_voxels(monkeypatch):
    monkeypatch.setattr(TableStudy, "load", lambda *_, **__: pytest.fail("Voxels were read."))


@pytest.mark.parametrize("protocol", ["nested", "paper"])
@pytest.mark.parametrize("centred", [False, True])
def test_noise_scores_chance(cohort, rng, protocol, centred):
    halves = rng.normal(size=(2, 6, 48, 120))
    if centred:
        halves -= halves.mean(axis=2, keepdims=True)
    cohort.values, cohort.n_align = np.hstack(halves), 48
    rows = cohort.rows.assign(condition=lambda rows: rows["volume"] % 4)
    result = run(cohort, rows, protocol=protocol)
    assert set(means(result).index) == {*ALIGNED, "anatomical", "own-maps"}
    assert (abs(means(result) - 0.25) < 3.5 * np.sqrt(0.25 * 0.75 / (6 * 48))).all(), means(result)
    assert noted(result, "protocol is 'paper'") == (protocol == "paper")


def test_alignment_helps_whatever_the_jobs_seed_and_row_order(cohort):
    result = run(cohort)
    assert means(result)[ALIGNED].min() > 0.9 > 0.6 > means(result)["anatomical"]
    assert noted(result, "first subject (s0)")

    rows = cohort.rows
    moved = rows.index[(rows["subject"] == "s2") & (rows["use"] == "align")]
    rows.loc[moved] = rows.loc[moved[::-1]].to_numpy()
    again = run(cohort, rows, jobs=2, seed=7)
    pd.testing.assert_frame_equal(result.predictions, again.predictions)
    for first, second in zip(result.maps, again.maps, strict=True):
        np.testing.assert_array_equal(first.values, second.values)


def test_units_baselines_and_an_outlier_do_no_harm(cohort, rng):
    cohort.values[0] *= 1000
    cohort.values[1] += 500
    cohort.values[2] += 50 * rng.normal(size=120)
    cohort.values[3, :, 7] *= 1e4
    assert run(cohort).scores.query("method in @ALIGNED")["accuracy"].min() > 0.85


def test_lacking_maps_and_degenerate_parcels_are_named(cohort):
    labels = 1 + np.arange(120) // 30
    labels[0] = 9
    cohort.values[1, :, 90:] = 0
    rows = cohort.rows.query("not (subject == 's3' and condition in ['a5', 'd1'])")
    result = run(cohort, rows, atlas=cohort.image("odd.nii", labels))
    assert means(result)[ALIGNED].min() > 0.85
    for text in ("s3 lacks 'a5'", "s3 lacks 'd1'", "1 in s0, 2 in s1"):
        assert noted(result, text), result.notes


def test_a_subject_on_another_grid_fails_alone(cohort):
    table = cohort.write()
    cohort.image("s0.nii", cohort.values[0], voxel_mm=2)
    result = fmridecode.across(table, method="anatomical")
    assert "another grid" in result.failures["s0"]
    assert result.scores["subject"].tolist() == ["s1", "s2", "s3", "s4"]


@pytest.mark.parametrize("leak", ["same", "copy", "mean"])
def test_aligning_on_what_is_decoded_is_refused(cohort, leak):
    rows = cohort.rows
    if leak == "same":
        rows.loc[0, "volume"] = 16
    else:
        cohort.values[:, 0] = cohort.values[:, 16 : 17 + (leak == "mean")].mean(axis=1)
    with pytest.raises(InputError, match="Align on maps from other runs"):
        run(cohort, rows)


def test_a_table_must_say_what_to_align_on(cohort):
    with pytest.raises(InputError, match="Nothing says which maps"):
        run(cohort, cohort.rows.drop(columns="use"), method=["template-ot"])


@pytest.mark.parametrize(("effect", "expected"), [(0, 0.25), (1, 1)])
def test_without_alignment_maps_anatomical_runs_alone(cohort, rng, tmp_path, effect, expected):
    responses = effect * rng.normal(size=(4, 120))[np.arange(48) % 4]
    cohort.values = 100 * rng.random((6, 1, 120)) + responses + rng.normal(size=(6, 48, 120))
    rows = cohort.rows.drop(columns="use").assign(condition=lambda rows: rows["volume"] % 4)
    result = run(cohort, rows, out=tmp_path / "out")
    assert means(result).to_dict() == {"anatomical": pytest.approx(expected, abs=0.08)}
    assert not fmridecode.check(cohort.write(rows)).obstacles["across"]["s0"]
    with pytest.raises(InputError, match="use 'people'"):
        run(cohort, rows.assign(condition=rows["subject"] < "s3"))


def test_a_single_run_each_is_decoded_by_anatomy_and_not_within(cohort):
    rows = cohort.rows.drop(columns="use").query("volume < 4")
    rows = rows.assign(condition=rows["volume"], run=1)
    assert means(run(cohort, rows)).index.tolist() == ["anatomical"]
    with pytest.raises(InputError, match="one sample of each condition"):
        fmridecode.within(cohort.write(rows), jobs=1)


def test_a_huge_parcel_is_split_and_the_report_says_so(cohort, rng, tmp_path):
    cohort.shape, cohort.n_align = (13, 20, 20), 4
    cohort.values = rng.normal(size=(3, 8, 5200))
    whole = cohort.image("whole.nii", np.ones(5200))
    rows = cohort.rows.assign(condition=lambda rows: rows["volume"] % 2)
    out = tmp_path / "out"
    result = run(cohort, rows, out=out, mask=whole, atlas=whole, method=["template-ot"])
    assert np.unique(result.model.parcels_, return_counts=True)[1].tolist() == [200] * 26
    page = (out / "report.html").read_text(encoding="utf-8")
    assert "whole.nii. One parcel had more than 5,000 voxels" in page
    assert noted(result, "26 compact pieces")


def test_too_many_maps_are_refused_before_voxels_are_read(cohort, no_voxels, monkeypatch):
    monkeypatch.setattr("fmridecode.decode.limits.MAX_DECODED_MAPS", 39)
    with pytest.raises(InputError, match="40 maps to decode"):
        run(cohort)


def test_runs_of_a_derivative_become_maps(tmp_path):
    study = simulate_study(tmp_path, n_subjects=3, n_runs=2, signal=2)
    result = fmridecode.across(study, method=["anatomical", "template-ot"])
    assert result.simulated
    assert means(result).min() > 0.7
    assert result.predictions["run"].nunique() == 1
    assert noted(result, "Aligned on the first run")


def test_native_runs_are_refused(tmp_path):
    study = simulate_study(tmp_path, n_runs=2, shape=(4, 4, 4))
    for path in list(study.rglob("*_desc-*")):
        path.rename(path.with_name(path.name.replace("_desc-", "_space-T1w_desc-")))
    with pytest.raises(InputError, match=r"own \(native\) space"):
        fmridecode.across(study)


def test_an_image_that_the_table_lists_is_never_replaced(cohort):
    out = cohort.folder / "out"
    run(cohort, out=out, method="anatomical")
    listed = out / "maps/method-anatomical_t.nii.gz"
    assert nib.load(listed).shape == (6, 5, 4, 4)
    rows = cohort.rows
    rows.loc[0, ["path", "volume"]] = str(listed), 0
    with pytest.raises(InputError, match="is an input"):
        run(cohort, rows, out=out, overwrite=True)
    assert listed.exists()


def test_auc_comes_from_each_maps_evidence(cohort):
    result = run(cohort, method=["anatomical", "template-procrustes"])
    scores = result.scores.set_index(["subject", "method"])["auc"]
    for key, part in result.predictions.groupby(["subject", "method"]):
        evidence = part.filter(like="evidence_").rename(columns=lambda name: name[9:])
        assert evidence.idxmax(axis=1).tolist() == part["predicted"].tolist()
        areas = [roc_auc_score(part["condition"] == name, evidence[name]) for name in evidence]
        assert scores[key] == pytest.approx(np.mean(areas))
