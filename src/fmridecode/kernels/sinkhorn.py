"""Entropic optimal transport between uniform masses (Barbarant et al. 2025, equation 2).

    minimise <P, C> + reg * sum(P log P)   subject to equal row sums and equal column sums

The plan is u_i K_ij v_j with K = exp((f_i + g_j - C_ij) / reg). Sinkhorn's iteration rescales rows
and columns in turn. It is fast because it multiplies instead of exponentiating, reads K once per
iteration, and is over-relaxed at the factor that its own rate of convergence suggests. It is safe
at any reg because u and v move into f and g before float32 could overflow (Schmitzer 2019).
"""

from typing import Any

import numpy as np

from fmridecode.kernels.compiled import kernel
from fmridecode.kernels.lanes import (
    WIDTH,
    any_less,
    empty_lanes,
    exp_parts,
    greater,
    if_less,
    lane_min,
    lane_sum,
    lesser,
    load,
    spread,
    store,
)

_ABSORB_BEYOND = 1e5
_RATE_WINDOW = 4
# The sharper the kernel, the slower plain steps are. So the first factor is guessed from its range
# in units of reg, since most problems are half solved before their rate can be measured.
_RANGE_PER_EXTRA, _MOST_FIRST_EXTRA = 64, 0.6
_HARDEST_START = 200  # the largest cost, in units of reg, at which the first stage starts


