"""Which subjects are held out together, and what that does to the variance of their mean."""

import numpy as np

SUGGESTED_FOLDS = 10
LARGE_GROUP = 30  # from here on, the suggested folds save two thirds of the fits


def deal(n_subjects: int, n_folds: int | None) -> np.ndarray:
    """Each subject's fold. Dealt in turn, so that a table sorted by site mixes the sites."""
    return np.arange(n_subjects) % (n_folds or n_subjects)


def fold_notes(n_subjects: int, n_folds: int | None) -> list[str]:
    if n_folds is None:
        return [
            f"Leaving each of {n_subjects} subjects out fits every template and decoder "
            f"{n_subjects} times. With --folds {SUGGESTED_FOLDS}, all but the pairwise methods "
            f"are fitted {SUGGESTED_FOLDS} times."
        ] * (n_subjects >= LARGE_GROUP)
    if n_folds >= n_subjects:
        return [f"There are {n_subjects} subjects for {n_folds} folds, so each is left out alone."]
    return [
        f"The {n_subjects} subjects were dealt in turn into {n_folds} folds. Each is decoded by a "
        "classifier trained on the other folds."
    ]


def corrected_error(values: np.ndarray, folds: np.ndarray) -> tuple[float, int]:
    """The standard error of a mean over subjects, and its degrees of freedom.

    A fold's subjects share a decoder, so the k folds are the units. Folds share training subjects,
    so the variance of their means m is enlarged (Nadeau and Bengio 2003)::

        error^2 = var(m) * (1 / k + 1 / (k - 1))

    Where folds differ in size, each deviation counts in proportion to it.
    """
    codes = np.unique(folds, return_inverse=True)[1]
    deviations = np.bincount(codes, values - values.mean()) / len(values)
    k = len(deviations)
    variance = np.sum((k * deviations) ** 2) / (k - 1)
    return float(np.sqrt(variance * (1 / k + 1 / (k - 1)))), k - 1
