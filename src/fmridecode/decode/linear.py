"""The linear baseline: ridge regression on class indicators, for all folds from one fit.

With the hat matrix H of all rows, a fit without the rows R predicts them as (I - H_RR)^-1 H_RT y_T,
where T is the other rows. The penalty comes from the samples' size, so nothing that is
costly depends on a label or on a fold.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.linalg import lapack, solve_triangular

# The penalty is this many times a voxel's sum of squares. Where samples abound that would waste
# what they tell of the covariance, so it is at most that many times a sample's.
_PER_VOXEL, _PER_SAMPLE = 5.0, 2.0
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
        (n, p), mean = X.shape, X.mean(axis=0, dtype=float).astype(X.dtype)
        if n <= p:
            products = np.zeros((n, n))
            for first in range(0, p, _COLUMNS_AT_ONCE):
                part = (
                    X[:, first : first + _COLUMNS_AT_ONCE] - mean[first : first + _COLUMNS_AT_ONCE]
                )
                products += part @ part.T
            products -= products.mean(axis=0)  # what rounding left of the mean
            products -= products.mean(axis=1, keepdims=True)
        else:
            centred = X - X.mean(axis=0, dtype=float)
            products = centred.T @ centred
        penalty = _penalty(float(products.trace()), max(n - n_means, 1), p)
        products.flat[:: len(products) + 1] += penalty
        root = lapack.dpotrf(products.T, lower=True, overwrite_a=True)[0]
        if n > p:
            whitened = solve_triangular(root, centred.T, lower=True, check_finite=False).T
            return cls(np.column_stack([whitened, np.full(n, n**-0.5)]), False, penalty)
        inverse = lapack.dpotri(root, lower=True, overwrite_c=True)[0]
        inverse += np.tril(inverse, -1).T
        inverse *= penalty
        inverse -= 1 / n
        return cls(inverse.T, True, penalty)

    def predictor(self, splits: Sequence[Split]) -> Predictor:
        """From (n, m) targets to what each split's training rows predict for its test rows."""
        matrix, operators = self.matrix, []
        for train, test in splits:
            out = np.ones(len(matrix), bool)
            out[train] = False
            removed = np.flatnonzero(out)
            operators.append((removed, self._operator(removed, removed.searchsorted(test))))

        def predict(targets: np.ndarray) -> list[np.ndarray]:
            if self.fewer:
                return [operator @ targets for _, operator in operators]
            sums = matrix.T @ targets
            return [own @ (sums - matrix[rows].T @ targets[rows]) for rows, own in operators]

        return predict

    def weights(self, X: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """(m, p) weights of the fit to all rows."""
        matrix = self.matrix
        residuals = matrix @ targets if self.fewer else targets - matrix @ (matrix.T @ targets)
        return (residuals.T / self.penalty).astype(X.dtype) @ (X - X.mean(axis=0))

    def _operator(self, removed: np.ndarray, tested: np.ndarray) -> np.ndarray:
        rows = self.matrix[removed]
        if self.fewer:
            operator = -np.linalg.solve(rows[:, removed], rows)[tested]
            operator[:, removed] = 0
            return operator
        if len(rows) < rows.shape[1]:
            return np.linalg.solve(np.eye(len(rows)) - rows @ rows.T, rows)[tested]
        return np.linalg.solve(np.eye(rows.shape[1]) - rows.T @ rows, rows[tested].T).T


def _penalty(total: float, dof: int, n_voxels: int) -> float:
    """From the samples' total sum of squares."""
    return min(_PER_VOXEL * total / n_voxels, _PER_SAMPLE * total / dof) or 1.0


def indicator_scores(fitted: np.ndarray, shares: np.ndarray, slopes: np.ndarray) -> np.ndarray:
    """(n, n_labellings, n_classes) scores from fitted indicators of classes with these `shares`.

    Indicators are standardised, so that noise gives a rare class no wider scores than others.
    Zero is midway between what a class's own and other samples can expect, where held-out
    predictions follow the indicators with the `slopes`. A class that was not learnt never wins.
    """
    spreads = np.sqrt(np.maximum(shares * (1 - shares), 1e-12))
    midpoints = shares + slopes[:, None] * (0.5 - shares)
    return (fitted - np.where(shares > 0, midpoints, np.inf)) / spreads
