"""Connectivity profiles: alignment data for subjects who share no stimulus.

    profile[target, voxel] = correlation over time of the voxel with the target's mean

Targets are regions that correspond between subjects, so rows pair whatever each subject saw.
"""

from typing import Any

import numpy as np
import pandas as pd

from fmridecode.data.atlas import Atlas, cut_space
from fmridecode.data.space import Space
from fmridecode.errors import InputError

LEAST_VOLUMES = 20  # a correlation's standard error is then already 0.23
_ENOUGH_PARCELS = 16
_FINE_TARGETS = 64
_LEAST_TARGET_VOXELS = 4
_LEAST_TARGETS = 3
_COLUMNS_AT_ONCE = 4096


def connectivity_profiles(series: Any, targets: Any, runs: Any = None) -> np.ndarray:
    """Each voxel's correlation with each target's mean time series, to align on like maps.

    Voxels are standardised within each run first, so no voxel or run outweighs the others.

    Parameters
    ----------
    series : (n_volumes, n_voxels) array
        Of any length from 20 volumes.
    targets : (n_voxels,) labels
        Regions that correspond between subjects; 0 is in no target.
    runs : (n_volumes,) labels, optional

    Returns
    -------
    (n_targets, n_voxels) float32 array
        In the order of the sorted labels. A constant voxel has zeros. A voxel that holds NaN has
        NaN and joins no target; a target without voxels has NaN too.
    """
    series, targets = np.asarray(series), np.asarray(targets)
    runs = np.zeros(series.shape[:1]) if runs is None else np.asarray(runs)
    if series.ndim != 2 or series.shape != runs.shape + targets.shape or targets.ndim != 1:
        raise InputError(
            "Give (n_volumes, n_voxels) series, a target per voxel and any runs per volume, not "
            f"the shapes {series.shape}, {targets.shape} and {runs.shape}."
        )
    if targets.dtype.kind not in "iuf" or not targets.any() or (targets != np.rint(targets)).any():
        raise InputError("Targets must be whole-number labels, not all 0.")
    check_length(runs)
    finite = np.isfinite(series).all(axis=0)
    voxels = _standardised(series, runs, finite)
    regions = Atlas(targets).regions().values()
    means = np.array([voxels[:, columns].sum(axis=1) for columns in regions])
    profiles = _unit_columns(means.T).T @ voxels
    profiles[:, ~finite] = np.nan
    profiles[[not finite[columns].any() for columns in regions]] = np.nan
    return profiles


def segments(rows: pd.DataFrame) -> np.ndarray:
    """A label per volume for its run and its 4D file, each of which has a baseline of its own."""
    files = rows["source"].str.rpartition("[")[0]
    return rows.groupby(["run", files.where(files.duplicated(keep=False), "")]).ngroup().to_numpy()


def check_length(runs: np.ndarray) -> None:
    """`runs` has a label per volume. A run's only volume is its mean, and tells nothing."""
    counts = np.unique(runs, return_counts=True)[1]
    if (count := counts[counts > 1].sum()) < LEAST_VOLUMES:
        raise InputError(
            f"Connectivity needs time series of at least {LEAST_VOLUMES} volumes, and has {count}. "
            "Give a longer run to align on."
        )


def choose_targets(space: Space, parcels: Atlas, notes: list[str]) -> np.ndarray:
    """The parcels, which are what is taken to correspond; finer regions where those are few."""
    if (count := len(parcels.regions())) >= _ENOUGH_PARCELS:
        notes.append(f"Aligned on each voxel's connectivity with the {count:,} parcels.")
        return parcels.labels
    wanted = min(_FINE_TARGETS, len(space) // _LEAST_TARGET_VOXELS)
    if wanted < _LEAST_TARGETS:
        raise InputError(
            f"Connectivity needs at least {_LEAST_TARGETS * _LEAST_TARGET_VOXELS} voxels to form "
            f"its targets, and there are {len(space)}. Give a larger mask or atlas."
        )
    targets = cut_space(space, wanted).labels
    notes.append(
        f"Aligned on each voxel's connectivity with {targets.max()} compact regions, as there are "
        f"under {_ENOUGH_PARCELS} parcels. Targets that small correspond only as well as anatomy."
    )
    return targets


def _standardised(series: np.ndarray, runs: np.ndarray, finite: np.ndarray) -> np.ndarray:
    """Columns of unit norm, to which each run adds by its length. Those not `finite` are zero."""
    result = np.empty(series.shape, np.float32)
    volumes = [np.flatnonzero(runs == run) for run in np.unique(runs)]
    for first in range(0, len(finite), _COLUMNS_AT_ONCE):
        columns = slice(first, first + _COLUMNS_AT_ONCE)
        for rows in volumes:
            part = np.where(finite[columns], series[rows, columns], 0.0)
            part -= part[0].copy()  # so that a constant voxel is exactly zero
            part -= part.mean(axis=0)
            result[rows, columns] = _unit_columns(part) * len(rows) ** 0.5
    return _unit_columns(result)


def _unit_columns(values: np.ndarray) -> np.ndarray:
    """In place."""
    norms = np.sqrt(np.einsum("ij,ij->j", values, values))
    values /= np.where(norms > 0, norms, 1)
    return values
