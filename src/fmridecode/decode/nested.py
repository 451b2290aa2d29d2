"""Nested facets: all features, the best quarter, the best sixteenth, ..., each whitened.

A feature is measured in units of its noise, and weighted by how likely its information is real.
With noise rows R and a whitening w, a facet's covariance is w R'R + (1 - w) s I. By Woodbury's
identity its distances need only products of samples and noise rows, which add over features.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, pairwise
from typing import Self

import numpy as np
import scipy

from fmridecode.kernels.shrinkage import (
    information_weights,
    moderated_variances,
    pooled_squares,
    shared_noise,
)

STEP, SMALLEST_FACET, MAX_FACETS = 4, 8, 4
MAX_NOISE_ROWS = 640
_COLUMNS_AT_ONCE = 8192


@dataclass(frozen=True, eq=False)
class Products:
    """Per facet, samples' (n_samples, n + m) products with the rows, and their squared norms."""

    cross: np.ndarray
    norms: np.ndarray


@dataclass(frozen=True, eq=False)
class Whitener:
    """All that distances need once the features are gone, per facet.

    Attributes
    ----------
    among : (n_facets, n + m, n + m) products of n training samples and m noise rows
    levels : (n_facets,) s, the noise rows' sum of squares in a typical feature
    """

    n: int
    among: np.ndarray
    levels: np.ndarray

    def distances(self, new: Products, whitening: float) -> tuple[np.ndarray, np.ndarray]:
        """Squared distances among training samples, and from new ones to them.

        Both have a row of zeros, then a row per facet, laid out as `running_distances` does.
        """
        n = self.n
        lower = np.tril_indices(self.n)
        training = np.zeros((len(self.among) + 1, len(lower[0])), np.float32)
        test = np.zeros((len(self.among) + 1, new.norms.shape[1] * n), np.float32)
        for facet, (own, level) in enumerate(zip(self.among, self.levels, strict=True)):
            both = np.vstack([own[:n], new.cross[facet]])
            gram = both[:, :n]
            norms = np.concatenate([own.diagonal()[:n], new.norms[facet]])
            if whitening > 0 and level > 0:
                system = own[n:, n:].copy()
                system.flat[:: len(system) + 1] += level * (1 - whitening) / whitening
                root = scipy.linalg.cholesky(
                    system.T, lower=True, overwrite_a=True, check_finite=False
                )
                shared = scipy.linalg.solve_triangular(
                    root, both[:, n:].T, lower=True, check_finite=False
                )
                gram = gram - shared.T @ shared[:, :n]
                norms -= np.einsum("ij,ij->j", shared, shared)
            squares = np.maximum(norms[:, None] + norms[:n] - 2 * gram, 0)
            training[facet + 1] = squares[lower]
            test[facet + 1] = squares[n:].ravel()
        return training, test

    def spans(self, n_facets: int) -> np.ndarray:
        """The rows of the largest `n_facets` facets, the most selective first."""
        stops = np.arange(len(self.among))[-n_facets:] + 1
        return np.column_stack([np.zeros_like(stops), stops])


