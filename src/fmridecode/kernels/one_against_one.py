"""Multi-class RBF machines with class probabilities, for sixteen facets at a time.

Training samples are sorted by class, and class c holds rows `starts[c]:starts[c + 1]`. Kernels
among them are stored as a lower triangle, row after row. Pairs of classes come in libsvm's order.
"""

from typing import Any

import numpy as np

from fmridecode.kernels.compiled import kernel
from fmridecode.kernels.lanes import (
    WIDTH,
    empty_lanes,
    exp_parts,
    greater,
    if_less,
    load,
    spread,
    store,
    transpose,
)
from fmridecode.kernels.svm import solve


@kernel
def rbf_kernels(distances: np.ndarray, spans: np.ndarray, gamma: np.ndarray) -> np.ndarray:
    """exp(-gamma d) - 1 per entry and facet, where d = distances[stop] - distances[start].

    The constant changes no machine, and without it float32 would lose a small gamma's kernel.
    `distances` is (n_leaves + 1, n_entries); `spans` is (n_facets, 2), for at most WIDTH facets.
    """
    n_entries = distances.shape[1]
    n_squares = -(-n_entries // WIDTH)
    kernels, scratch = empty_lanes(n_squares * WIDTH), empty_lanes(WIDTH)
    for facet in range(WIDTH):  # along the entries first, as they lie in memory
        used = min(facet, len(spans) - 1)
        start, stop = distances[spans[used, 0]], distances[spans[used, 1]]
        rate = gamma[used] if used == facet else np.float32(0)
        for entry in range(WIDTH):
            last = min((n_squares - 1) * WIDTH + entry, n_entries - 1)
            scratch[0, entry] = start[last] - stop[last]
        for square in range(n_squares):
            inside = square < n_squares - 1
            gap = load(start, square) - load(stop, square) if inside else load(scratch, 0)
            value = spread(0.0)
            if rate > 0:
                power, rest = exp_parts(gap * rate)
                value = (power - 1.0) + rest
            store(kernels, square * WIDTH + facet, value)
    for square in range(n_squares):
        transpose(kernels[square * WIDTH :], scratch)
    return kernels[:n_entries]


@kernel
def fit_pairs(
    kernels: np.ndarray, starts: np.ndarray, penalties: np.ndarray, tol: float, max_steps: int
) -> tuple[np.ndarray, np.ndarray, int]:
    """Fit a machine and its sigmoid for every pair of classes, with C = `penalties[class]`.

    The log-odds of a pair are slope * f + offset, fitted on the solver's leave-one-out estimates
    in place of libsvm's five further fits. They are those of two equally likely classes.

    Returns
    -------
    coef : (n_classes * n, WIDTH), at [c * n + t] the coefficient of sample t against class c
    lines : (n_pairs * 3, WIDTH), each pair's intercept, slope and offset
    unfinished : the number of machines stopped by `max_steps`
    """
    n_classes, n = len(starts) - 1, starts[-1]
    widest = 0
    for c in range(n_classes):
        widest = max(widest, min(n, 2 * (starts[c + 1] - starts[c])))
    gram, a = empty_lanes(widest**2), empty_lanes(widest)
    fitted, left_out = empty_lanes(widest), empty_lanes(widest)
    members, limits = np.empty(widest, np.int64), np.empty(widest, np.float32)
    coef = np.zeros((n_classes * n, WIDTH), np.float32)
    lines = np.empty((n_classes * (n_classes - 1) // 2 * 3, WIDTH), np.float32)
    pair = unfinished = 0
    for first in range(n_classes):
        for second in range(first + 1, n_classes):
            size = 0
            for c in (first, second):
                for t in range(starts[c], starts[c + 1]):
                    members[size] = t
                    limits[size] = penalties[c] if c == first else -penalties[c]
                    size += 1
            for s in range(size):
                row = members[s] * (members[s] + 1) // 2
                for t in range(s + 1):
                    value = load(kernels, row + members[t])
                    store(gram, s * size + t, value)
                    store(gram, t * size + s, value)
            bounds = limits[:size]
            intercept, stopped = solve(gram, bounds, tol, max_steps, a, fitted, left_out)
            unfinished += stopped
            for t in range(size):
                other = second if bounds[t] > 0 else first
                store(coef, other * n + members[t], load(a, t))
            n_first = starts[first + 1] - starts[first]
            slope, centre = _sigmoid(left_out, size, n_first)
            if size == 2:  # each estimate is then zero, and the slope would be that of its rounding
                slope = spread(0.0)
            # The estimate is pessimistic for kernels of low rank, and must not silence them.
            least, fitted_centre = _sigmoid(fitted, size, n_first)
            centre = if_less(slope, least * 0.1, fitted_centre, centre)
            slope = greater(slope, least * 0.1)
            store(lines, 3 * pair, intercept)
            store(lines, 3 * pair + 1, slope)
            store(lines, 3 * pair + 2, 0.0 - slope * centre)
            pair += 1
    return coef, lines, unfinished


@kernel
def _sigmoid(values: np.ndarray, size: int, n_first: int) -> tuple[Any, Any]:
    """Least squares onto the log-odds of Platt's targets: the slope, and where the odds are even.

    Both classes count equally. Of the `size` values, the first `n_first` are the first class's.
    """
    first, second = 0.5 / n_first, 0.5 / (size - n_first)
    mean = spread(0.0)
    for t in range(size):
        mean += load(values, t) * (first if t < n_first else second)
    covariance, variance = spread(0.0), spread(0.0)
    for t in range(size):
        deviation = load(values, t) - mean
        signed_weight = first if t < n_first else -second
        covariance += deviation * signed_weight
        variance += deviation * deviation * abs(signed_weight)
    target = np.log(size / 2 + 1)
    # The floor keeps a machine that learnt nothing from amplifying its rounding errors.
    return greater(covariance, 0.0) * target / (variance + 1e-10), mean


@kernel
def decide(
    kernels: np.ndarray, starts: np.ndarray, coef: np.ndarray, lines: np.ndarray
) -> np.ndarray:
    """(n_new * n_pairs, WIDTH) decision values from (n_new * n, WIDTH) kernels."""
    n_classes, n = len(starts) - 1, starts[-1]
    n_new, n_pairs = len(kernels) // n, len(lines) // 3
    values = np.empty((n_new * n_pairs, WIDTH), np.float32)
    for sample in range(n_new):
        pair = 0
        for first in range(n_classes):
            for second in range(first + 1, n_classes):
                ours, theirs = load(lines, 3 * pair), spread(0.0)
                for t in range(starts[first], starts[first + 1]):
                    ours += load(coef, second * n + t) * load(kernels, sample * n + t)
                for t in range(starts[second], starts[second + 1]):
                    theirs += load(coef, first * n + t) * load(kernels, sample * n + t)
                store(values, sample * n_pairs + pair, ours + theirs)
                pair += 1
    return values


@kernel
def couple(values: np.ndarray, lines: np.ndarray, n_classes: int) -> np.ndarray:
    """(n_new, n_classes, WIDTH) probabilities p_i ~ 1 / (1 + sum_j odds_ji) (Price et al. 1994)."""
    n_pairs = len(lines) // 3
    n_new = len(values) // n_pairs
    result = np.ones((n_new, n_classes, WIDTH), np.float32)
    for sample in range(n_new):
        p = result[sample]
        pair = 0
        for first in range(n_classes):
            for second in range(first + 1, n_classes):
                f = load(values, sample * n_pairs + pair)
                power, rest = exp_parts(f * load(lines, 3 * pair + 1) + load(lines, 3 * pair + 2))
                store(p, first, load(p, first) + 1.0 / (power + rest))
                store(p, second, load(p, second) + (power + rest))
                pair += 1
        total = spread(0.0)
        for c in range(n_classes):
            total += 1.0 / load(p, c)
        for c in range(n_classes):
            store(p, c, 1.0 / (load(p, c) * total))
    return result
