"""Empirical Bayes: thousands of noisy per-feature statistics tell how far to trust each one."""

from collections.abc import Sequence

import numpy as np
import scipy

_N_GAINS, _N_BINS, _N_STEPS = 16, 256, 50
_DOUBT = 0.1
_SAMPLED_FEATURES = 2048


def moderated_variances(variances: np.ndarray, dof: int) -> tuple[np.ndarray, float]:
    """Variances drawn together by as much as chance explains of their spread, and their new dof."""
    positive = variances[variances > 0].astype(float)
    if not len(positive):
        return np.ones(len(variances)), dof
    logs, half = np.log(positive), dof / 2
    typical = np.exp(logs.mean() - scipy.special.digamma(half) + np.log(half))
    prior_dof = 2 / max(logs.var() - scipy.special.polygamma(1, half), 1e-3)
    return (dof * variances + prior_dof * typical) / (dof + prior_dof), dof + prior_dof


def shared_noise(
    blocks: Sequence[np.ndarray], gains: Sequence[float], variances: np.ndarray, dof: int
) -> np.ndarray:
    """(n_factors, n_features) components of the noise rows that stand far above the others.

    Independent noise has eigenvalues up to (1 + sqrt(shape))^2 times its typical one.
    """
    sampled = slice(None, None, -(-len(variances) // _SAMPLED_FEATURES))
    rows = np.vstack([gain * block[:, sampled] for block, gain in zip(blocks, gains, strict=True)])
    rows = (rows / np.sqrt(variances[sampled])).astype(np.float32)
    rank, tall = min(dof, rows.shape[1]), len(rows) > rows.shape[1]
    values, vectors = np.linalg.eigh(rows.T @ rows if tall else rows @ rows.T)
    edge = np.median(values[-rank:]) * (1 + np.sqrt(rank / max(dof, rows.shape[1]))) ** 2
    n_factors = min(int(np.sum(values > 2 * max(edge, 1e-4 * values[-1]))), rank // 3)
    vectors = vectors[:, len(values) - n_factors :]
    courses = np.linalg.qr(rows @ vectors)[0] if tall else vectors
    parts = np.split(courses, np.cumsum([len(block) for block in blocks])[:-1])
    terms = zip(parts, blocks, gains, strict=True)
    return sum(gain * part.T @ block for part, block, gain in terms)  # type: ignore[return-value]


def signal_shares(ratios: np.ndarray, between_dof: int, within_dof: float) -> np.ndarray:
    """The share of each feature's differences between class means that is expected to be real.

    Each F ratio is taken as a gain times a draw from the null distribution. The distribution of
    the gains is fitted to all features: a few strong ones give sharp shares, as a selection would,
    and a weak signal everywhere gives flat ones. No gain is below what could just be detected.
    """
    least = 1 / np.sqrt(len(ratios) * between_dof)
    largest = max(float(ratios.max()), 2 * least)
    gains = 1 + np.geomspace(least, largest, _N_GAINS)
    grid, step = np.linspace(0, np.log1p(largest), _N_BINS, retstep=True)
    places = np.log1p(ratios)
    counts = np.bincount(np.rint(places / step).astype(int), minlength=_N_BINS)
    tails = np.log1p(between_dof / within_dof * np.expm1(grid)[:, None] / gains)
    densities = -(between_dof * np.log(gains) + (between_dof + within_dof) * tails) / 2
    likelihood = scipy.special.softmax(densities, axis=1)
    # Start from one gain for all, so that features differ only as far as the data insist.
    prior = scipy.special.softmax(counts @ densities) + _DOUBT * 0.5 ** np.arange(_N_GAINS)
    for _ in range(_N_STEPS):  # expectation-maximisation; stopping early keeps the prior smooth
        prior = prior * ((counts / (likelihood @ prior)) @ likelihood) + 1e-9
    return np.interp(places, grid, likelihood @ (prior * (1 - 1 / gains)) / (likelihood @ prior))


def pooled_squares(
    within: np.ndarray, dof: int, more: np.ndarray, n_more: int
) -> tuple[np.ndarray, float]:
    """Residual sums of squares with those of `n_more` further noise rows, and the gain on those."""
    gain = 1.0
    if n_more and dof and within.any():
        median_chi2 = dof * (1 - 2 / (9 * dof)) ** 3
        gain = float(np.median((within / (more + 1e-30))[within > 0])) * n_more / median_chi2
    return within + gain * more, gain


def information_weights(
    between: np.ndarray, between_dof: int, variances: np.ndarray, dof: float
) -> tuple[np.ndarray, np.ndarray]:
    """Each feature's F ratio, and a factor: the root of its share of signal over its variance."""
    ratios = between / variances / between_dof
    shares = signal_shares(ratios, between_dof, dof)
    # What is not signal in the class means is one more look at the noise.
    variances = (dof * variances + (1 - shares) * between) / (dof + between_dof)
    return ratios, np.sqrt(shares / variances)
