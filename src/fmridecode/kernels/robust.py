"""Scales of voxels that one wild voxel cannot disturb."""

import numpy as np

# Active voxels reach two or three times the ninth decile; beyond this a voxel is an artefact.
OUTLIER_FACTOR = 4.0


def tamed_gains(maps: np.ndarray) -> np.ndarray:
    """Per column, the factor that brings a typical voxel's root mean square to one.

    Outliers get less, so that they end up typical too. Flat maps get ones.
    """
    power = np.einsum("ij,ij->j", maps, maps, dtype=float) / len(maps)
    active = power[power > 0]
    if len(active) == 0:
        return np.ones(len(power))
    place = int(0.9 * (len(active) - 1))
    ceiling = np.partition(active, place)[place] * OUTLIER_FACTOR**2
    typical = active[active <= ceiling].mean()
    return 1 / np.sqrt(np.where(power > ceiling, power, typical))
