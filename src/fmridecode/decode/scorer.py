"""A fitted linear decoder as a weight per feature, and the activation patterns behind it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy

from fmridecode.data.archive import Archive

_STRENGTHS = 2.0 ** np.arange(-2, 2.1, 0.5)


@dataclass(frozen=True, eq=False)
class LinearScorer:
    """A sample x has the probabilities softmax(sharpness * (weights @ x + intercept)).

    With `any_strength`, samples are centred, and a class's pattern may be g times as strong as it
    was in training. Its log-likelihood is then g * weights @ x + g**2 * intercept, and g is summed
    out. Otherwise weaker samples would all go to the class that lies nearest the centre.
    """

    classes_: np.ndarray
    weights: np.ndarray
    intercept: np.ndarray
    sharpness: float
    any_strength: bool = False

    @property
    def n_features_in_(self) -> int:
        return self.weights.shape[1]

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        weights = self.weights.astype(float)
        # Row by row, so that no sample's rounding depends on those that come with it.
        products = np.array([weights @ row for row in X])
        if self.any_strength:
            each = [self.sharpness * (g * products + g**2 * self.intercept) for g in _STRENGTHS]
            scores = scipy.special.logsumexp(each, axis=0)
        else:
            scores = self.sharpness * (products + self.intercept)
        return scipy.special.softmax(scores, axis=1)

    def to_archive(self) -> Archive:
        fields = {"classes": self.classes_.tolist(), "sharpness": self.sharpness}
        if self.any_strength:
            fields["any_strength"] = True
        return Archive("linear", fields, {"weights": self.weights, "intercept": self.intercept})

    @classmethod
    def from_archive(cls, archive: Archive) -> Self:
        classes = np.array(archive.fields["classes"])
        weights = archive.floats("weights", len(classes), None)
        intercept = archive.floats("intercept", len(classes))
        any_strength = bool(archive.fields.get("any_strength"))
        return cls(classes, weights, intercept, float(archive.fields["sharpness"]), any_strength)


def fit_sharpness(held_out: Sequence[tuple[np.ndarray, np.ndarray]]) -> float:
    """The factor that makes scores log-probabilities, from each fold's scores and true columns.

    Classes count equally. Each keeps one sample's doubt, so that a faultless validation claims no
    certainty. With no fold the scores stand as they are.
    """
    if not held_out:
        return 1.0
    spread = max(np.mean([scores.std(axis=1).mean() for scores, _ in held_out]), 1e-30)
    n_samples = sum(len(truth) for _, truth in held_out)

    def loss(exponent: float) -> float:
        total = 0.0
        for scores, truth in held_out:
            logs = scipy.special.log_softmax(
                scores.astype(float) * np.exp(exponent) / spread, axis=1
            )
            doubt = 1 / (n_samples / scores.shape[1] + 2)
            costs = (1 - doubt) * logs[np.arange(len(truth)), truth] + doubt * logs.mean(axis=1)
            counts = np.bincount(truth)
            total -= np.average(costs, weights=1 / counts[truth]) * len(truth)
        return total

    return float(np.exp(scipy.optimize.minimize_scalar(loss, bounds=(-5, 4)).x) / spread)


def pattern_mixing(scores: np.ndarray) -> np.ndarray:
    """(n_classes, n_samples) weights that sum samples into activation patterns.

    Haufe's patterns, cov(x) W cov(s)^-1, are the regression of the samples x on their scores s.
    A decision rests on differences between scores, so their mean over classes is taken out first.
    """
    centred = scores.astype(float) - scores.mean(axis=0, dtype=float)
    return np.linalg.pinv(centred - centred.mean(axis=1, keepdims=True), rcond=1e-4)
