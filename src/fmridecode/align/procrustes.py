"""Minimise |s X R - Y| over a scale s and an orthogonal R (Barbarant et al. 2025, equation 1)."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import linalg

from fmridecode.align.base import Alignment, Linear, Mapping
from fmridecode.kernels.procrustes import complement, orthogonal_factor, row_basis
from fmridecode.kernels.products import product

# Above this size one decomposition costs less than the products that would replace it.
_LARGEST_ITERATED = 110


@dataclass(frozen=True, eq=False)
class Side:
    """maps = size * coordinates @ basis, for orthonormal rows; no basis stands for the identity."""

    coordinates: np.ndarray
    basis: np.ndarray | None
    size: float


@dataclass(eq=False)
class Rotation(Mapping):
    """source' turn target on the span of the maps, kept as factors. The rest is done on demand."""

    source: np.ndarray
    turn: np.ndarray
    target: np.ndarray
    scale: float
    reverse_scale: float
    original: "Rotation | None" = None

    @cached_property
    def _completion(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        if self.original is not None:
            both, solved, straight = self.original._completion
            return solved, both, straight.T
        overlap = product(self.source, self.target.T.copy())
        straight = _polar(overlap)
        both, solved = complement(self.source, self.target, overlap, straight)
        return both, solved, straight

    def aligned(self, source: np.ndarray) -> np.ndarray:
        return source @ self.source.T @ (self.turn * self.scale) @ self.target

    def forward(self, maps: np.ndarray) -> np.ndarray:
        rank, n_voxels = self.source.shape
        if rank == n_voxels or n_voxels != self.target.shape[1]:
            return self.aligned(maps)
        both, solved, straight = self._completion
        result = maps @ self.source.T @ (self.turn + straight) @ self.target
        result += maps
        result -= maps @ both.T @ solved
        result *= self.scale
        return result

    def reversed(self) -> "Rotation":
        scales = self.reverse_scale, self.scale
        return Rotation(self.target, self.turn.T, self.source, *scales, original=self)


class Procrustes(Alignment):
    """The rotation that best takes one subject's maps to another's.

    With fewer maps than voxels, the maps fix the rotation only on their span. Elsewhere it is the
    rotation nearest to the identity, so that no signal is deleted.

    Parameters
    ----------
    scaling : bool
        Whether to fit the factor s as well.
    """

    def __init__(self, scaling: bool = True) -> None:
        self.scaling = scaling

    def prepare(self, maps: np.ndarray) -> Side:
        coordinates, basis = (maps, None) if len(maps) >= maps.shape[1] else row_basis(maps)
        size = math.sqrt(np.vdot(coordinates, coordinates))
        return Side(coordinates / size, basis, size)

    def solve(self, source: Side, target: Side) -> Mapping:
        cross = product(source.coordinates.T, target.coordinates)
        turn = _iterated_polar(cross)
        if turn is None:
            return self._by_decomposition(cross, source, target)
        return self._mapping(turn, cross, source, target)

    def _by_decomposition(self, cross: np.ndarray, source: Side, target: Side) -> Mapping:
        left, singular, right = _svd(cross)
        rank = max(int(np.sum(singular > singular[0] * _tolerance(cross))), 1)
        if rank == max(cross.shape):
            return self._mapping(left @ right, cross, source, target)
        ours, theirs = _rows(source, left.T[:rank]), _rows(target, right[:rank])
        scales = self._scales(float(singular.sum()), source, target)
        return Rotation(ours, np.eye(rank, dtype=cross.dtype), theirs, *scales)

    def _mapping(self, turn: np.ndarray, cross: np.ndarray, source: Side, target: Side) -> Mapping:
        there, back = self._scales(float(np.vdot(turn, cross)), source, target)
        if source.basis is None and target.basis is None:
            return Linear(turn * there, turn.T * back)
        return Rotation(_rows(source), turn, _rows(target), there, back)

    def aligned_sum(
        self, subjects: Sequence[np.ndarray], sides: Sequence[Any], target: Any, slack: float
    ) -> np.ndarray:
        """Summed in the target's coordinates, so that only the sum is spread over voxels."""
        if target is None or None in sides:
            return super().aligned_sum(subjects, sides, target, slack)
        total, others = np.zeros_like(target.coordinates), np.zeros_like(subjects[0])
        for maps, side in zip(subjects, sides, strict=True):
            cross = product(side.coordinates.T, target.coordinates)
            turn = _iterated_polar(cross)
            if turn is None:
                others += self._by_decomposition(cross, side, target).aligned(maps)
            else:
                scale = self._scales(float(np.vdot(turn, cross)), side, target)[0]
                total += product(side.coordinates, turn) * (scale * side.size)
        return others + (total if target.basis is None else total @ target.basis)

    def _scales(self, fit: float, source: Side, target: Side) -> tuple[float, float]:
        ratio = target.size / source.size
        return (fit * ratio, fit / ratio) if self.scaling else (1.0, 1.0)


def _rows(side: Side, directions: np.ndarray | None = None) -> np.ndarray:
    """Directions among a side's coordinates (by default, all) as rows over its voxels."""
    if side.basis is not None:
        return side.basis if directions is None else directions @ side.basis
    if directions is None:
        return np.eye(side.coordinates.shape[1], dtype=side.coordinates.dtype)
    return np.ascontiguousarray(directions)


def _tolerance(matrix: np.ndarray) -> float:
    return 1e-6 if matrix.itemsize == 4 else 1e-12


def _iterated_polar(matrix: np.ndarray) -> np.ndarray | None:
    if not matrix.shape[0] == matrix.shape[1] <= _LARGEST_ITERATED:
        return None
    factor, regular = orthogonal_factor(matrix, _tolerance(matrix))
    return factor if regular else None


def _polar(matrix: np.ndarray) -> np.ndarray:
    factor = _iterated_polar(matrix)
    if factor is not None:
        return factor
    left, _, right = _svd(matrix)
    return left @ right


def _svd(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    try:
        return linalg.svd(matrix, full_matrices=False, check_finite=False)
    except linalg.LinAlgError:  # the quick driver gives up on many equal singular values
        return linalg.svd(matrix, full_matrices=False, lapack_driver="gesvd")
