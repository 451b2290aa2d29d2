import numpy as np
import pytest
from sklearn.linear_model import Ridge as Reference

from fmridecode.decode.linear import Ridge


@pytest.mark.parametrize("n_voxels", [3, 12, 30, 200])
def test_one_factorisation_gives_every_splits_ridge(rng, n_voxels):
    X, targets = 50 + rng.normal(size=(40, n_voxels)), rng.normal(size=(40, 2))
    splits = [(np.arange(5, 40), np.arange(5)), (np.arange(15), np.array([33, 20]))]
    ridge = Ridge.of(X)
    for (train, test), ours in zip(splits, ridge.predictor(splits)(targets), strict=True):
        expected = Reference(ridge.penalty).fit(X[train], targets[train]).predict(X[test])
        np.testing.assert_allclose(ours, expected, atol=1e-8)
    expected = Reference(ridge.penalty).fit(X, targets).coef_
    np.testing.assert_allclose(ridge.weights(X, targets), expected, atol=1e-8)
