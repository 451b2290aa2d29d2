"""Null distributions of a score, drawn until its p-value is known well enough."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

ALPHA = 0.05
ROUNDING = 1e-6
_CHEAP_PERMUTATIONS = 1000


@dataclass(frozen=True, eq=False)
class Null:
    """Scores under relabelling, in the order drawn. The first `early` precede any stop."""

    scores: np.ndarray
    p_value: float
    early: int
    observed: float

    def table(self, **key: str) -> pd.DataFrame:
        """Each distinct score, how often it was drawn, and how often among the early draws."""
        values, places = np.unique(self.scores.round(9), return_inverse=True)
        counts = {
            "count": np.bincount(places),
            "early": np.bincount(places[: self.early], minlength=len(values)),
        }
        return pd.DataFrame({**key, "balanced_accuracy": values, **counts})


def significant(p_values: Any) -> Any:
    """The one rule. It includes 0.05 itself, which is the least that 19 relabellings can give."""
    return p_values <= ALPHA + ROUNDING


def cheap_count(permutations: int | None) -> int:
    """The draws of a test that costs next to nothing, and so is made unless it is turned off."""
    return 0 if permutations == 0 else max(permutations or 0, _CHEAP_PERMUTATIONS)


def full_null(observed: float, scores: np.ndarray) -> Null:
    """The true labelling counts as one more draw, and ties count against it."""
    reached = np.count_nonzero(scores >= observed - ROUNDING)
    return Null(scores, (reached + 1) / (len(scores) + 1), len(scores), observed)


def sequential_null(
    observed: float, score: Callable[[np.ndarray], np.ndarray], labellings: np.ndarray
) -> Null:
    """Besag and Clifford's rule: stop at the h-th score that reaches `observed`.

    If that is draw number l, p = h / l is a valid p-value. With h a tenth of the draws, only a test
    whose p-value is sure to exceed 0.1 stops early.
    """
    h = min(max(-(-len(labellings) // 10), 10), len(labellings))
    scores = np.empty(0)
    for first in range(0, len(labellings), h):
        scores = np.append(scores, score(labellings[first : first + h]))
        reached = np.flatnonzero(scores >= observed - ROUNDING)
        if len(reached) >= h:
            drawn = int(reached[h - 1]) + 1
            return Null(scores[:drawn], h / drawn, h, observed)
    return Null(scores, full_null(observed, scores).p_value, h, observed)
