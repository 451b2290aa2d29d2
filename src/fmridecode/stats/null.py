"""Null distributions of a score, drawn until its p-value is known well enough."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd
import scipy

ALPHA = 0.05
ROUNDING = 1e-6
_CHEAP_PERMUTATIONS = 1000
_STEPS = 200  # of the grid on which ranks are summed, in one standard deviation of their sum

Test = Literal["refit", "relabel", "forward"]
NULL_TABLES = {"null": "balanced_accuracy", "forward_null": "forward_z"}  # and their statistics


@dataclass(frozen=True, eq=False)
class Null:
    """Scores under relabelling, in the order drawn. The first `early` precede any stop.

    They are balanced accuracies, of refits or of fixed predictions (``relabel``). Those of the
    forward test are the class evidence instead, in standard deviations of its null.
    """

    scores: np.ndarray
    p_value: float
    early: int
    observed: float
    test: Test = "refit"

    @property
    def statistic(self) -> str:
        return "forward_z" if self.test == "forward" else "balanced_accuracy"

    def table(self, **key: str) -> pd.DataFrame:
        """Each distinct score, how often it was drawn, and how often among the early draws."""
        values, places = np.unique(self.scores.round(9), return_inverse=True)
        counts = {
            "count": np.bincount(places),
            "early": np.bincount(places[: self.early], minlength=len(values)),
        }
        return pd.DataFrame({**key, self.statistic: values, **counts})


def significant(p_values: Any) -> Any:
    """The one rule. It includes 0.05 itself, which is the least that 19 relabellings can give."""
    return p_values <= ALPHA + ROUNDING


def cheap_count(permutations: int | None) -> int:
    """The draws of a test that costs next to nothing, and so is made unless it is turned off."""
    return 0 if permutations == 0 else max(permutations or 0, _CHEAP_PERMUTATIONS)


def full_null(observed: float, scores: np.ndarray, test: Test = "refit") -> Null:
    """The true labelling counts as one more draw, and ties count against it."""
    reached = np.count_nonzero(scores >= observed - ROUNDING)
    return Null(scores, (reached + 1) / (len(scores) + 1), len(scores), observed, test)


def normal_scores(values: np.ndarray) -> np.ndarray:
    """The normal quantile of each value's rank. Equal values share the mean of theirs."""
    return _by_rank(values, scipy.special.ndtri((np.arange(len(values)) + 0.5) / len(values)))


def _by_rank(values: np.ndarray, ascending: np.ndarray) -> np.ndarray:
    _, places, counts = np.unique(values, return_inverse=True, return_counts=True)
    return (np.add.reduceat(ascending, counts.cumsum() - counts) / counts)[places]


def rank_sum_null(
    support: Sequence[np.ndarray], weights: np.ndarray, draws: Sequence[np.ndarray]
) -> Null:
    """The weighted sum of independent standardised ranks, against its exact null.

    Each run has the `support` for its equally likely labellings, the true one's first. The `draws`
    number some of them, and give the null's scores; the p-value needs none.
    """
    observed = 0.0
    scores = np.zeros(len(draws[0]))
    chances = np.ones(1)
    lowest = 0
    for own, weight, drawn in zip(support, weights / np.linalg.norm(weights), draws, strict=True):
        terms = normal_scores(np.arange(len(own)))
        steps = np.rint(_STEPS * weight * terms / terms.std()).astype(int)
        chances = np.convolve(chances, np.bincount(steps - steps[0]) / len(steps))
        lowest += steps[0]
        found = _by_rank(own.round(9), steps)
        observed += found[0]
        scores += found[drawn]
    reached = lowest + np.arange(len(chances)) >= observed - ROUNDING
    p_value = float(np.clip(chances[reached].sum(), np.finfo(float).tiny, 1))
    scores = np.round(scores / _STEPS, 2)
    observed = float(np.round(observed / _STEPS, 2))
    return Null(scores, p_value, len(scores), observed, "forward")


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
