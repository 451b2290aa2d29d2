"""Products of small float32 matrices, for which BLAS spends half its time on repacking them.

numba does not notice edits to this file in the kernels that call it: delete the `.nbi` caches.
"""

from typing import Any

import numpy as np
from numba import types
from numba.extending import overload

from fmridecode.kernels.compiled import kernel
from fmridecode.kernels.lanes import WIDTH, load_at, spread, store_at

_ROWS = 4
_DEEPEST = 128  # terms in a sum; beyond that, repacking pays


@kernel
def product(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    out = np.empty((len(a), b.shape[1]), a.dtype)
    multiply(a, b, out, False)
    return out


def multiply(a: np.ndarray, b: np.ndarray, out: np.ndarray, symmetric: bool) -> None:
    """out = a b. It is quicker where b is in C order, and if known to be `symmetric`."""
    np.dot(a, b, out)


@overload(multiply, strict=False)
def _compiled(a: Any, b: Any, out: Any, symmetric: Any) -> Any:
    if a.dtype == types.float32 and b.layout == "C":
        return lambda a, b, out, symmetric: _by_tiles(a, b, out, symmetric)
    return multiply


@kernel
def _by_tiles(a: np.ndarray, b: np.ndarray, out: np.ndarray, symmetric: bool) -> None:
    """Four rows of sixteen sums stay in registers. The last tiles overlap, so none is partial."""
    (n, m), depth = out.shape, len(b)
    fitting = a.shape == (n, depth) and b.shape[1] == m  # or else NumPy's error is wanted
    if n < _ROWS or m < WIDTH or depth > _DEEPEST or not fitting:
        np.dot(a, b, out)
        return
    for column in range(0, m, WIDTH):
        j = min(column, m - WIDTH)
        for row in range(column if symmetric else 0, n, _ROWS):
            i = min(row, n - _ROWS)
            first = second = third = fourth = spread(0.0)
            for t in range(depth):
                terms = load_at(b, t * m + j)
                # Unsigned, so that numba adds no test for a negative index.
                first += terms * a[np.uint64(i), t]
                second += terms * a[np.uint64(i + 1), t]
                third += terms * a[np.uint64(i + 2), t]
                fourth += terms * a[np.uint64(i + 3), t]
            store_at(out, i * m + j, first)
            store_at(out, (i + 1) * m + j, second)
            store_at(out, (i + 2) * m + j, third)
            store_at(out, (i + 3) * m + j, fourth)
    if symmetric:
        for i in range(n):
            for j in range(i // WIDTH * WIDTH):
                out[j, i] = out[i, j]
