"""An RBF SVM per facet, and their decision profile (Gong 2026, 3.2.5 and Figure 7)."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from fmridecode.kernels.lanes import WIDTH
from fmridecode.kernels.one_against_one import couple, decide, fit_pairs, rbf_kernels


@dataclass(frozen=True)
class Precision:
    """libsvm's stopping tolerance, and the most pair updates that a machine may take per sample."""

    tol: float
    steps_per_sample: int


FINAL = Precision(1e-4, 100_000)
# A search only ranks settings, and its error counts cannot see the third decimal of a margin.
SEARCH = Precision(2e-2, 2)
# Both were set on simulated data. With this power, class weights move decisions as much as SVC's.
_WEIGHT_POWER = 0.25
_CAUTION = 4.0  # nats, times one over a rare class's size


def sort_by_class(y: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The classes, the order that groups samples by class, and where each class then starts."""
    classes, codes, counts = np.unique(y, return_inverse=True, return_counts=True)
    return classes, np.argsort(codes, kind="stable"), np.concatenate([[0], np.cumsum(counts)])


def balanced_weights(starts: np.ndarray) -> np.ndarray:
    return starts[-1] / (len(starts) - 1) / np.diff(starts)


def prior_log_odds(starts: np.ndarray, penalties: np.ndarray, spans: np.ndarray) -> np.ndarray:
    """What each facet adds to the log-odds of each pair of classes, before any evidence.

    They lean to the class of more total weight. A rare class is marked down: its machines know
    little and give even odds, which would win whenever the others are in doubt. Classes of half the
    usual size or more are not, or holding out a run would count against that run's classes.
    """
    sizes = np.diff(starts)
    rarity = np.maximum(1 / sizes - 2 / np.median(sizes), 0)
    # A disjoint facet has only its share of the evidence, and states even that timidly.
    share = 1 / len(np.unique(spans[:, 0])) ** 2
    log_prior = share * (_WEIGHT_POWER * np.log(penalties * sizes) - _CAUTION * rarity)
    first, second = np.triu_indices(len(sizes), 1)
    return log_prior[first] - log_prior[second]


def variance_gamma(mean_distances: np.ndarray, spans: np.ndarray) -> np.ndarray:
    """One over each facet's total variance, which is half its mean squared distance."""
    return 2 / np.maximum(mean_distances[spans[:, 1]] - mean_distances[spans[:, 0]], 1e-12)


@dataclass(frozen=True, eq=False)
class Machines:
    """The fitted machines, in batches of as many facets as the solver takes at once."""

    starts: np.ndarray
    spans: np.ndarray
    gamma: np.ndarray
    coef: list[np.ndarray]
    lines: list[np.ndarray]
    unfinished: int

    @classmethod
    def fit(
        cls,
        distances: np.ndarray,
        starts: np.ndarray,
        spans: np.ndarray,
        gamma: np.ndarray,
        penalties: np.ndarray,
        precision: Precision,
    ) -> Self:
        """Fit on running distances among training samples, with C per class in `penalties`."""
        gamma = gamma.astype(np.float32)
        max_steps = precision.steps_per_sample * (2 * int(starts[-1]) // (len(starts) - 1))
        priors = prior_log_odds(starts, penalties, spans)
        coef = []
        lines = []
        unfinished = 0
        for first in range(0, len(spans), WIDTH):
            batch = slice(first, first + WIDTH)
            kernels = rbf_kernels(distances, spans[batch], gamma[batch])
            duals, pairs, stopped = fit_pairs(kernels, starts, penalties, precision.tol, max_steps)
            pairs[2::3] += priors[:, None]  # the offsets
            coef.append(duals)
            lines.append(pairs)
            unfinished += stopped
        return cls(starts, spans, gamma, coef, lines, unfinished)

    def decisions(self, distances: np.ndarray) -> list[np.ndarray]:
        """Per batch, the decision values for running distances from new to training samples."""
        values = []
        for index, (coef, lines) in enumerate(zip(self.coef, self.lines, strict=True)):
            batch = slice(index * WIDTH, (index + 1) * WIDTH)
            kernels = rbf_kernels(distances, self.spans[batch], self.gamma[batch])
            values.append(decide(kernels, self.starts, coef, lines))
        return values

    def profile(self, distances: np.ndarray) -> np.ndarray:
        """(n_new, n_classes, n_facets) class probabilities."""
        batches = zip(self.decisions(distances), self.lines, strict=True)
        parts = [couple(values, lines, len(self.starts) - 1) for values, lines in batches]
        return np.concatenate(parts, axis=2)[:, :, : len(self.spans)]