@dataclass(frozen=True, eq=False)
class NestedFacets:
    """Facet j holds the features `order[:edges[j + 1]]`.

    Attributes
    ----------
    information : (n_features,) nats of each feature alone, for Gaussian classes of equal variance
    centre, factor : the scaling of the features, in `order`
    rows : (n + m, n_features), the scaled training samples and then the noise rows
    """

    information: np.ndarray
    order: np.ndarray
    edges: np.ndarray
    centre: np.ndarray
    factor: np.ndarray
    rows: np.ndarray
    whitener: Whitener

    @classmethod
    def fit(cls, X: np.ndarray, starts: np.ndarray, noise: Sequence[np.ndarray] = ()) -> Self:
        """X is sorted by class. Blocks of `noise` rows, in any unit, add to the class residuals."""
        n = len(X)
        sizes = np.diff(starts)
        codes = np.repeat(np.arange(len(sizes)), sizes)
        centre = X.mean(axis=0, dtype=float)
        n_noise = sum(map(len, noise))
        step = -(-n // max(MAX_NOISE_ROWS - n_noise, MAX_NOISE_ROWS // 4))
        own = n + len(sizes) + len(range(0, n, step))
        # For a whole brain these are most of the memory, so they are built in place.
        rows = np.empty((own + n_noise, X.shape[1]), np.float32)
        X = np.subtract(X, centre.astype(X.dtype), out=rows[:n])
        averaging = (codes == np.arange(len(sizes))[:, None]) / sizes[:, None]
        means = averaging.astype(np.float32) @ X
        # The means hold noise too. Whitening only the residuals would favour the larger class.
        weighted, kept = np.split(rows[n:own], [len(sizes)])
        weighted[:] = means * np.sqrt(sizes, dtype=np.float32)[:, None]
        residuals = kept if step == 1 else np.empty_like(X)
        for mean, (start, stop) in zip(means, pairwise(starts), strict=True):
            np.subtract(X[start:stop], mean, out=residuals[start:stop])
        kept[:] = residuals[::step]
        alone, ratios, factor, gain = _weights(weighted, residuals, noise)

        edges = facet_edges(len(ratios))
        # Within a facet the features keep their own order, in which they are quickest to gather.
        ranked = np.argsort(-ratios, kind="stable")
        order = np.concatenate([np.sort(ranked[start:stop]) for start, stop in pairwise(edges)])
        factor = factor[order].astype(np.float32)
        for row, source in zip(rows, chain(rows[:own], *noise), strict=True):
            np.multiply(source.take(order), factor, out=row)
        rows[own:] *= np.float32(gain)

        leaves = (rows[:, start:stop] for start, stop in pairwise(edges))
        among = np.cumsum([leaf @ leaf.T for leaf in leaves], axis=0, dtype=float)
        power = _squares(rows[n:])
        levels = np.cumsum(power**2)[edges[1:] - 1] / np.cumsum(power + 1e-30)[edges[1:] - 1]
        information = np.log1p(alone * (len(sizes) - 1) / n) / 2
        whitener = Whitener(n, among, levels)
        return cls(information, order, edges, centre[order], factor, rows, whitener)

    @property
    def ranking(self) -> Self:
        return self

    @property
    def n_samples(self) -> int:
        return self.whitener.n

    def spans(self, n_facets: int) -> np.ndarray:
        return self.whitener.spans(n_facets)

    def among(self, whitening: float) -> np.ndarray:
        return self.whitener.distances(self.locate(self.rows[:0]), whitening)[0]

    def across(self, located: Products, whitening: float) -> np.ndarray:
        return self.whitener.distances(located, whitening)[1]

    def locate(self, X: np.ndarray) -> Products:
        """In the precision of X: with float64, no sample depends on those that come with it."""
        cross = np.zeros((len(self.edges) - 1, len(X), len(self.rows)))
        norms = np.zeros(cross.shape[:2])
        for facet, (start, stop) in enumerate(pairwise(self.edges)):
            for first in range(start, stop, _COLUMNS_AT_ONCE):
                part = slice(first, min(first + _COLUMNS_AT_ONCE, stop))
                features = X.take(self.order[part], axis=1) - self.centre[part].astype(X.dtype)
                features *= self.factor[part]
                cross[facet:] += features @ self.rows[:, part].T
                norms[facet:] += np.einsum("ij,ij->i", features, features)
        return Products(cross, norms)


def _weights(
    means: np.ndarray, residuals: np.ndarray, noise: Sequence[np.ndarray]
) -> tuple[np.ndarray, np.ndarray, np.ndarray, float]:
    """Two F ratios and a factor per feature, and the gain that gives `noise` the residuals' unit.

    The second ratio discounts shared noise. It is high too for a feature that only helps to cancel
    that noise, so it suits a ranking but not a map.
    """
    between_dof, own_dof = len(means) - 1, len(residuals) - len(means)
    between = _squares(means)
    n_more = sum(map(len, noise))
    more = sum(map(_squares, noise), np.zeros(len(between)))
    within, gain = pooled_squares(_squares(residuals), own_dof, more, n_more)
    if not within.any() or not own_dof + n_more:  # nothing tells signal from noise
        return between, between, np.ones(len(between)), 1.0
    variances, dof = moderated_variances(within / (own_dof + n_more), own_dof + n_more)
    alone = between / variances / between_dof
    gains = [1.0, *[gain**0.5] * len(noise)]
    shared = shared_noise([residuals, *noise], gains, variances, own_dof + n_more)
    if len(shared):  # whitening will remove it, so it must not count for or against a feature
        loadings = shared / variances
        between = _squares(
            means - np.linalg.solve(shared @ loadings.T, loadings @ means.T).T @ shared
        )
        left = own_dof + n_more - len(shared)
        variances, dof = moderated_variances(
            (within - _squares(shared)).clip(within / 100) / left, left
        )
    return alone, *information_weights(between, between_dof, variances, dof), np.sqrt(gain)


def _squares(rows: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->j", rows, rows).astype(float)


def facet_edges(n_features: int) -> np.ndarray:
    sizes = -(-n_features // STEP ** np.arange(MAX_FACETS)[::-1])
    return np.append(0, sizes[sizes >= min(SMALLEST_FACET, n_features)])
