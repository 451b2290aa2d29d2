"""Tests whose units are subjects. An effect is a subject's score less chance."""

import numpy as np
import scipy

from fmridecode.stats.familywise import corrected

MAX_FLIPS = 9999
# Scores are discrete, so subjects can agree by luck. That must not make the highest t infinite.
LEAST_SPREAD = 0.01
_ROUNDING = 1e-9
_VALUES_AT_ONCE = 2**21


def plain_error(values: np.ndarray) -> tuple[float, int]:
    """The standard error of a mean over independent subjects, and its degrees of freedom."""
    return float(values.std(ddof=1) / np.sqrt(len(values))), len(values) - 1


def t_test(mean: float, error: float, dof: int) -> float:
    """The one-sided p of a mean effect. Where all units agree, it is the sign test's."""
    if error > _ROUNDING:
        return float(scipy.special.stdtr(dof, -mean / error))
    return 0.5 ** (dof + 1) if mean > _ROUNDING else 1.0


def fewest_subjects(alpha: float) -> int:
    """How many subjects sign flips need to reach `alpha`: n of them have only 2^n patterns."""
    return int(np.ceil(-np.log2(alpha)))


def sign_flips(n_subjects: int, seed: int, limit: int = MAX_FLIPS) -> np.ndarray:
    """(n_flips, n_subjects) signs: every pattern but the true one, or `limit` random ones."""
    if 2**n_subjects - 1 > limit:
        return np.random.default_rng(seed).choice([-1.0, 1.0], (limit, n_subjects))
    bits = (np.arange(1, 2**n_subjects)[:, None] >> np.arange(n_subjects)) & 1
    return 1.0 - 2 * bits


def familywise_p(
    effects: np.ndarray, flips: np.ndarray, least_spread: float = LEAST_SPREAD
) -> np.ndarray:
    """The p of each column of `effects`, corrected for all by the highest t under `flips`.

    It is never below that of the column's own t test. By flips alone, one subject with a strong
    effect would halve every p.
    """
    own, _ = _flipped_maxima(effects, flips[:0], LEAST_SPREAD)
    return np.maximum(corrected(*_flipped_maxima(effects, flips, least_spread)), np.exp(-own))


def _flipped_maxima(
    effects: np.ndarray, flips: np.ndarray, least_spread: float
) -> tuple[np.ndarray, np.ndarray]:
    """Each column's statistic, and the highest of them under each of the `flips`.

    `effects` is (n_subjects, n_columns), with NaN where a subject lacks the column. The statistic
    is t, with a standard deviation of at least `least_spread`. It is given as -log p, so that
    columns of few subjects, whose t has heavy tails, do not set every maximum. A column of fewer
    than two subjects has NaN.
    """
    counts = np.count_nonzero(~np.isnan(effects), axis=0)
    signs = np.vstack([np.ones(len(effects)), flips])
    observed = np.full(len(counts), np.nan)
    maxima = np.zeros(len(flips))
    step = max(_VALUES_AT_ONCE // len(signs), 1)
    for count in np.unique(counts[counts > 1]):
        columns = np.flatnonzero(counts == count)
        highest = np.full(len(flips), -np.inf)
        for some in np.split(columns, range(step, len(columns), step)):
            t = _flipped_t(np.nan_to_num(effects[:, some]), signs, count, least_spread)
            observed[some] = _surprise(t[0], count)
            highest = np.maximum(highest, t[1:].max(axis=1))
        maxima = np.maximum(maxima, _surprise(highest, count))
    return observed, maxima


def _flipped_t(effects: np.ndarray, signs: np.ndarray, count: int, least: float) -> np.ndarray:
    means = signs @ effects / count
    squares = np.square(effects, dtype=float).sum(axis=0)  # the same under every flip
    variances = (squares - count * means**2) / (count - 1)
    return means / np.sqrt(np.maximum(variances, least**2) / count)


def _surprise(t: np.ndarray, count: int) -> np.ndarray:
    return -np.log(np.maximum(scipy.special.stdtr(count - 1, -t), np.finfo(float).tiny))


def prevalence_low(n_significant: int, n_tested: int, alpha: float) -> float:
    """The lower 95% bound on the share of the population with an effect (Ince et al. 2021).

    A subject is significant with probability ``alpha + (1 - alpha) * prevalence``. Under a uniform
    prior, that probability has a beta posterior, cut off below `alpha`.
    """
    shape = n_significant + 1, n_tested - n_significant + 1
    rate = scipy.special.betainccinv(*shape, 0.95 * scipy.special.betaincc(*shape, alpha))
    return float(max(rate - alpha, 0) / (1 - alpha))
