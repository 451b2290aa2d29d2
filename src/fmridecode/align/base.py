"""What every alignment method offers."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from fmridecode.align.parcels import MAX_PARCEL
from fmridecode.data.spill import Spilled
from fmridecode.errors import InputError


class Mapping(ABC):
    """A linear map from a source's voxels to a target's. Rows are maps."""

    @abstractmethod
    def forward(self, maps: np.ndarray) -> np.ndarray: ...

    @abstractmethod
    def reversed(self) -> "Mapping":
        """The mapping from the target to the source."""

    def aligned(self, source: np.ndarray) -> np.ndarray:
        """`forward` of the maps that it was fitted on, for which there may be a shorter way."""
        return self.forward(source)


class Identity(Mapping):
    def forward(self, maps: np.ndarray) -> np.ndarray:
        return maps

    def reversed(self) -> Mapping:
        return self


@dataclass(frozen=True, eq=False)
class Linear(Mapping):
    """A matrix each way."""

    there: np.ndarray
    back: np.ndarray

    def forward(self, maps: np.ndarray) -> np.ndarray:
        return maps @ self.there

    def reversed(self) -> Mapping:
        return Linear(self.back, self.there)


@dataclass(frozen=True, eq=False)
class Sum(Mapping):
    terms: list[tuple[float, Mapping]]

    def forward(self, maps: np.ndarray) -> np.ndarray:
        return np.add.reduce([weight * term.forward(maps) for weight, term in self.terms])

    def aligned(self, source: np.ndarray) -> np.ndarray:
        return np.add.reduce([weight * term.aligned(source) for weight, term in self.terms])

    def reversed(self) -> "Sum":
        return Sum([(weight, term.reversed()) for weight, term in self.terms])


@dataclass(frozen=True, eq=False)
class Parcel:
    """Each subject's (n_maps, n_voxels) alignment maps, and the voxels' places in mm if known."""

    subjects: list[np.ndarray]
    coordinates: np.ndarray | None


class Alignment(BaseEstimator, ABC):
    """A method. `prepare` does the work that depends on one side only, so that it is done once.

    `symmetric` says that reversing a fitted mapping gives what fitting the other way would.
    """

    symmetric = True

    @abstractmethod
    def prepare(self, maps: np.ndarray) -> Any:
        """What `solve` needs of finite (n_maps, n_voxels) maps that are not all flat."""

    @abstractmethod
    def solve(self, source: Any, target: Any) -> Mapping: ...

    def tuned(self, parcels: Iterable[Parcel]) -> "Alignment":
        """The method with the settings that it chooses for itself, from a sample of parcels."""
        return self

    def at(self, coordinates: np.ndarray | None) -> Self:
        """The method for one parcel, whose voxels have these coordinates."""
        return self

    def describe(self) -> list[str]:
        """What `tuned` chose, in words."""
        return []

    def side(self, maps: np.ndarray) -> Any:
        """`prepare`, or None for a parcel with one voxel or no pattern, which stays unaligned."""
        return None if is_flat(maps) else self.prepare(np.ascontiguousarray(maps))

    def between(self, source: Any, target: Any) -> Mapping:
        return Identity() if source is None or target is None else self.solve(source, target)

    def aligned_sum(
        self, subjects: Sequence[np.ndarray], sides: Sequence[Any], target: Any, slack: float
    ) -> np.ndarray:
        """A template's round: the sum of the subjects' maps, each aligned to the target.

        A method that iterates may stop at a relative error of `slack`.
        """
        total = np.zeros_like(subjects[0])
        for maps, side in zip(subjects, sides, strict=True):
            total += self.between(side, target).aligned(maps)
        return total

    def fit(self, source: Any, target: Any) -> Self:
        """Find the mapping from one subject to another.

        Parameters
        ----------
        source, target : (n_maps, n_voxels) arrays
            Their rows show the same things.

        Returns
        -------
        self
        """
        source, target = paired_maps([source, target])
        if not (np.isfinite(source).all() and np.isfinite(target).all()):
            raise InputError("The maps hold NaN. Drop those voxels, or let Piecewise do so.")
        sides = self.side(source.copy()), self.side(target.copy())  # a side may keep its maps
        if source.shape != target.shape and (sides[0] is None or sides[1] is None):
            raise InputError("One side has no pattern to align, and the voxel counts differ.")
        self.mapping_ = self.tuned([Parcel([source, target], None)]).between(*sides)
        self.n_features_in_, self.n_features_out_ = source.shape[1], target.shape[1]
        return self

    def transform(self, maps: Any) -> np.ndarray:
        """Carry the source's maps to the target's voxels.

        Parameters
        ----------
        maps : (n_maps, n_source_voxels) array

        Returns
        -------
        (n_maps, n_target_voxels) array
        """
        check_is_fitted(self)
        return self.mapping_.forward(as_maps(maps, self.n_features_in_))

    def inverse_transform(self, maps: Any) -> np.ndarray:
        """Carry the target's maps to the source's voxels.

        Parameters
        ----------
        maps : (n_maps, n_target_voxels) array

        Returns
        -------
        (n_maps, n_source_voxels) array
        """
        check_is_fitted(self)
        return self.mapping_.reversed().forward(as_maps(maps, self.n_features_out_))


def is_flat(maps: np.ndarray) -> bool:
    """Whether all voxels have the same profile."""
    return maps.size == 0 or (maps[0, 0] == maps[0, -1] and bool((maps == maps[:, :1]).all()))


def as_maps(maps: Any, n_voxels: int | None = None) -> np.ndarray:
    maps = np.asarray(maps)
    if maps.ndim != 2 or (n_voxels is not None and maps.shape[1] != n_voxels):
        wanted = f"(n_maps, {n_voxels or 'n_voxels'})"
        raise InputError(f"Maps must be an array of shape {wanted}, not {maps.shape}.")
    return maps if maps.dtype == np.float32 else maps.astype(float, copy=False)


def paired_maps(subjects: Any, n_voxels: int | None = None) -> list[Any]:
    """Arrays of one type with equally many rows. Those on a spill stay there."""
    arrays = [maps if isinstance(maps, Spilled) else as_maps(maps, n_voxels) for maps in subjects]
    if len(counts := {len(maps) for maps in arrays}) != 1 or 0 in counts:
        raise InputError(
            f"Rows are paired by position, so all arrays need equally many: found {sorted(counts)}."
        )
    dtype = np.result_type(*{maps.dtype for maps in arrays})
    return [maps if maps.dtype == dtype else np.asarray(maps, dtype) for maps in arrays]


def check_parcel_size(n_voxels: int) -> None:
    if n_voxels > MAX_PARCEL:
        raise InputError(
            f"The region has {n_voxels:,} voxels; at most {MAX_PARCEL:,} are aligned together. "
            f"Its transport plan alone would take {4e-9 * n_voxels**2:.1f} GB for each subject. "
            "Use Piecewise or Template, which split it."
        )
