"""The general linear model by ordinary least squares, and fixed effects over runs."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import scipy


@dataclass(frozen=True, eq=False)
class RunFit:
    """All that later steps need of one run's model.

    Attributes
    ----------
    effects : (n_conditions, n_columns), zero for a condition that the run lacks
    spreads : (n_conditions,), the variance of each effect per unit of noise variance
    noise : (n_columns,), the residual variance
    """

    effects: np.ndarray
    spreads: np.ndarray
    noise: np.ndarray
    dof: int


def column_basis(matrix: np.ndarray) -> np.ndarray:
    """Orthonormal columns with the span of `matrix`, whatever its columns' units."""
    norms = np.linalg.norm(matrix, axis=0)
    left, singular, _ = np.linalg.svd(matrix[:, norms > 0] / norms[norms > 0], full_matrices=False)
    return left[:, singular > 1e-7]


def fit_run(signal: np.ndarray, conditions: np.ndarray, nuisance: np.ndarray) -> RunFit:
    """Regress a centred (n_volumes, n_columns) signal on conditions and nuisance columns.

    One product gives the effects and the explained sum of squares; residuals are never formed.
    """
    drifts = column_basis(nuisance)
    unmixing = np.linalg.pinv(conditions - drifts @ (drifts.T @ conditions), rtol=1e-7)
    basis = column_basis(np.hstack([conditions, nuisance]))
    scores = basis.T.astype(signal.dtype) @ signal
    dof = max(len(signal) - basis.shape[1], 1)
    unexplained = np.einsum("ij,ij->j", signal, signal) - np.einsum("ij,ij->j", scores, scores)
    effects = (unmixing @ basis).astype(signal.dtype) @ scores
    spreads = (unmixing**2).sum(axis=1).astype(signal.dtype)
    return RunFit(effects, spreads, np.maximum(unexplained, 0) / dof, dof)


def fixed_effects_t(fits: Sequence[RunFit]) -> np.ndarray:
    """(n_conditions, n_columns) t values: summed effects over the root of summed variances."""
    effects = fits[0].effects.copy()
    for fit in fits[1:]:
        effects += fit.effects
    variances = np.column_stack([f.spreads for f in fits]) @ np.stack([f.noise for f in fits])
    effects /= np.sqrt(np.maximum(variances, 1e-20, out=variances), out=variances)
    return effects


def t_to_z(t: np.ndarray, dof: float) -> np.ndarray:
    """The z value with the same tail probability."""
    # z / t is smooth, so a table gives it to 1e-5 at a fraction of the cost of each tail.
    grid = np.linspace(0, np.arcsinh(max(np.abs(t).max(), 1.0)), 2048)
    tails = np.maximum(scipy.special.stdtr(dof, -np.sinh(grid)), 1e-300)
    z = np.interp(np.arcsinh(np.abs(t)), grid, -scipy.special.ndtri(tails))
    return np.copysign(z, t).astype(np.float32)
