import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from scipy import special

import fmridecode
from fmridecode.decode.group import GroupDecoder
from fmridecode.decode.scorer import fit_sharpness, pattern_mixing
from fmridecode.pipeline.simulate import simulate_study


def test_patterns_are_those_of_haufes_equation(rng):
    X, weights = rng.normal(size=(50, 8)) @ rng.normal(size=(8, 8)), rng.normal(size=(8, 3))
    weights -= weights.mean(axis=1, keepdims=True)
    covariance = np.cov(X.T)
    expected = covariance @ weights @ np.linalg.pinv(weights.T @ covariance @ weights, 1e-10)
    np.testing.assert_allclose(pattern_mixing(X @ weights + 5) @ X, expected.T, atol=1e-9)


def test_sharpness_recovers_true_log_probabilities(rng):
    scores = rng.normal(size=(4000, 3))
    truth = rng.multinomial(1, special.softmax(2 * scores, axis=1)).argmax(axis=1)
    assert fit_sharpness([(scores, truth)]) == pytest.approx(2, rel=0.1)
    assert fit_sharpness([(scores, rng.permutation(truth))]) < 0.1


def with_a_suppressor(rng, n):
    """Voxels 0 to 3 carry the signal. Voxels 4 to 7 share their noise, and carry none."""
    labels, X = np.arange(n) % 2, 0.3 * rng.normal(size=(n, 24))
    X[:, :8] += rng.normal(size=(n, 1))
    X[:, :4] += labels[:, None] - 0.5
    return X.astype("f4"), labels


def test_the_group_pattern_ignores_a_suppressor_that_the_weights_use(rng):
    X, labels = with_a_suppressor(rng, 600)
    X = np.pad(X, ((0, 0), (0, 1)), constant_values=10)  # so that the norm tells nothing
    decoder = GroupDecoder.fit(X @ X.T, labels, np.arange(600) // 100)
    weights, pattern = np.diff(decoder.coef.T @ X, axis=0)[0], decoder.patterns(X)[1]
    assert weights[4:8].mean() < -0.6 * weights[:4].mean() < 0
    assert abs(pattern[4:8].mean()) < 0.3 * pattern[:4].mean()


def test_maps_and_regions_point_at_the_signal(rng, tmp_path):
    X, labels = with_a_suppressor(rng, 300)
    nib.save(nib.Nifti1Image(X.T.reshape(6, 2, 2, -1), np.eye(4)), tmp_path / "maps.nii")
    atlas = np.repeat([10, 20, 30, 30, 30, 30], 4).reshape(6, 2, 2).astype("i2")
    nib.save(nib.Nifti1Image(atlas, np.eye(4)), tmp_path / "atlas.nii")
    (tmp_path / "atlas.tsv").write_text("index\tname\n10\tsignal\n20\tsuppressor\n30\trest\n")
    rows = {"volume": range(300), "condition": labels, "run": np.arange(300) // 100}
    pd.DataFrame({"subject": "a", "path": "maps.nii", **rows}).to_csv(tmp_path / "maps.csv")
    options = {"atlas": tmp_path / "atlas.nii", "evaluations": 4, "decoder": ["linear", "ensemble"]}
    result = fmridecode.within(tmp_path / "maps.csv", tmp_path / "out", **options)

    def by_slab(name):
        image = nib.load(tmp_path / f"out/sub-a/maps/method-{name}.nii.gz")
        return image.get_fdata().mean(axis=(1, 2))

    weights, pattern = (by_slab(f"linear_condition-1_{kind}") for kind in ("weights", "pattern"))
    assert weights[1] < -0.6 * weights[0] < 0
    assert abs(pattern[1:]).max() < 0.3 * pattern[0]
    assert by_slab("ensemble_information").argmax() == by_slab("ensemble_selection").argmax() == 0
    assert by_slab("ensemble_facet").argmin() == 0
    regions = result.tables["regions"]
    assert regions.groupby("method")["region"].first().tolist() == ["signal", "signal"]
    first = regions.query("method == 'ensemble'").iloc[0]
    assert first["information"] == pytest.approx(by_slab("ensemble_information")[0])
    assert (first["label"], first["n_voxels"], first["facet"]) == (10, 4, 1)


def test_the_papers_maps_are_zero_away_from_its_peaks(tmp_path):
    study = simulate_study(tmp_path, n_subjects=1, n_runs=2, conditions=["a", "b"])
    result = fmridecode.within(study, decoder="ensemble-paper", evaluations=4)
    maps = {brain_map.kind: brain_map.values for brain_map in result.maps}
    used = maps["facet"] > 0
    assert 200 <= used.sum() <= 400 < len(used)
    assert not maps["information"][~used].any()
    assert (
        maps["information"][maps["facet"] == 1].min()
        >= maps["information"][maps["facet"] > 1].max()
    )