@kernel
def sinkhorn(cost: np.ndarray, reg: float, tol: float, max_iter: int) -> tuple[Any, int, float]:
    """The (n, m) plan with rows that sum to one, the iterations, and the residual.

    The residual is the root mean square of the marginals' relative errors when the iteration
    stopped. The plan is then moved onto the marginals.
    """
    n, m = cost.shape
    height, width = -(-n // WIDTH) * WIDTH, -(-m // WIDTH) * WIDTH
    lanes = empty_lanes(height * width // WIDTH)
    reduced = lanes.reshape(height, width)  # C - f - g; padding has no mass and costs nothing
    largest = _reduce(cost, reduced)
    gibbs = empty_lanes(len(lanes))
    row_mass, column_mass = np.zeros(height, np.float32), np.zeros(width, np.float32)
    row_mass[:n], column_mass[:m] = 1, n / m
    u, v = np.ones(height, np.float32), np.ones(width, np.float32)

    stage, iterations, residual = max(reg, largest / _HARDEST_START), 0, np.inf
    while True:
        for entry in range(len(lanes)):
            power, rest = exp_parts(load(lanes, entry) * (-1 / stage))
            store(gibbs, entry, power + rest)
        u[:], v[:] = row_mass > 0, column_mass > 0
        last = stage == reg
        budget = max_iter - iterations if last else min(50, max_iter - iterations)
        goal = tol if last else max(tol, 1e-2)
        extra = min(largest / stage / _RANGE_PER_EXTRA, _MOST_FIRST_EXTRA)
        done, residual, drifted = _iterate(
            gibbs, row_mass, column_mass, u, v, extra, goal, max(budget, 1)
        )
        iterations += done
        if last and (iterations >= max_iter or not drifted):
            break
        shifts = (stage * np.log(v[:m])).astype(np.float32)
        for i in range(n):
            shift = np.float32(stage * np.log(u[i]))
            for j in range(m):
                reduced[i, j] -= shift + shifts[j]
        if not drifted or iterations >= max_iter:
            stage = max(reg, stage / 2)

    _round(gibbs, row_mass, column_mass, u, v)
    return gibbs.reshape(height, width)[:n, :m], iterations, residual


@kernel
def _reduce(cost: np.ndarray, reduced: np.ndarray) -> float:
    """Shift the cost so that every row and column has a least entry of zero; give its largest."""
    n, m = cost.shape
    width = reduced.shape[1]
    blocks = width // WIDTH
    floor, padding = np.full(width, np.inf, np.float32), np.zeros(width, np.float32)
    reduced[n:], padding[m:] = 0, np.inf
    for i in range(n):
        store(reduced, (i + 1) * blocks - 1, spread(0.0))
        for j in range(m):
            reduced[i, j] = cost[i, j]
        for block in range(blocks):
            store(floor, block, lesser(load(floor, block), load(reduced, i * blocks + block)))
    top = spread(0.0)
    for first in range(0, n * blocks, blocks):
        least = spread(np.inf)
        for block in range(blocks):
            shifted = load(reduced, first + block) - load(floor, block)
            least = lesser(least, shifted + load(padding, block))
        shift = lane_min(least)
        for block in range(blocks):
            shifted = greater(load(reduced, first + block) - load(floor, block) - shift, 0.0)
            store(reduced, first + block, shifted)
            top = greater(top, shifted)
    return -lane_min(0.0 - top)


@kernel
def _row_sums(gibbs: np.ndarray, first: int, v: np.ndarray, sums: np.ndarray) -> Any:
    """K v in the sixteen rows from `first`. Four at a time, so that no sum waits for another."""
    blocks = len(v) // WIDTH
    for row in range(0, WIDTH, 4):
        start = (first + row) * blocks
        a = b = c = d = spread(0.0)
        for block in range(blocks):
            scales = load(v, block)
            a += load(gibbs, start + block) * scales
            b += load(gibbs, start + blocks + block) * scales
            c += load(gibbs, start + 2 * blocks + block) * scales
            d += load(gibbs, start + 3 * blocks + block) * scales
        sums[row], sums[row + 1] = lane_sum(a), lane_sum(b)
        sums[row + 2], sums[row + 3] = lane_sum(c), lane_sum(d)
    return load(sums, 0)


@kernel
def _add_columns(gibbs: np.ndarray, first: int, u: np.ndarray, sums: np.ndarray) -> None:
    """Add K'u of the sixteen rows from `first` to `sums`."""
    blocks = len(sums)
    for row in range(first, first + WIDTH, 8):
        scales = (
            u[row],
            u[row + 1],
            u[row + 2],
            u[row + 3],
            u[row + 4],
            u[row + 5],
            u[row + 6],
            u[row + 7],
        )
        for block in range(blocks):
            total = load(sums, block)
            for step in range(8):
                total += load(gibbs, (row + step) * blocks + block) * scales[step]
            store(sums, block, total)


@kernel
def _rescale(scales: np.ndarray, block: int, sums: Any, masses: np.ndarray, extra: float) -> Any:
    """Multiply by about (mass / marginal) ** (1 + extra). Returns the squared relative errors."""
    old, mass = load(scales, block), load(masses, block)
    ratio = if_less(0.0, mass, mass / greater(old * sums, 1e-30), 1.0)
    ratio = lesser(greater(ratio, 1e-6), 1e6)
    # A bounded stand-in for ratio ** extra: no logarithm, and no wild step far from the solution.
    half_log = (ratio - 1.0) / (ratio + 1.0) * extra
    store(scales, block, old * ratio * (1.0 + half_log) / (1.0 - half_log))
    return (ratio - 1.0) * (ratio - 1.0)


@kernel
def _iterate(
    gibbs: np.ndarray,
    row_mass: np.ndarray,
    column_mass: np.ndarray,
    u: np.ndarray,
    v: np.ndarray,
    first_extra: float,
    tol: float,
    max_iter: int,
) -> tuple[int, float, bool]:
    """Rescale until converged, or until u or v drift too far. Returns iterations and residual."""
    blocks, count = len(v) // WIDTH, np.count_nonzero(u) + np.count_nonzero(v)
    row_sums, column_sums = np.empty(WIDTH, np.float32), empty_lanes(blocks)
    extra, earlier, residual = 0.0, np.inf, np.inf
    for iteration in range(1, max_iter + 1):
        errors, extremes = spread(0.0), spread(1.0)
        column_sums[:] = 0
        for band in range(len(u) // WIDTH):  # sixteen rows stay in the nearest cache for both uses
            first = band * WIDTH
            errors += _rescale(u, band, _row_sums(gibbs, first, v, row_sums), row_mass, extra)
            extremes = greater(extremes, _magnitude(load(u, band)))
            _add_columns(gibbs, first, u, column_sums)
        for block in range(blocks):
            errors += _rescale(v, block, load(column_sums, block), column_mass, extra)
            extremes = greater(extremes, _magnitude(load(v, block)))
        residual = np.sqrt(lane_sum(errors) / count)
        if residual < tol or any_less(_ABSORB_BEYOND, extremes):
            return iteration, residual, residual >= tol
        if iteration == 1:  # a plain step has set the scales
            extra = first_extra
        elif iteration % _RATE_WINDOW == 2:
            extra = _relaxation(extra, (residual / earlier) ** (1 / _RATE_WINDOW))
            earlier = residual
    return max_iter, residual, False


@kernel
def _magnitude(scales: Any) -> Any:
    return if_less(0.0, scales, greater(scales, 1.0 / scales), 1.0)


@kernel
def _relaxation(extra: float, rate: float) -> float:
    """Young's best factor, less one, from the rate seen at the present one."""
    if rate >= 1:
        return 0.9 * extra
    if rate <= extra**0.75:  # about as fast as this factor allows
        return extra
    plain = min((rate + extra) ** 2 / (rate * (1 + extra) ** 2), 1.0)
    return min(2 / (1 + np.sqrt(1 - plain)) - 1, 0.5 + extra / 2, 0.95)


@kernel
def _round(
    gibbs: np.ndarray, row_mass: np.ndarray, column_mass: np.ndarray, u: np.ndarray, v: np.ndarray
) -> None:
    """Turn K into the plan: trim what exceeds the marginals, and spread what they lack.

    That is the rounding of Altschuler et al. (2017). Trimming changes only u and v.
    """
    blocks = len(v) // WIDTH
    sums, columns = np.empty(WIDTH, np.float32), empty_lanes(blocks)
    columns[:] = 0
    for band in range(len(u) // WIDTH):
        most = load(row_mass, band) / greater(_row_sums(gibbs, band * WIDTH, v, sums), 1e-30)
        store(u, band, lesser(load(u, band), most))
        _add_columns(gibbs, band * WIDTH, u, columns)
    column_lack = np.empty_like(v)
    for block in range(blocks):
        mass, total = load(column_mass, block), greater(load(columns, block), 1e-30)
        store(column_lack, block, greater(mass - load(v, block) * total, 0.0))
        store(v, block, lesser(load(v, block), mass / total))
    column_lack /= max(column_lack.sum(), 1e-20)
    for first in range(0, len(u), WIDTH):
        _row_sums(gibbs, first, v, sums)
        for row in range(first, first + WIDTH):
            scale, lack = u[row], max(row_mass[row] - u[row] * sums[row - first], 0)
            for block in range(blocks):
                mass = load(gibbs, row * blocks + block) * scale * load(v, block)
                mass += load(column_lack, block) * lack
                # Denormal numbers would slow every product.
                store(gibbs, row * blocks + block, if_less(1e-20, mass, mass, 0.0))
