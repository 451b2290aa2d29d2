"""The linear baseline: ridge regression on class indicators, for all folds from one fit.

With the hat matrix H of all rows, a fit without the rows R misses them by (I - H_RR)^-1 r_R,
where r is the residuals of the fit to all rows. The penalty comes from the samples' size, so
nothing that is costly depends on a label or on a fold.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy

from fmridecode.kernels.ridge_penalty import ridge_penalty

_COLUMNS_AT_ONCE = 4096

Split = tuple[np.ndarray, np.ndarray]
Predictor = Callable[[np.ndarray], list[np.ndarray]]


@dataclass(frozen=True, eq=False)
class Ridge:
    """`matrix` is I - H where samples are `fewer` than voxels, and otherwise F with H = F F'."""

    matrix: np.ndarray
    fewer: bool
    penalty: float

    @classmethod
    def of(cls, X: np.ndarray, n_means: int = 1) -> Self:
        """For (n, p) samples, from which `n_means` means were or will be subtracted."""
        n, p = X.shape
        if n <= p:
            products = _sample_products(X)
        else:
            factor = np.empty((n, p + 1), order="F")
            centred = np.subtract(X, X.mean(axis=0, dtype=float), out=factor[:, :p])
            products = centred.T @ centred
        penalty = ridge_penalty(float(products.trace()), max(n - n_means, 1), p)
        products.flat[:: len(products) + 1] += penalty
        root = scipy.linalg.lapack.dpotrf(products.T, lower=True, overwrite_a=True)[0]
        if n > p:
            scipy.linalg.blas.dtrsm(
                1.0, root, centred, side=1, lower=True, trans_a=1, overwrite_b=True
            )
            factor[:, p] = n**-0.5
            return cls(np.ascontiguousarray(factor), False, penalty)
        inverse = scipy.linalg.lapack.dpotri(root, lower=True, overwrite_c=True)[0]
        inverse += np.tril(inverse, -1).T
        inverse *= penalty
        inverse -= 1 / n
        return cls(inverse.T, True, penalty)

    def predictor(self, splits: Sequence[Split]) -> Predictor:
        """From (n, m) targets to what each split's training rows predict for its test rows."""
        corrections = []
        for train, test in splits:
            out = np.ones(len(self.matrix), bool)
            out[train] = False
            corrections.append((test, self._correction(np.flatnonzero(out), test)))

        def predict(targets: np.ndarray) -> list[np.ndarray]:
            residuals = self._residuals(targets)
            return [targets[test] - missed(residuals) for test, missed in corrections]

        return predict

    def weights(self, X: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """(m, p) weights of the fit to all rows."""
        return (self._residuals(targets).T / self.penalty).astype(X.dtype) @ (X - X.mean(axis=0))

    def _residuals(self, targets: np.ndarray) -> np.ndarray:
        matrix = self.matrix
        return matrix @ targets if self.fewer else targets - matrix @ (matrix.T @ targets)

    def _correction(self, removed: np.ndarray, test: np.ndarray) -> Callable[..., np.ndarray]:
        """From the residuals of all rows to those of `test` in a fit without `removed`."""
        matrix = self.matrix
        if self.fewer:
            block = matrix[np.ix_(removed, removed)]
        elif len(removed) < matrix.shape[1]:
            rows = matrix[removed]
            block = np.eye(len(rows)) - rows @ rows.T
        else:  # Woodbury's identity, among the voxels
            rows = matrix[removed]
            through = _solved(np.eye(rows.shape[1]) - rows.T @ rows, matrix[test].T).T
            return lambda own: own[test] + through @ (matrix[removed].T @ own[removed])
        operator = _solved(block, (removed[:, None] == test).astype(float)).T
        return lambda own: operator @ own[removed]


def _solved(positive: np.ndarray, right: np.ndarray) -> np.ndarray:
    """The solution for a positive definite matrix, which is overwritten."""
    root = scipy.linalg.cho_factor(positive.T, lower=True, overwrite_a=True, check_finite=False)
    return scipy.linalg.cho_solve(root, right, check_finite=False)


def _sample_products(X: np.ndarray) -> np.ndarray:
    """(n, n) products of the centred samples, summed in double precision."""
    mean = X.mean(axis=0, dtype=float).astype(X.dtype)
    products = np.zeros((len(X), len(X)))
    for first in range(0, X.shape[1], _COLUMNS_AT_ONCE):
        columns = slice(first, first + _COLUMNS_AT_ONCE)
        part = X[:, columns] - mean[columns]
        products += part @ part.T
    products -= products.mean(axis=0)  # what rounding left of the mean
    products -= products.mean(axis=1, keepdims=True)
    return products


def indicator_scores(fitted: np.ndarray, shares: np.ndarray, slopes: np.ndarray) -> np.ndarray:
    """(n, n_labellings, n_classes) scores from fitted indicators of classes with these `shares`.

    Indicators are standardised, so that noise gives a rare class no wider scores than others.
    Zero is midway between what a class's own and other samples can expect, where held-out
    predictions follow the indicators with the `slopes`. A class that was not learnt never wins.
    """
    spreads = np.sqrt(np.maximum(shares * (1 - shares), 1e-12))
    midpoints = shares + slopes[:, None] * (0.5 - shares)
    return (fitted - np.where(shares > 0, midpoints, np.inf)) / spreads
