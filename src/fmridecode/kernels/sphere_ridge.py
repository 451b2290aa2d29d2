"""Ridge regression in many small sets of columns, for all folds from one factorisation each.

With samples X, rows of noise N and a free intercept, the weights of a target y minimise::

    |y - X w|^2 + |N w|^2 + penalty |w|^2

So a row of noise is a sample that every fold trains on and whose target is zero, which turns the
weights away from what the columns' noise has in common. Nothing that is costly depends on a target.
"""

from collections.abc import Iterator, Sequence
from typing import Protocol

import numpy as np
import scipy

from fmridecode.kernels.ridge_penalty import ridge_penalty

_FEW_SAMPLES = 192  # up to here, a matrix of samples by samples is cheap for any sphere
_VALUES_AT_ONCE = 2**19


class Splits:
    """Folds as rows. `tested` lists the folds' test rows in turn, and `fold_of` their folds."""

    def __init__(self, n_samples: int, splits: Sequence[tuple[np.ndarray, np.ndarray]]) -> None:
        self.trains = np.zeros((len(splits), n_samples), bool)
        for number, (train, _) in enumerate(splits):
            self.trains[number, train] = True
        self.tests = [test for _, test in splits]
        self.removed = [np.flatnonzero(~train) for train in self.trains]
        self.tested = np.concatenate(self.tests)
        self.fold_of = np.repeat(np.arange(len(splits)), [len(test) for test in self.tests])
        # A cell is the samples that are in the same training sets, such as a run.
        trains_on, cells = np.unique(self.trains, axis=1, return_inverse=True)
        self.trains_on = trains_on.astype(np.float32)
        self.cells = [np.flatnonzero(cells.ravel() == cell) for cell in range(trains_on.shape[1])]


class Ridges(Protocol):
    """The regressions of some spheres. H is the hat matrix of a fold's training rows."""

    def fits(self, targets: np.ndarray) -> np.ndarray:
        """From (n_samples, m) float32 targets to (n_spheres, n_tested, m) held-out fits."""

    def explained(self, targets: np.ndarray) -> np.ndarray:
        """(n_spheres, n_folds, m): y'Hy for each target y."""

    def degrees_of_freedom(self) -> np.ndarray:
        """(n_spheres, n_folds): the trace of H."""


