"""The cost of matching two voxels: the squared distance between their responses."""

import numpy as np

from fmridecode.kernels.compiled import kernel
from fmridecode.kernels.products import product


@kernel
def centred_profiles(maps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """float32 maps less their means over voxels, and those means."""
    k, p = maps.shape
    profiles, centre = np.empty((k, p), np.float32), np.zeros(k)
    for row in range(k):
        total = 0.0
        for column in range(p):
            total += maps[row, column]
        centre[row] = total / p
        for column in range(p):
            profiles[row, column] = maps[row, column] - total / p
    return profiles, centre


@kernel
def transport_cost(x: np.ndarray, y: np.ndarray, shift: np.ndarray, by_max: bool) -> np.ndarray:
    """|x_i + shift - y_j|^2 for centred profiles, but for terms in i or j alone.

    It is divided by the largest distance, or else by its own root mean square.
    """
    cost = product(x.T, y)
    n, m = cost.shape
    flat, scale = cost.reshape(-1), np.float32(0)
    if by_max:
        ours, theirs = np.zeros(n, np.float32), np.zeros(m, np.float32)
        for row in range(len(shift)):
            step = np.float32(shift[row])
            for i in range(n):
                ours[i] += (x[row, i] + step) * (x[row, i] + step)
            for j in range(m):
                theirs[j] += y[row, j] * (y[row, j] - step - step)
        largest = np.zeros(m, np.float32)
        for i in range(n):
            for j in range(m):
                largest[j] = max(largest[j], ours[i] + theirs[j] - cost[i, j] - cost[i, j])
        scale = largest.max() / 2
    else:
        scale = np.sqrt(np.dot(flat, flat) / len(flat))
    factor = np.float32(-1 / scale if scale > 0 else 0)
    for entry in range(len(flat)):
        flat[entry] *= factor
    return cost
