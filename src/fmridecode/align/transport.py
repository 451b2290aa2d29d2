"""Entropic optimal transport between voxels (Barbarant et al. 2025, equation 2)."""

import warnings
from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from fmridecode.align.base import Alignment, Mapping, check_parcel_size
from fmridecode.align.units import Units
from fmridecode.errors import InputError
from fmridecode.kernels.costs import centred_profiles, transport_cost
from fmridecode.kernels.sinkhorn import sinkhorn

MIN_REG = 1e-9
_FINEST_TOL = 5e-7  # what float32 can reach
_WARN_ABOVE = 1e-2


@dataclass(frozen=True, eq=False)
class Plan(Mapping):
    """Each target voxel is a weighted mean of source voxels. Rows of `weights` sum to one."""

    weights: np.ndarray
    n_iter: int
    residual: float

    def forward(self, maps: np.ndarray) -> np.ndarray:
        n, m = self.weights.shape
        return maps @ self.weights if n == m else maps @ self.weights * (m / n)

    def reversed(self) -> "Plan":
        n, m = self.weights.shape
        weights = self.weights.T if n == m else self.weights.T * (m / n)
        return Plan(weights, self.n_iter, self.residual)


@dataclass(frozen=True, eq=False)
class Side:
    """Each voxel's responses less `centre`, their mean: terms of one voxel cannot move a plan."""

    profiles: np.ndarray
    centre: np.ndarray


class OptimalTransport(Alignment):
    """A soft matching of voxels whose responses are alike, with equal mass on every voxel.

    Parameters
    ----------
    reg : float
        The weight of the entropy, relative to the cost's scale. More gives a smoother plan.
    cost_scale : "spread" or "max"
        "spread" removes each side's baseline and outliers, and divides the squared distances by
        the root mean square of the part that affects the plan. "max" takes the maps as they are
        and divides by the largest distance, as fmralign does.
    tol : float
        The marginals' relative error, as a root mean square, at which to stop.
    max_iter : int
        Converged or not, the plan is then rounded onto the marginals.

    Attributes
    ----------
    plan_ : (n_source_voxels, n_target_voxels) array
        It sums to one.
    n_iter_ : int
    residual_ : float
        The marginals' error when the iteration stopped.
    """

    def __init__(
        self, reg: float = 0.2, cost_scale: str = "spread", tol: float = 2e-5, max_iter: int = 500
    ) -> None:
        self.reg = reg
        self.cost_scale = cost_scale
        self.tol = tol
        self.max_iter = max_iter

    def prepare(self, maps: np.ndarray) -> Side:
        check_parcel_size(maps.shape[1])
        if not MIN_REG <= self.reg < np.inf:
            raise InputError(f"reg must be at least {MIN_REG:g}, not {self.reg!r}.")
        if self.cost_scale == "spread":
            maps = Units.of(maps).normalise(maps)
        elif self.cost_scale != "max":
            raise InputError(f"cost_scale must be 'spread' or 'max', not {self.cost_scale!r}.")
        return Side(*centred_profiles(maps))

    def solve(self, source: Side, target: Side, distances: np.ndarray | None = None) -> Mapping:
        shift = source.centre - target.centre
        cost = transport_cost(source.profiles, target.profiles, shift, self.cost_scale == "max")
        if distances is not None:
            cost += distances
        tol = max(float(self.tol), _FINEST_TOL)
        return Plan(*sinkhorn(cost, float(self.reg), tol, int(self.max_iter)))

    def aligned_sum(
        self, subjects: Sequence[np.ndarray], sides: Sequence[Any], target: Any, slack: float
    ) -> np.ndarray:
        rough = copy(self)
        rough.tol = max(self.tol, slack)
        return Alignment.aligned_sum(rough, subjects, sides, target, slack)

    def fit(self, source: Any, target: Any) -> Self:
        super().fit(source, target)
        plan, n = self.mapping_, self.n_features_in_
        if not isinstance(plan, Plan):
            plan = Plan(np.eye(n, dtype=np.float32), 0, 0.0)
        self.plan_ = plan.weights / n
        self.n_iter_ = plan.n_iter
        self.residual_ = plan.residual
        if self.residual_ > max(_WARN_ABOVE, self.tol):
            message = "The plan is valid but not optimal. Raise reg or max_iter."
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        return self
