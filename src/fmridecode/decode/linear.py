"""The linear baseline: ridge regression on class indicators, in the space of the samples."""

from dataclasses import dataclass
from typing import Self

import numpy as np

# Penalties, relative to the mean eigenvalue of the Gram matrix.
PENALTIES = np.geomspace(0.01, 100, 9)


@dataclass(frozen=True, eq=False)
class DualRidge:
    """A centred Gram matrix, decomposed once. Nothing in it depends on the labels.

    The penalty is the one with the least error when each group is left out in turn. Those
    errors have a closed form, so choosing it costs a few matrix products.
    """

    values: np.ndarray
    vectors: np.ndarray
    means: np.ndarray
    leave_out: np.ndarray

    @classmethod
    def decompose(cls, gram: np.ndarray, groups: np.ndarray) -> Self:
        n = len(gram)
        means = gram.mean(axis=0)
        values, vectors = np.linalg.eigh(gram - means - means[:, None] + means.mean())
        values = np.maximum(values, 0)
        vectors = vectors - vectors.mean(axis=0)  # the intercept is free of the penalty
        shrunk = values + PENALTIES[:, None] * max(values.mean(), 1e-30)
        labels = np.unique(groups)
        blocks = [groups == g for g in labels] if len(labels) > 1 else np.eye(n, dtype=bool)
        leave_out = np.empty((len(PENALTIES), n, n))
        for operator, spectrum in zip(leave_out, shrunk, strict=True):
            inverse = vectors / spectrum @ vectors.T
            for block in blocks:
                operator[block] = np.linalg.solve(inverse[np.ix_(block, block)], inverse[block])
        return cls(shrunk, vectors, means, leave_out)

    def coefficients(self, codes: np.ndarray, n_classes: int) -> tuple[np.ndarray, np.ndarray]:
        """(n_labelings, n, n_classes) dual coefficients and (n_labelings, n_classes) intercepts.

        Indicators are standardised, so that noise gives a rare class no wider scores than others.
        The intercept is midway between the scores that a class's own and other samples can expect.
        """
        members = codes.T[:, :, None] == np.arange(n_classes)
        shares = members.mean(axis=0)
        spreads = np.sqrt(np.maximum(shares * (1 - shares), 1e-12))
        targets = (members - shares) / spreads
        flat = targets.reshape(len(targets), -1)
        errors, misses = np.empty((2, len(PENALTIES), len(codes)))
        for number, operator in enumerate(self.leave_out):
            residuals = (operator @ flat).reshape(targets.shape)
            errors[number] = np.einsum("ilc,ilc->l", residuals, residuals)
            misses[number] = np.einsum("ilc,ilc->l", residuals, targets)
        best = errors.argmin(axis=0)
        best[members.sum(axis=0).max(axis=1) == 1] = 0  # a sample that is left out has no like
        slopes = 1 - misses[best, np.arange(len(codes))] / np.einsum("ilc,ilc->l", targets, targets)
        intercepts = -np.clip(slopes, 0, 1)[:, None] * (0.5 - shares) / spreads
        dual = self.vectors @ (self.vectors.T @ flat / self.values[np.repeat(best, n_classes)].T)
        dual = dual.reshape(targets.shape).transpose(1, 0, 2)
        return dual, np.where(shares > 0, intercepts, -np.inf)

    def predict(self, cross: np.ndarray, codes: np.ndarray, n_classes: int) -> np.ndarray:
        """(n_labelings, n_new) codes from the (n_new, n) products of new and training samples."""
        dual, intercepts = self.coefficients(codes, n_classes)
        return ((cross - self.means) @ dual + intercepts[:, None]).argmax(axis=2)
