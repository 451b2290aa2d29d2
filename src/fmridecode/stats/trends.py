"""How a number moves with time. A course is one run's (n, m) vectors, in the order of time."""

from collections.abc import Sequence

import numpy as np
import scipy

_DRIFTING = 0.25  # the correlation of neighbours


def drifts(courses: Sequence[np.ndarray]) -> bool:
    """Whether neighbours are clearly more alike than other numbers of their run."""
    centred = [course - course.mean(axis=0) for course in courses]
    lagged = sum(np.sum(course[1:] * course[:-1]) for course in centred)
    autocorrelation = lagged / max(sum(np.sum(course**2) for course in centred), 1e-300)
    return bool(autocorrelation > max(_DRIFTING, 3 / np.sqrt(sum(map(len, courses)))))


def shared_trend(courses: Sequence[np.ndarray]) -> float:
    """The p-value of a rise or fall that the runs have in common.

    Numbers that drift have some trend in every run, so there the runs are the units of a t test.
    """
    slopes = []
    variance = 0.0
    for course in courses:
        if len(course) > 1:
            time = np.linspace(-1, 1, len(course))
            slopes.append(time @ course / np.linalg.norm(time))
            variance += course.var(axis=0, ddof=1).mean()
    if not slopes or variance < 1e-24:
        return 1.0
    count, width = np.shape(slopes)
    totals = np.sum(slopes, axis=0)
    if count == 1 or not drifts(courses):
        return float(scipy.special.chdtrc(width, totals @ totals / variance))
    spreads = np.std(slopes, axis=0, ddof=1).clip(min=1e-6 * np.sqrt(variance))
    highest = np.max(np.abs(totals) / spreads) / np.sqrt(count)
    return min(float(2 * width * scipy.special.stdtr(count - 1, -highest)), 1.0)
