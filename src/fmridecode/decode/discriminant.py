"""A linear discriminant whose covariance and class means are both shrunk, in closed form.

With noise rows R and a whitening w, the covariance is C = R'R + s (1 - w) / w I, where s is a
typical feature's sum of squares. For class means M, each scaled to unit noise, M C^-1 M' has
eigenvalues of signal plus e, the whitened noise of one mean. Its eigenvectors are the contrasts
between classes, and each is weighted by signal / (signal + e).
"""

from collections.abc import Iterable, Iterator

import numpy as np
import scipy

_MOST_NOISE = 0.95  # of the mean eigenvalue
_LEAST_SIGNAL = 0.1  # of the mean signal, in any contrast
_SPREAD = 1.5  # how much noise scatters the eigenvalues, relative to its leading term


def discriminants(
    noise: np.ndarray,
    means: np.ndarray,
    counts: np.ndarray,
    whitenings: Iterable[float],
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """For each whitening, (n_classes, p) weights and intercepts of scores with about unit noise.

    Parameters
    ----------
    noise : (m, p) rows
    means : (n_classes, p), about the mean of all samples
    counts : (n_classes,) the samples behind each mean
    """
    m, p = noise.shape
    roots = np.sqrt(counts)
    scaled = means * roots[:, None].astype(means.dtype)
    among_rows = m <= p
    products = (noise @ noise.T if among_rows else noise.T @ noise).astype(float)
    power = np.einsum("ij,ij->j", noise, noise).astype(float)
    level = max(power @ power / max(power.sum(), 1e-300), 1e-30)
    dof = _rank(products) if among_rows else m
    with_means = (scaled @ noise.T).astype(float) if among_rows else None
    for whitening in whitenings:
        ridge = level * (1 - whitening) / whitening
        remainder = _inverse(products / ridge + np.eye(len(products)))
        if with_means is None:
            whitened = scaled @ remainder.astype(scaled.dtype)
        else:  # Woodbury's identity
            whitened = scaled - (with_means @ remainder / ridge).astype(noise.dtype) @ noise
        among_means = (whitened @ scaled.T).astype(float) / ridge
        shrinking = _shrinking(among_means, *_noise_of_a_mean(remainder, dof, p))
        shrunk = np.einsum("ij,ji->i", shrinking @ among_means, shrinking) / counts
        unit = 1 / np.sqrt(max(shrunk.mean() / dof, 1e-30))
        mixing = shrinking / roots[:, None] * (unit / ridge)
        yield mixing.astype(whitened.dtype) @ whitened, -unit * shrunk / 2


def _rank(products: np.ndarray) -> int:
    """Residuals lose a dimension to each mean that was subtracted, of a class or of a run."""
    return max(
        int(scipy.linalg.lapack.dpstrf(products, tol=1e-5 * products.diagonal().mean())[2]), 1
    )


def _inverse(matrix: np.ndarray) -> np.ndarray:
    root, failed = scipy.linalg.lapack.dpotrf(matrix.T, lower=True)
    if failed:  # rounding made a huge component's null space negative
        return np.linalg.pinv(matrix, hermitian=True)
    inverse = scipy.linalg.lapack.dpotri(root, lower=True, overwrite_c=True)[0]
    return inverse + np.tril(inverse, -1).T


def _noise_of_a_mean(remainder: np.ndarray, dof: int, n_features: int) -> tuple[float, float]:
    """A new noise row's whitened square, and its squared cosine with another.

    Both follow from the hat matrix, I - `remainder`, as if each row had been left out in turn.
    """
    size = len(remainder)
    trace = remainder.trace()
    leverage = float(np.clip((size - trace) / dof, 1e-12, 1 - 1e-9))
    squares = size - 2 * trace + np.vdot(remainder, remainder)
    off_diagonal = max(squares - dof * leverage**2, 0) / max(dof * (dof - 1), 1)
    cosine = off_diagonal / (leverage * (1 - leverage)) ** 2
    return leverage / (1 - leverage), float(np.clip(cosine, 1 / n_features, 1))


def _shrinking(among_means: np.ndarray, noise: float, cosine: float) -> np.ndarray:
    """The matrix that shrinks each contrast. Contrasts differ only by what noise cannot explain."""
    values, vectors = np.linalg.eigh(among_means)
    values, vectors = values[1:].clip(min=1e-30), vectors[:, 1:]  # the means sum to zero
    noise = min(noise, _MOST_NOISE * values.mean())
    usual = values.mean() - noise
    by_chance = _SPREAD * (noise**2 + 2 * noise * usual) * cosine * (len(values) - 1)
    real = max(1 - by_chance / max(values.var(), 1e-300), 0)
    signal = np.maximum(usual + real * (values - values.mean()), _LEAST_SIGNAL * usual)
    return vectors * (signal / (signal + noise)) @ vectors.T
