"""One correction for many regions, times or searchlights: the highest value of each null draw."""

import numpy as np

_ROUNDING = 1e-6


def corrected(observed: np.ndarray, maxima: np.ndarray) -> np.ndarray:
    """The family-wise p of each `observed` value (Nichols and Holmes 2002); NaN stays NaN.

    `maxima` has each draw's highest value over the family. The true data count as one more draw,
    and ties count against them.
    """
    reached = len(maxima) - np.sort(maxima).searchsorted(observed - _ROUNDING)
    return np.where(np.isnan(observed), np.nan, (reached + 1) / (len(maxima) + 1))
