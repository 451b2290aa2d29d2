"""From a raw series to a matrix in the standard space: one resampling, smoothing, one filter."""

import numpy as np

from fmridecode.kernels.glm import column_basis
from fmridecode.parallel import each
from fmridecode.registration.volume import Volume, box_around

_COLUMNS_AT_ONCE = 4096
_N_EARLY = 40


def steady_volumes(series: np.ndarray) -> np.ndarray:
    """(n,) bool, False for blank volumes and for bright ones at the start of an (x, y, z, n) run.

    Bright is 1%, and 5 robust standard deviations, above the median of the first 40 volumes.
    """
    means = series.mean(axis=(0, 1, 2), dtype=float)
    typical = np.median(means[:_N_EARLY])
    spread = 1.4826 * np.median(np.abs(means[:_N_EARLY] - typical))
    bright = means > typical + max(0.01 * abs(typical), 5 * spread)
    blank = series.min(axis=(0, 1, 2)) == series.max(axis=(0, 1, 2))
    return ~(np.logical_and.accumulate(bright) | blank)


def in_standard_space(
    series: np.ndarray, affine: np.ndarray, transforms: np.ndarray, mask: Volume, fwhm: float
) -> np.ndarray:
    """(n, n_voxels): each volume at its transform of the voxels of `mask`, in Fortran order.

    Smoothing is a weighted mean of voxels in the mask alone, so that the scalp does not leak in and
    the brain's edge does not darken.
    """
    mask = mask.cropped(box_around(mask.values, 0))
    inside = np.asfortranarray(mask.values, np.float32)
    voxels = np.flatnonzero(inside.T)
    weights = mask.smoothed(fwhm).values.T.take(voxels)
    signal = np.empty((series.shape[3], len(voxels)), np.float32)

    def carry(index: int) -> None:
        # A voxel that moves out of the field of view takes the nearest value, and not zero.
        values = Volume(series[..., index], affine).on(mask, transforms[index], reach=np.inf)
        signal[index] = mask.holding(values * inside).smoothed(fwhm).values.T.take(voxels) / weights

    list(each(carry, range(len(signal))))
    return signal


def remove_drift(signal: np.ndarray, drifts: np.ndarray, steady: np.ndarray) -> None:
    """Project (n, k) `drifts` out of the steady volumes, in place, keeping each voxel's mean.

    A projection: a later model with the same drifts finds nothing more to remove.
    """
    basis = np.zeros(drifts.shape, np.float32)
    kept = column_basis(drifts[steady] - drifts[steady].mean(axis=0))
    basis[steady, : kept.shape[1]] = kept
    for first in range(0, signal.shape[1], _COLUMNS_AT_ONCE):
        part = signal[:, first : first + _COLUMNS_AT_ONCE]
        part -= basis @ (basis.T @ (part - part[steady.argmax()]))
