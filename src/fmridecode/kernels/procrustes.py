"""Orthogonal Procrustes through the maps x maps problem (Barbarant et al. 2025, equation 1).

With X = A Qx and Y = B Qy for orthonormal rows Qx and Qy, the maps fix the rotation only on their
span, as Qx' W Qy with W the orthogonal factor of A'B. Everything here is a product of small
matrices, which is many times faster than LAPACK's decomposition of them.
"""

from typing import Any

import numpy as np

from fmridecode.kernels.compiled import kernel
from fmridecode.kernels.products import multiply, product

# Directions this much weaker than the strongest are what float32 rounding leaves of centred maps.
RANK_TOLERANCE = 1e-5
_LEAST_PIVOT = 1e-6  # below it, a float32 Gram matrix of norm one holds little but rounding


@kernel
def row_basis(maps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(A, Q) with maps = A Q and orthonormal rows in Q, by pivoted Cholesky of the Gram matrix."""
    k = len(maps)
    exact = maps.astype(np.float64)
    gram = np.dot(exact, exact.T)
    both = np.zeros((k, 2 * k))  # A transposed, beside U with Q = U maps
    shares = np.empty(k)
    left = np.diag(gram).copy()
    floor, rank, pivot = left.max() * RANK_TOLERANCE**2, 0, left.argmax()
    while rank < k and left[pivot] > floor:
        row, scale = both[rank], 1 / np.sqrt(left[pivot])
        for earlier in range(rank):
            shares[earlier] = -scale * both[earlier, pivot]
        if rank:
            np.dot(shares[:rank], both[:rank], row)
        row[k + pivot] += scale
        for t in range(k):
            row[t] += scale * gram[pivot, t]
            left[t] -= row[t] * row[t]
        left[pivot] = 0
        rank += 1
        pivot = left.argmax()
    factor, unmix = np.empty((k, rank), maps.dtype), np.empty((rank, k))
    for r in range(rank):
        for t in range(k):
            factor[t, r], unmix[r, t] = both[r, t], both[r, k + t]
    return factor, np.dot(unmix, exact).astype(maps.dtype)


@kernel
def orthogonal_factor(matrix: np.ndarray, tol: float) -> tuple[np.ndarray, bool]:
    """U V' of a square matrix U S V', and False instead if it is singular within `tol`.

    Newton-Schulz steps x (3 - x^2) / 2 drive all singular values to one.
    Stretching each step as Chen and Chow (2014) do lifts the small ones by 2.6 rather than 1.5.
    The better the least is known, the fewer steps that takes.
    """
    k, real = len(matrix), matrix.dtype.type
    square = np.empty((k, k), matrix.dtype)
    multiply(matrix.T, matrix, square, True)
    flat = square.reshape(-1)
    ceiling = max(np.sqrt(np.dot(flat, flat)), 1e-30)  # no eigenvalue is larger
    flat *= real(1 / ceiling)
    x, spare = matrix * real(ceiling**-0.5), np.empty_like(matrix)
    weakest, lifted = _least_singular(square), 1.0  # an estimate, and its gain so far
    while lifted * tol < 1:  # any longer, and mere rounding would be lifted to one
        for t in range(k):
            square[t, t] -= 1
        error = np.sqrt(np.dot(flat, flat))
        certain = np.sqrt(max(1 - error, 0))
        if certain > weakest or (weakest > 0.99 and error > 0.1):  # it is beaten, or was wrong
            weakest = max(certain, 0.2)
        stretch = np.sqrt(3 / (1 + weakest + weakest**2))
        flat *= real(-0.5 * stretch**3)
        for t in range(k):
            square[t, t] += 1.5 * stretch - 0.5 * stretch**3
        multiply(x, square, spare, False)
        x, spare = spare, x
        if 0.375 * error**2 < tol:  # bounds the error that this step left
            return x, True
        weakest = stretch * weakest * (1.5 - 0.5 * (stretch * weakest) ** 2)
        lifted *= 1.5 * stretch if weakest < 0.9 else 1.1
        multiply(x.T, x, square, True)
    return x, False


@kernel
def _least_singular(gram: np.ndarray) -> float:
    """About the root of a Gram matrix's least eigenvalue, by inverse iteration with L L'."""
    k, real = len(gram), gram.dtype.type
    lower, inverse = np.zeros_like(gram), np.empty(k, gram.dtype)
    for i in range(k):
        for j in range(i, k):
            left = gram[i, j]
            for t in range(i):
                left -= lower[i, t] * lower[j, t]
            if j == i:
                if left < _LEAST_PIVOT:
                    return _LEAST_PIVOT**0.5 / 4
                inverse[i] = 1 / np.sqrt(left)
            lower[j, i] = left * inverse[i]
    vector, growth = inverse / np.sqrt(np.dot(inverse, inverse)), real(1)
    for _ in range(2):
        for i in range(k):
            left = vector[i]
            for t in range(i):
                left -= lower[i, t] * vector[t]
            vector[i] = left * inverse[i]
        for i in range(k - 1, -1, -1):
            solved = vector[i] * inverse[i]
            vector[i] = solved
            for t in range(i):
                vector[t] -= lower[i, t] * solved
        growth = np.sqrt(np.dot(vector, vector))
        vector /= growth
    return 0.8 / np.sqrt(growth) if growth < np.inf else _LEAST_PIVOT**0.5 / 4


@kernel
def complement(
    source: np.ndarray, target: np.ndarray, overlap: np.ndarray, turn: np.ndarray
) -> tuple[Any, Any]:
    """What completes a rotation between two spans, as near to the identity as can be.

    `source` and `target` are orthonormal rows, and `turn` the orthogonal factor O of their
    `overlap` M. With S = source + O target, the rotation that takes one span straight to the other
    is I - S'(I + M O')^-1 S + 2 source' O target (Davis and Kahan 1970). Returns S and
    (I + M O')^-1 S.
    """
    paired = product(turn, target)
    both, system = source + paired, product(overlap, turn.T.copy())
    # The eigenvalues lie in 1..2, where (24 - 8 x) / 17 is 1 / x within 1/17. Newton squares that.
    inverse = system * source.dtype.type(-8 / 17)
    for t in range(len(system)):
        system[t, t] += 1
        inverse[t, t] += 16 / 17
    for _ in range(3 if source.itemsize == 4 else 4):
        inverse = inverse + inverse - product(inverse, product(system, inverse))
    return both, product(inverse, both)
