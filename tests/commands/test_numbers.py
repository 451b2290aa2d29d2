"""Targets that are numbers or angles, through the commands."""

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge
from sklearn.model_selection import LeaveOneGroupOut, cross_val_predict

import fmridecode
from benchmarks import designs
from fmridecode.decode.numbers import as_vectors
from fmridecode.errors import InputError

KINDS = [({"continuous": True}, "correlation"), ({"period": 360}, "cosine of the error")]
PATTERNS = np.random.default_rng(0).normal(size=(2, designs.N_VOXELS))
FAST = {"permutations": 0, "jobs": 1}


def study(rng, period=None, signal=0.5, n_runs=4, size=16):
    runs = np.repeat(np.arange(n_runs), size)
    values = rng.uniform(0, 360, len(runs)).round(2)
    vectors = as_vectors(values, period) if period else (values[:, None] - 180) / 100
    X = rng.normal(size=(len(runs), designs.N_VOXELS))
    X += signal * vectors @ PATTERNS[: vectors.shape[1]]
    return X, pd.DataFrame({"condition": values, "run": runs})


def decode(X, rows, out=None, **options):
    return fmridecode.within(fmridecode.from_arrays(X, rows), out, **FAST | options)


def image(X):
    return nib.Nifti1Image(np.float32(X).T.reshape(*designs.GRID, -1), np.diag([3.0, 3, 3, 1]))


def group(rng, period, **options):
    """Two subjects' images and rows."""
    drawn = {name: study(rng, period, **options) for name in "ab"}
    rows = pd.concat([rows.assign(subject=name) for name, (_, rows) in drawn.items()])
    return {name: image(X) for name, (X, _) in drawn.items()}, rows


@pytest.mark.parametrize(("options", "name"), KINDS)
def test_the_answer_and_the_page_speak_of_the_metric(rng, tmp_path, options, name):
    X, rows = group(rng, options.get("period"))
    result = decode(X, rows, tmp_path, permutations=None, decoder=["ensemble", "linear"], **options)
    mean = result.tables["group"].iloc[0]
    assert mean["score"] > 0.7 and (result.scores["p_value"] <= 0.05).all()
    assert mean["mae"] == pytest.approx(result.scores.query("method == 'ensemble'")["mae"].mean())
    assert f"mean {name} of {mean['score']:.3f}" in str(result)
    assert "few relabellings" not in str(result)
    page = result.report.read_text(encoding="utf-8")
    assert "Predicted against true" in page and "accuracy" not in (page + str(result)).lower()


def test_a_group_interval_may_lie_below_zero(rng):
    result = decode(*group(rng, None, signal=0), continuous=True, decoder="linear")
    assert result.tables["group"]["ci_low"].item() < 0 and "95% CI -" in str(result)


def test_regions_are_scored_by_their_own_voxels(rng, tmp_path):
    X, rows = study(rng)
    X[:, 50:] = rng.normal(size=(len(X), 50))
    halves = image(np.repeat([1, 2], 50)[None]).slicer[..., 0]
    halves.to_filename(tmp_path / "halves.nii")
    options = {"rois": [tmp_path / "halves.nii"], "continuous": True, "permutations": None}
    result = decode(image(X), rows, tmp_path / "out", **options)
    planted, empty = result.scores.to_dict("records")
    assert planted["score"] > 0.8 > 0.4 > abs(empty["score"]) and planted["p_corrected"] <= 0.05
    assert f"with a correlation of {planted['score']:.3f}" in str(result)


def test_cross_decoding_finds_a_reversed_code(rng):
    X, rows = study(rng, size=24)
    rows["hand"] = np.resize(["left", "right"], len(rows))
    X[1::2] *= -1
    result = decode(X, rows, continuous=True, train={"hand": "left"}, test={"hand": "right"})
    assert set(result.predictions["hand"]) == {"right"} and result.scores["score"].item() < -0.7


def test_a_regressor_predicts_as_in_scikit_learn(rng):
    X, rows = study(rng)
    result = decode(X, rows, continuous=True, decoder=Ridge(30), centre_runs=False)
    folds = {"groups": rows["run"], "cv": LeaveOneGroupOut()}
    expected = cross_val_predict(Ridge(30), X, rows["condition"], **folds)
    np.testing.assert_allclose(result.predictions["predicted"], expected, atol=0.01)


@pytest.mark.parametrize("options", [options for options, _ in KINDS])
def test_a_test_value_changes_no_prediction_of_its_fold(rng, options):
    X, rows = study(rng, options.get("period"))
    changed = rows.assign(condition=[359.5, *rows["condition"][1:]])
    both = [decode(X, own, decoder=["ensemble", "linear"], **options) for own in (rows, changed)]
    before, after = (own.predictions.query("sample < 16")["predicted"] for own in both)
    np.testing.assert_allclose(before, after, atol=1e-3)
    assert not np.allclose(*(own.predictions["predicted"] for own in both))


