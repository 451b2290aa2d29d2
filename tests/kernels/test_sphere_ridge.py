import numpy as np
import pytest

from fmridecode.kernels.sphere_ridge import Splits, penalty, sphere_ridges


@pytest.mark.parametrize(
    ("n", "n_noise", "width"), [(40, 0, 9), (40, 12, 30), (24, 6, 90), (90, 0, 60), (240, 20, 25)]
)
def test_fits_are_those_of_each_folds_training_rows(rng, n, n_noise, width):
    X, noise = rng.normal(size=(n, width)), rng.normal(size=(n_noise, width))
    X -= X.mean(axis=0)
    targets, parts = np.float32(rng.normal(1, size=(n, 3))), rng.permutation(n) % 4
    # The last part is never tested, and one fold does not train on it either.
    folds = [(np.flatnonzero(parts != part), np.flatnonzero(parts == part)) for part in range(2)]
    folds.append((np.flatnonzero(parts < 2), np.flatnonzero(parts == 2)))
    splits, spheres = Splits(n, folds), [np.arange(width), np.arange(2, width)]
    columns = np.array(np.vstack([noise, X]).T, np.float32, order="C")
    ((_, ridges),) = sphere_ridges(columns, spheres, splits)
    fits, explained = ridges.fits(targets), ridges.explained(targets)
    for s, sphere in enumerate(spheres):
        for f, (train, test) in enumerate(folds):
            x, shared = X[:, sphere] - X[train][:, sphere].mean(axis=0), noise[:, sphere]
            prior = shared.T @ shared + penalty(n, len(sphere)) * np.eye(len(sphere))
            hat = x @ np.linalg.solve(x[train].T @ x[train] + prior, x[train].T) + 1 / len(train)
            y = targets[train]
            assert fits[s, splits.fold_of == f] == pytest.approx(hat[test] @ y, abs=1e-4)
            assert explained[s, f] == pytest.approx(np.diag(y.T @ hat[train] @ y), rel=1e-4)
            assert ridges.degrees_of_freedom()[s, f] == pytest.approx(hat[train].trace(), rel=1e-4)
    targets[folds[0][1]] += 100
    first = splits.fold_of == 0
    np.testing.assert_array_equal(ridges.fits(targets)[:, first], fits[:, first])
