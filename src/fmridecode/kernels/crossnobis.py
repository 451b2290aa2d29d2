"""Cross-validated Mahalanobis distances (Walther et al. 2016).

With m[p, a] the mean of class a in part p, S the noise's covariance and V columns,

    d(a, b) = mean over independent parts p, q of (m[p, a] - m[p, b])' S^-1 (m[q, a] - m[q, b]) / V
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy

from fmridecode.kernels.shrinkage import moderated_variances

_LEAST_SHRINKAGE = 0.1


@dataclass(frozen=True, eq=False)
class Noise:
    """S = D (shrinkage I + F' F) D, with `spreads` on D's diagonal and `factors` for F."""

    spreads: np.ndarray
    factors: np.ndarray
    shrinkage: float

    @classmethod
    def of(cls, residuals: np.ndarray) -> Self:
        """From independent rows. Correlations shrink by the share of them that chance explains."""
        n_rows, n_columns = residuals.shape
        squares = np.einsum("ij,ij->j", residuals, residuals)
        unit = residuals / np.sqrt(np.where(squares > 0, squares, 1))
        gram = unit @ unit.T if n_rows < n_columns else unit.T @ unit
        n_varying = np.count_nonzero(squares)
        found = np.sum(gram.astype(float) ** 2) - n_varying
        by_chance = n_varying * (n_varying - 1) / n_rows
        shrinkage = max(by_chance / found, _LEAST_SHRINKAGE) if found > by_chance else 1.0
        variances, _ = moderated_variances(squares / n_rows, n_rows)
        unit *= np.sqrt(1 - shrinkage)
        return cls(np.sqrt(variances).astype(residuals.dtype), unit, shrinkage)

    @classmethod
    def uncorrelated(cls, variances: np.ndarray) -> Self:
        spreads = np.sqrt(np.where(variances > 0, variances, 1))
        return cls(spreads, np.empty((0, len(spreads)), spreads.dtype), 1.0)

    def products(self, patterns: np.ndarray) -> np.ndarray:
        """patterns S^-1 patterns' / V, solved among the rows (Woodbury) or columns, if fewer."""
        scaled, factors = patterns / self.spreads, self.factors
        n_rows, n_columns = factors.shape
        if n_rows < n_columns:
            shared = self._halved(factors @ factors.T, factors @ scaled.T)
            return (scaled @ scaled.T - shared.T @ shared) / (self.shrinkage * n_columns)
        whitened = self._halved(factors.T @ factors, scaled.T)
        return whitened.T @ whitened / n_columns

    def _halved(self, gram: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """The columns, divided by a square root of the shrunk `gram`."""
        root = np.linalg.cholesky(gram + self.shrinkage * np.eye(len(gram)))
        return scipy.linalg.solve_triangular(root, columns, lower=True, check_finite=False)


def distances(products: np.ndarray, present: np.ndarray, independent: np.ndarray) -> np.ndarray:
    """(n_classes, n_classes) distances; NaN where no independent parts hold the two classes.

    Parameters
    ----------
    products : (n_cells, n_cells), of the means of the cells that are `present`, part by part
    present : (n_parts, n_classes) bool
    independent : (n_parts, n_parts) bool, symmetric
    """
    parts, classes = np.nonzero(present)
    members = np.eye(present.shape[1])[classes]
    beside = present[parts].astype(float)  # the classes in each cell's own part
    usable = independent[np.ix_(parts, parts)]
    alike, crossing = classes[:, None] == classes, beside[:, classes]

    def paired(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Sums of a with a, and of a with b, over the parts that hold both a and b."""
        own = members.T @ (((values * alike) @ beside) * beside)
        return own, members.T @ (values * crossing * crossing.T) @ members

    # Differences within a part cancel whatever its samples share.
    products = products * usable
    own, between = paired(products)
    within_parts = _ratio(own + own.T - 2 * between, paired(usable)[0])
    means = _ratio(members.T @ products @ members, members.T @ usable @ members)
    between_parts = means.diagonal()[:, None] + means.diagonal() - 2 * means
    return np.where(np.isnan(within_parts), between_parts, within_parts)


def _ratio(sums: np.ndarray, counts: np.ndarray) -> np.ndarray:
    return np.divide(sums, counts, out=np.full(sums.shape, np.nan), where=counts > 0)
