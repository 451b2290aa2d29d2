"""The balanced accuracy of many linear classifiers under many labellings, in one pass."""

import numpy as np

from fmridecode.kernels.compiled import kernel


@kernel
def weighted_hits(
    fits: np.ndarray,
    scales: np.ndarray,
    offsets: np.ndarray,
    fold_of: np.ndarray,
    truth: np.ndarray,
    worth: np.ndarray,
    totals: np.ndarray,
) -> None:
    """Add to `totals` the `worth` of each sample whose class has the highest scaled fit.

    Parameters
    ----------
    fits : (n_classifiers, n_tested, n_classes, n_labellings)
    scales : (n_folds, n_classes, n_labellings)
    offsets : (n_classifiers, n_folds, n_classes, n_labellings), added after scaling
    fold_of : (n_tested,)
    truth, worth : (n_tested, n_labellings)
    totals : (n_classifiers, n_labellings)
    """
    n_classifiers, n_tested, n_classes, n_labellings = fits.shape
    best, chosen = np.empty(n_labellings, np.float32), np.empty(n_labellings, np.int32)
    for s in range(n_classifiers):
        for i in range(n_tested):
            fold = fold_of[i]
            for c in range(n_classes):
                for k in range(n_labellings):
                    score = fits[s, i, c, k] * scales[fold, c, k] + offsets[s, fold, c, k]
                    wins = (c == 0) | (score > best[k])
                    chosen[k] = c if wins else chosen[k]
                    best[k] = score if wins else best[k]
            for k in range(n_labellings):
                totals[s, k] += worth[i, k] if chosen[k] == truth[i, k] else 0.0
