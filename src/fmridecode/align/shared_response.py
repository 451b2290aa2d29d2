"""The deterministic shared response model: minimise sum_s |X_s - S W_s'|^2 with W_s' W_s = I.

Its steps are those of a template whose rank is limited. S is kept in the target's voxels, as S V'.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import linalg

from fmridecode.align.base import Alignment, Mapping
from fmridecode.errors import InputError
from fmridecode.kernels.procrustes import RANK_TOLERANCE


@dataclass(eq=False)
class Side:
    maps: np.ndarray
    n_features: int

    @cached_property
    def factors(self) -> tuple[np.ndarray, np.ndarray]:
        """The response S and the rows V' of the leading components. Only a target needs them."""
        left, values, right = linalg.svd(self.maps, full_matrices=False, check_finite=False)
        rank = min(self.n_features, int(np.sum(values > values[0] * RANK_TOLERANCE)))
        return left[:, :rank] * values[:rank], right[:rank]


@dataclass(frozen=True, eq=False)
class Projection(Mapping):
    """Onto orthonormal rows in the source, and out along those in the target."""

    source: np.ndarray
    target: np.ndarray

    def forward(self, maps: np.ndarray) -> np.ndarray:
        return maps @ self.source.T @ self.target

    def reversed(self) -> "Projection":
        return Projection(self.target, self.source)


class SharedResponse(Alignment):
    """A rotation onto the target's `n_features` strongest components, which drops all others.

    Parameters
    ----------
    n_features : int
        The number of components that are kept.
    """

    symmetric = False

    def __init__(self, n_features: int = 50) -> None:
        self.n_features = n_features

    def prepare(self, maps: np.ndarray) -> Side:
        if self.n_features < 1:
            raise InputError(f"n_features must be 1 or more, not {self.n_features!r}.")
        return Side(maps, int(self.n_features))

    def solve(self, source: Side, target: Side) -> Mapping:
        response, rows = target.factors
        return Projection(linalg.polar(response.T @ source.maps)[0], rows)
