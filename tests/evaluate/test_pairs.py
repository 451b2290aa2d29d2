import numpy as np
import pandas as pd
import pytest
import rsatoolbox

import fmridecode
from fmridecode.evaluate import pairs
from fmridecode.evaluate.analysis import Analysis
from fmridecode.evaluate.pairs import Pairs, pair_accuracies
from fmridecode.kernels.crossnobis import Noise


def table(n_runs, repeats, classes="abcd"):
    rows = [(str(run), name) for run in range(n_runs) for name in classes * repeats]
    return pd.DataFrame(rows, columns=["run", "condition"]).assign(source="")


def planned(rows, **options):
    return Pairs.plan("ensemble", Analysis(**options).split(rows, []), 1, [])


def noise(rng, rows, n_voxels):
    """With a baseline, an offset per run, and components that voxels share."""
    runs = pd.factorize(rows["run"])[0]
    shared = rng.normal(size=(len(rows), 3)) @ rng.normal(size=(3, n_voxels))
    offsets = rng.normal(size=(runs.max() + 1, n_voxels))[runs]
    return (500 + offsets + shared + rng.normal(size=shared.shape)).astype(np.float32)


@pytest.mark.parametrize("n_voxels", [12, 150])
def test_distances_are_rsatoolboxs_crossnobis(rng, n_voxels):
    rows = table(5, 3)
    plan = planned(rows)
    X = noise(rng, rows, n_voxels) + rng.normal(size=(4, n_voxels))[plan.partition.codes]
    (block,) = plan.blocks
    model = Noise.of(block.contrasts @ (X - X.mean(axis=0))[block.samples])
    assert model.shrinkage < 0.9
    covariance = model.shrinkage * np.eye(n_voxels) + model.factors.T @ model.factors
    precision = np.linalg.inv(covariance * np.outer(model.spreads, model.spreads))
    data = rsatoolbox.data.Dataset(X, obs_descriptors=rows.to_dict("list"))
    expected = rsatoolbox.rdm.calc_rdm(data, "crossnobis", "condition", precision, "run")
    found = plan.distances(X.astype(np.float32))
    np.testing.assert_allclose(found, expected.get_matrices()[0], rtol=1e-4, atol=1e-6)


DESIGNS = {
    "repeats": table(4, 3),
    "one map a run": table(8, 1),
    "three runs": table(3, 1),
    "missing classes": table(8, 1).drop([0, 5, 10, 11, 19, 28]),
    "a class a run": table(8, 4, "a").assign(condition=np.repeat(list("abababab"), 4)),
    "one run": table(1, 15),
    "sides": table(4, 2).assign(side=np.tile(np.repeat(["train", "test"], 4), 4)),
}


@pytest.mark.parametrize("design", DESIGNS)
@pytest.mark.parametrize("n_voxels", [10, 800])
def test_distances_average_zero_between_equal_classes(rng, design, n_voxels):
    rows = DESIGNS[design]
    plan = planned(rows)
    last = plan.partition.codes == 3
    draws = []
    for _ in range(60):
        X = noise(rng, rows, n_voxels)
        X[last] += 2 * rng.normal(size=n_voxels)
        draws.append(plan.distances(X)[0])
    means, errors = np.mean(draws, axis=0), np.std(draws, axis=0) / np.sqrt(len(draws))
    assert abs(means[1]) < 3.5 * errors[1]
    assert not last.any() or means[3] > 10 * errors[3]


def test_a_run_that_lacks_a_class_adds_nothing_to_its_pairs(rng):
    rows = table(4, 3, "ab").query("run != '3' or condition == 'b'")
    plan, X = planned(rows), noise(rng, rows, 20)
    moved = X + 5 * (rows["run"] == "3").to_numpy(np.float32)[:, None]
    np.testing.assert_allclose(plan.distances(moved), plan.distances(X), atol=1e-4)


def test_accuracy_is_balanced_and_ignores_other_classes():
    evidence = np.array([[2, 1, 9], [1, 1, 0], [0, 1, 0], [2, 1, 0], [0, 1, 0], [0, 0, 1]]) * 1e-9
    found = pair_accuracies(np.array([0, 0, 1, 1, 1, 2]), evidence)
    assert found[0, 1] == pytest.approx((3 / 4 + 2 / 3) / 2)
    assert found[0, 2] == pytest.approx((1 / 2 + 1) / 2)


def test_the_table_has_each_region_and_a_limit(rng, monkeypatch):
    rows = table(6, 2, "abc").drop(columns="source")
    X = rng.normal(size=(len(rows), 40))
    X[rows["condition"] == "c", :20] += 2
    rois = {"near": np.arange(40) < 20, "far": np.arange(40) >= 20}
    options = {"rois": rois, "jobs": 1, "permutations": 0}
    found = fmridecode.within(fmridecode.from_arrays(X, rows), **options).tables["pairs"]
    assert list(found) == ["subject", "roi", "first", "second", "accuracy", "distance"]
    apart = (found["roi"] == "near") & (found["second"] == "c")
    assert found["accuracy"][apart].min() == 1
    assert found["distance"][apart].min() > 2 > 0.3 > found["distance"][~apart].abs().max()

    monkeypatch.setattr(pairs, "MOST_PAIRS", 5)
    result = fmridecode.within(fmridecode.from_arrays(X, rows), **options)
    assert "pairs" not in result.tables
    assert any("pairs.tsv was left out" in note for note in result.notes)
