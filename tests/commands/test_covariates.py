import numpy as np
import pandas as pd
import pytest

import fmridecode
from fmridecode.errors import InputError
from fmridecode.evaluate.analysis import Fold
from fmridecode.evaluate.methods.covariates import _without


def study(n_subjects=1, effect=0.0, **columns):
    """The reaction time follows the label, and the voxels follow the reaction time."""
    rng, X, rows = np.random.default_rng(0), {}, {}
    for subject in range(n_subjects):
        y = np.concatenate([rng.permutation(20) % 2 for _ in range(4)])
        rt = 2 * y + 0.8 * rng.normal(size=80)
        patterns = rng.normal(size=(2, 40))
        X[subject] = np.c_[0.5 * rt, effect * y] @ patterns + rng.normal(size=(80, 40))
        own = {"condition": np.array(["a", "b"])[y], "run": np.arange(80) // 20, "rt": rt}
        rows[subject] = pd.DataFrame(own | columns)
    return fmridecode.from_arrays(X, rows)


def scores(data, decoder="linear", **options):
    return fmridecode.within(data, decoder=decoder, jobs=1, **options).scores


def test_a_label_that_only_a_covariate_carries_scores_chance():
    assert scores(study(3)).balanced_accuracy.mean() > 0.8
    found = scores(study(40), covariates=["rt"])
    assert found.balanced_accuracy.mean() == pytest.approx(0.5, abs=0.03)
    assert (found.p_value <= 0.05).sum() <= 5


@pytest.mark.parametrize("options", [{}, {"permutations": 99}])
def test_information_beyond_the_covariate_is_found(options):
    found = scores(study(effect=1.5), ["ensemble", "linear"], covariates=["rt"], **options)
    assert (found.p_value < 0.05).all()


def test_test_rows_change_no_training_row_and_keep_the_variance_of_noise():
    rng, fold = np.random.default_rng(0), Fold("", np.arange(20), np.arange(20, 60))
    design, noise = rng.normal(size=(60, 2)), rng.normal(size=(60, 4000))
    design[fold.test] -= design[fold.test].mean(axis=0) - design[fold.train].mean(axis=0)
    left = _without(design, fold, noise + design @ rng.normal(size=(2, 4000)))
    noise[fold.test] = 0
    np.testing.assert_allclose(
        left[fold.train] - _without(design, fold, noise)[fold.train],
        np.tile((left - _without(design, fold, noise))[0], (20, 1)),
        atol=1e-9,
    )
    along = design[fold.test, 0] - design[fold.test, 0].mean()
    assert np.var(along @ left[fold.test]) / (along @ along) == pytest.approx(1, abs=0.1)


def test_samples_that_lack_a_covariate_are_left_out():
    result = fmridecode.within(
        study(site=["x", "y", "y", None] * 20), decoder="linear", covariates=["site"]
    )
    assert len(result.tables["predictions"]) == 60
    assert any("20 samples that lack site" in note for note in result.notes)


@pytest.mark.parametrize(
    ("columns", "name", "message"),
    [
        ({}, "RTs", "no column 'RTs'"),
        ({"age": ["1.5"] * 79 + ["1,5"]}, "age", "has the age '1,5'"),
        ({}, "condition", "follows from condition"),
    ],
)
def test_a_covariate_that_cannot_serve_is_named(columns, name, message):
    with pytest.raises(InputError, match=message):
        scores(study(**columns), covariates=[name])
