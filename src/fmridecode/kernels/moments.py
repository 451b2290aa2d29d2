"""Sums and sums of squares by cell, which add to those of any union of cells."""

import numpy as np

from fmridecode.kernels.compiled import kernel


@kernel
def cell_moments(
    X: np.ndarray, rows: np.ndarray, parts: np.ndarray, codes: np.ndarray, origin: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Of X[rows] - origin: (n_parts, n_classes, p) sums, and (n_parts, p) sums of squares.

    One pass, with no copy of the rows.
    """
    sums = np.zeros((parts.max() + 1, codes.max() + 1, X.shape[1]), np.float32)
    squares = np.zeros((len(sums), X.shape[1]))
    for i in range(len(rows)):
        values, own_sums, own_squares = X[rows[i]], sums[parts[i], codes[i]], squares[parts[i]]
        for column in range(len(values)):
            value = values[column] - origin[column]
            own_sums[column] += value
            own_squares[column] += value * value
    return sums, squares