@pytest.mark.parametrize("options", [options for options, _ in KINDS])
def test_noise_scores_chance(rng, options):
    drawn = [study(rng, signal=0) for _ in range(20)]
    rows = pd.concat([rows.assign(subject=f"s{n}") for n, (_, rows) in enumerate(drawn)])
    X = np.vstack([X for X, _ in drawn])
    scores = decode(X, rows, decoder=["ensemble", "linear"], **options).scores
    effects = (scores["score"] - scores["chance"]).groupby(scores["method"])
    assert (effects.mean().abs() < 3 * effects.sem()).all()


def test_a_value_that_is_no_number_is_named(rng):
    X, rows = study(rng)
    with pytest.raises(InputError, match="'3,5', which is not a number"):
        decode(X, rows.assign(condition=["3,5", *rows["condition"][1:]]), continuous=True)


@pytest.mark.parametrize("decoder", ["ensemble", "linear"])
@pytest.mark.parametrize(("options", "name"), KINDS)
def test_a_saved_model_predicts_new_maps(rng, tmp_path, options, name, decoder):
    for folder in ("old", "new"):
        X, rows = study(rng, options.get("period"))
        designs.write_maps(tmp_path / folder, rows, X)
    fmridecode.within(
        tmp_path / "old/maps.tsv", tmp_path / "out", decoder=decoder, **FAST | options
    )
    file = tmp_path / "out/sub-01/decoder.npz"
    result = fmridecode.apply(file, tmp_path / "new/maps.tsv", tmp_path / "applied")
    assert result.scores["score"].item() > 0.7 and f"its {name} is 0." in str(result)
    assert "Predicted against true" in result.report.read_text(encoding="utf-8")
    loaded = fmridecode.load(file).predict(X, rows["run"].to_numpy())
    np.testing.assert_allclose(loaded, result.predictions["predicted"], atol=0.01)


def test_a_saved_model_predicts_new_runs(rng, tmp_path):
    evoked = {rating: 0.5 * rating * PATTERNS[0] for rating in range(1, 7)}
    for folder in ("old", "new"):
        runs = [
            designs.timed(["item"] * 12, 10 + 14.0 * np.arange(12), 3.0).assign(
                rating=rng.permutation(12) % 6 + 1
            )
            for _ in range(3)
        ]
        designs.write_subject(tmp_path / folder, "01", runs, evoked, rng, column="rating")
    options = {"target": "rating", "continuous": True}
    assert fmridecode.check(tmp_path / "old", **options).suits["within"] == ["sub-01"]
    fmridecode.within(tmp_path / "old", tmp_path / "out", **FAST | options)
    result = fmridecode.apply(tmp_path / "out/sub-01/decoder.npz", tmp_path / "new")
    assert result.predictions["condition"].tolist() == pd.concat(runs)["rating"].tolist()
    assert result.scores["score"].item() > 0.8


@pytest.mark.parametrize(("options", "name"), KINDS)
def test_a_searchlight_finds_where_a_number_is(rng, tmp_path, options, name):
    tables = []
    for subject in ("01", "02"):
        X, rows = study(rng, options.get("period"), signal=1.5)
        X[:, 10:] = rng.normal(size=(len(X), 90))
        table = designs.write_maps(tmp_path / subject, rows, X)
        tables.append(
            pd.read_csv(table, sep="\t").assign(subject=subject, path=f"{subject}/maps.nii")
        )
    pd.concat(tables).to_csv(tmp_path / "maps.tsv", sep="\t", index=False)
    result = fmridecode.searchlight(
        tmp_path / "maps.tsv", tmp_path / "out", permutations=39, jobs=1, **options
    )
    maps = {(own.subject, own.kind): own.values for own in result.maps}
    assert maps[None, "score"][2:8].min() > 0.6 and abs(maps[None, "score"][15:].mean()) < 0.06
    passed = 10 ** -maps["01", "logp"] <= 0.05
    assert passed[2:8].all() and passed[15:].sum() < 5
    assert f"with a mean {name} of 0." in str(result)
    assert "accuracy" not in result.report.read_text(encoding="utf-8").lower()


def test_naive_bayes_predicts_no_number(tmp_path):
    with pytest.raises(InputError, match="naive-bayes predicts classes"):
        fmridecode.searchlight(tmp_path, decoder="naive-bayes", continuous=True)
