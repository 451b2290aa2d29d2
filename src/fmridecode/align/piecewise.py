"""Alignment within each parcel, so that a voxel is only ever matched with its neighbours."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from fmridecode.align.base import (
    Alignment,
    Identity,
    Mapping,
    Parcel,
    Sum,
    as_maps,
    paired_maps,
)
from fmridecode.align.parcels import check_parcels, split_large
from fmridecode.data.atlas import Atlas
from fmridecode.errors import InputError
from fmridecode.parallel import each

BATCH_COLUMNS = 2048
_SAMPLED_COLUMNS = 8192


@dataclass(frozen=True, eq=False)
class Batch:
    """Some parcels: their columns, each one's stretch of those, and the columns' places in mm."""

    columns: np.ndarray
    parcels: list[slice]
    coordinates: np.ndarray | None

    def placed(self, method: Alignment) -> Iterator[tuple[slice, Alignment]]:
        for parcel in self.parcels:
            yield parcel, method.at(None if self.coordinates is None else self.coordinates[parcel])


def batches(
    labels: np.ndarray, coordinates: np.ndarray | None, n_columns: int = BATCH_COLUMNS
) -> Iterator[Batch]:
    """Whole parcels, about `n_columns` at a time: a piece of work that is worth handing out."""
    parcels = list(Atlas(labels).regions().values())
    sizes = np.array([len(columns) for columns in parcels], int)
    numbers = (np.cumsum(sizes) - sizes) // n_columns
    for number in np.unique(numbers):
        chosen = np.flatnonzero(numbers == number)
        edges = [0, *np.cumsum(sizes[chosen]).tolist()]
        columns = np.concatenate([parcels[i] for i in chosen])
        places = None if coordinates is None else coordinates[columns]
        yield Batch(columns, list(map(slice, edges, edges[1:])), places)


def sampled_parcels(
    labels: np.ndarray,
    coordinates: np.ndarray | None,
    maps_at: Callable[[np.ndarray], list[np.ndarray]],
) -> Iterator[Parcel]:
    """Evenly spread parcels, enough to tune on. `maps_at(columns)` is each subject's maps there."""
    step = max(-(-int(np.count_nonzero(labels)) // _SAMPLED_COLUMNS), 1)
    for columns in list(Atlas(labels).regions().values())[::step]:
        yield Parcel(maps_at(columns), None if coordinates is None else coordinates[columns])


@dataclass(frozen=True, eq=False)
class Pieces(Mapping):
    """A mapping per parcel. Other columns pass through, and a NaN stays where it is."""

    parts: list[tuple[np.ndarray, Mapping]]

    def forward(self, maps: np.ndarray) -> np.ndarray:
        maps = np.ascontiguousarray(maps)  # or `take` would copy all of it for each parcel
        result = maps.copy()
        complete = np.isfinite(maps).all()
        for columns, mapping in self.parts:
            part = maps.take(columns, axis=1)
            result[:, columns] = mapping.forward(part) if complete else _around_nan(mapping, part)
        return result

    def reversed(self) -> "Pieces":
        return Pieces([(columns, mapping.reversed()) for columns, mapping in self.parts])


def _around_nan(mapping: Mapping, maps: np.ndarray) -> np.ndarray:
    known = np.isfinite(maps)
    means = np.where(known, maps, 0).sum(axis=1) / known.sum(axis=1).clip(min=1)
    return np.where(known, mapping.forward(np.where(known, maps, means[:, None])), maps)


class Piecewise(BaseEstimator):
    """An alignment method, fitted in each parcel on its own.

    Parameters
    ----------
    method : Procrustes, OptimalTransport or another alignment
    parcels : (n_voxels,) labels
        Columns labelled 0, or that hold NaN, pass through unchanged. A parcel of more than 5,000
        voxels is split.
    coordinates : (n_voxels, 3) array, optional
        Positions in mm, for a method that prefers near voxels.

    Attributes
    ----------
    n_excluded_ : int
        The columns left out for holding NaN.
    n_unaligned_ : int
        The parcels left as they are: of one voxel, or flat on either side.
    notes_ : list of str
        The same in words.
    """

    def __init__(self, method: Alignment, parcels: Any, coordinates: Any = None) -> None:
        self.method = method
        self.parcels = parcels
        self.coordinates = coordinates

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
        labels = check_parcels(self.parcels)
        pair = paired_maps([source, target], len(labels))
        rows = np.all([np.isfinite(maps).any(axis=1) for maps in pair], axis=0)
        pair = pair if rows.all() else paired_maps([maps[rows] for maps in pair])
        places = None if self.coordinates is None else np.asarray(self.coordinates, float)
        if places is not None and places.shape != (len(labels), 3):
            raise InputError(f"coordinates must have shape ({len(labels)}, 3), not {places.shape}.")
        self.notes_: list[str] = []
        labels = split_large(labels, places, np.zeros_like(labels), self.notes_)
        usable = labels * np.all([np.isfinite(maps).all(axis=0) for maps in pair], axis=0)

        def maps_at(columns: np.ndarray) -> list[np.ndarray]:
            return [maps.take(columns, axis=1) for maps in pair]

        method = self.method.tuned(sampled_parcels(usable, places, maps_at))
        work = [(batch, *maps_at(batch.columns)) for batch in batches(usable, places)]
        fitted = each(partial(_fit_batch, method), work)
        self.mapping_ = Pieces([part for parts in fitted for part in parts])
        self.n_features_in_ = len(labels)
        self.n_excluded_ = int(np.count_nonzero(labels != usable))
        n_aligned = sum(not isinstance(mapping, Identity) for _, mapping in self.mapping_.parts)
        self.n_unaligned_ = len(np.unique(labels[labels != 0])) - n_aligned
        self.notes_ += omissions(int(np.sum(~rows)), self.n_excluded_, self.n_unaligned_)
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
        return self.mapping_.reversed().forward(as_maps(maps, self.n_features_in_))


def averaged(
    method: Alignment,
    parcellations: np.ndarray,
    coordinates: np.ndarray | None,
    source: np.ndarray,
    target: np.ndarray,
) -> Mapping:
    """The mean of a piecewise mapping for each row of labels, which blurs their borders."""
    fits = (Piecewise(method, labels, coordinates).fit(source, target) for labels in parcellations)
    return Sum([(1 / len(parcellations), fit.mapping_) for fit in fits])


def omissions(n_maps: int, n_columns: int, n_parcels: int) -> list[str]:
    sentences = {
        f"Aligned without {n_maps:,} maps that are missing or all NaN.": n_maps,
        f"Left {n_columns:,} voxels that hold NaN unaligned.": n_columns,
        f"Left {n_parcels:,} parcels unaligned, which are flat or have one voxel.": n_parcels,
    }
    return [sentence for sentence, count in sentences.items() if count]


def _fit_batch(
    method: Alignment, work: tuple[Batch, np.ndarray, np.ndarray]
) -> list[tuple[np.ndarray, Mapping]]:
    batch, source, target = work
    return [
        (batch.columns[p], own.between(own.side(source[:, p]), own.side(target[:, p])))
        for p, own in batch.placed(method)
    ]