def sphere_ridges(
    columns: np.ndarray, spheres: Sequence[np.ndarray], splits: Splits
) -> Iterator[tuple[slice, Ridges]]:
    """The regressions of a few spheres at a time, so that their matrices stay in the cache.

    `columns` is (n_columns, n_noise + n_samples) float32, with a variance of about 1 and with
    centred samples. A sphere is the numbers of its columns.
    """
    n, widest = splits.trains.shape[1], max(map(len, spheres))
    kind: type[_AmongSamples | _AmongColumns]
    if n <= max(2 * widest, _FEW_SAMPLES):
        kind, size = _AmongSamples, n * sum(map(len, splits.removed))
    else:
        kind, size = _AmongColumns, widest * (n + widest * len(splits.tests))
    step = max(_VALUES_AT_ONCE // size, 1)
    for first in range(0, len(spheres), step):
        some = slice(first, first + step)
        yield some, kind([columns[sphere] for sphere in spheres[some]], splits)


class _AmongSamples:
    """With A = I - H of all samples, a fit without the rows R misses them by A_RR^-1 A_R y."""

    def __init__(self, spheres: list[np.ndarray], splits: Splits) -> None:
        self._splits, n = splits, splits.trains.shape[1]
        self._residual = np.stack([_residual_maker(sphere, n) for sphere in spheres])
        self._misses, operators = [], []
        for removed, test in zip(splits.removed, splits.tests, strict=True):
            rows = self._residual[:, removed]
            self._misses.append(_inverses(rows[:, :, removed]) @ rows)
            operator = -self._misses[-1][:, removed.searchsorted(test)]
            operator[:, :, removed] = 0
            operators.append(operator)
        self._operator = np.concatenate(operators, axis=1)

    def fits(self, targets: np.ndarray) -> np.ndarray:
        return self._operator @ targets

    def explained(self, targets: np.ndarray) -> np.ndarray:
        residuals = self._residual @ targets
        spared = [
            np.einsum("sim,sim->sm", residuals[:, removed], misses @ targets)
            for removed, misses in zip(self._splits.removed, self._misses, strict=True)
        ]
        unexplained = np.einsum("sim,im->sm", residuals, targets)[:, None] - np.stack(spared, 1)
        return self._splits.trains @ targets**2 - unexplained

    def degrees_of_freedom(self) -> np.ndarray:
        spared = [
            np.einsum("sij,sij->s", self._residual[:, removed], misses)
            for removed, misses in zip(self._splits.removed, self._misses, strict=True)
        ]
        left = np.einsum("sii->s", self._residual)[:, None] - np.stack(spared, axis=1)
        return self._splits.trains.sum(axis=1) - left


class _AmongColumns:
    """With H = F F' of all samples, a fit to T, without R, weighs F by (I - F_R'F_R)^-1 F_T'y."""

    def __init__(self, spheres: list[np.ndarray], splits: Splits) -> None:
        self._splits, n = splits, splits.trains.shape[1]
        width = max(map(len, spheres)) + 1
        factors = np.zeros((len(spheres), n, width), np.float32)
        factors[:, :, -1] = n**-0.5
        for factor, sphere in zip(factors, spheres, strict=True):
            factor[:, : len(sphere)] = _whitened(sphere, n)
        self._in_cells = [factors[:, cell].swapaxes(1, 2) for cell in splits.cells]
        self._tested = [factors[:, test] for test in splits.tests]
        products = np.stack([cell @ cell.swapaxes(1, 2) for cell in self._in_cells], axis=1)
        self._trained = _sums(splits.trains_on, products)
        removed = products.sum(axis=1, keepdims=True) - self._trained
        self._inverses = _inverses(np.eye(width, dtype=np.float32) - removed)

    def fits(self, targets: np.ndarray) -> np.ndarray:
        weights = self._inverses @ self._moments(targets)
        fits = [rows @ weights[:, fold] for fold, rows in enumerate(self._tested)]
        return np.concatenate(fits, axis=1)

    def explained(self, targets: np.ndarray) -> np.ndarray:
        moments = self._moments(targets)
        return np.einsum("sfim,sfim->sfm", moments, self._inverses @ moments)

    def degrees_of_freedom(self) -> np.ndarray:
        return np.einsum("sfij,sfij->sf", self._inverses, self._trained)

    def _moments(self, targets: np.ndarray) -> np.ndarray:
        """F_T'y of each fold."""
        pairs = zip(self._in_cells, self._splits.cells, strict=True)
        in_cells = np.stack([factor @ targets[cell] for factor, cell in pairs], axis=1)
        return _sums(self._splits.trains_on, in_cells)


def _sums(trains_on: np.ndarray, in_cells: np.ndarray) -> np.ndarray:
    """From (n_spheres, n_cells, a, b) to (n_spheres, n_folds, a, b)."""
    n_spheres, n_cells, *shape = in_cells.shape
    return (trains_on @ in_cells.reshape(n_spheres, n_cells, -1)).reshape(n_spheres, -1, *shape)


def penalty(n_samples: int, n_columns: int) -> float:
    """For columns of unit variance."""
    return ridge_penalty(n_samples * n_columns, n_samples, n_columns)


def _residual_maker(sphere: np.ndarray, n: int) -> np.ndarray:
    """I - H, factorised among the sphere's columns or among its rows, whichever costs less."""
    if len(sphere) <= 1.5 * sphere.shape[1]:  # the other way also needs an inverse
        whitened = _whitened(sphere, n)
        residual = np.float32(-1 / n) - whitened @ whitened.T
        residual.flat[:: n + 1] += 1
        return residual
    ridge = penalty(n, len(sphere))
    root = _root(sphere.T @ sphere, ridge)
    inverse_root = scipy.linalg.lapack.strtri(root[-n:, -n:], lower=True)[0]
    return ridge * (inverse_root.T @ inverse_root) - 1 / n


def _whitened(sphere: np.ndarray, n: int) -> np.ndarray:
    """(n, n_columns) F, such that F F' is the hat matrix without the intercept."""
    root = _root(sphere @ sphere.T, penalty(n, len(sphere)))
    return scipy.linalg.blas.strsm(1.0, root, sphere[:, -n:].T, side=1, lower=True, trans_a=True)


def _root(products: np.ndarray, ridge: float) -> np.ndarray:
    products.flat[:: len(products) + 1] += ridge
    return scipy.linalg.lapack.spotrf(products.T, lower=True, overwrite_a=True)[0]


def _inverses(matrices: np.ndarray) -> np.ndarray:
    """Of positive definite matrices. Cholesky's way is quicker, but needs a call for each."""
    size = matrices.shape[-1]
    if size < 20:
        return np.linalg.inv(matrices)
    roots = np.empty(matrices.shape, np.float32)
    for place in np.ndindex(matrices.shape[:-2]):
        root = scipy.linalg.lapack.spotrf(matrices[place].T, lower=True)[0]
        roots[place] = scipy.linalg.lapack.strtri(root, lower=True, overwrite_c=True)[0]
    return roots.swapaxes(-1, -2) @ roots
