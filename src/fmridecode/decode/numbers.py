"""Numbers and angles as what a decoder fits, and a fitted decoder of them."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from fmridecode.data.archive import Archive
from fmridecode.decode.scorer import LinearScorer


def as_vectors(numbers: np.ndarray, period: float | None) -> np.ndarray:
    """A column of the numbers or, for angles, their cosines and sines."""
    if period is None:
        return numbers[..., None]
    radians = 2 * np.pi / period * numbers
    return np.stack([np.cos(radians), np.sin(radians)], axis=-1)


def as_numbers(vectors: np.ndarray, period: float | None) -> np.ndarray:
    if period is None:
        return vectors[..., 0]
    return np.arctan2(vectors[..., 1], vectors[..., 0]) * period / (2 * np.pi) % period


@dataclass(frozen=True, eq=False)
class NumberScorer:
    """A sample x has the vector weights @ x + intercept + probabilities(x) @ bin_vectors.

    The probabilities are those of `bins` of the target, if there are any.
    """

    weights: np.ndarray
    intercept: np.ndarray
    period: float | None
    bins: LinearScorer | None = None
    bin_vectors: np.ndarray | None = None

    @property
    def n_features_in_(self) -> int:
        return self.weights.shape[1]

    def predict(self, X: np.ndarray) -> np.ndarray:
        vectors = X @ self.weights.T.astype(float) + self.intercept
        if self.bins is not None:
            vectors += self.bins.predict_proba(X) @ self.bin_vectors
        return as_numbers(vectors, self.period)

    def to_archive(self) -> Archive:
        arrays = {"weights": self.weights, "intercept": self.intercept}
        archive = Archive("numbers", {"period": self.period}, arrays)
        if self.bins is None or self.bin_vectors is None:
            return archive
        archive.arrays["bin_vectors"] = self.bin_vectors
        return archive.holding({"bins": self.bins.to_archive()})

    @classmethod
    def from_archive(cls, archive: Archive) -> Self:
        period = archive.fields["period"] and float(archive.fields["period"])
        width = 1 if period is None else 2
        weights, intercept = (
            archive.floats("weights", width, None),
            archive.floats("intercept", width),
        )
        if "bin_vectors" not in archive.arrays:
            return cls(weights, intercept, period)
        bins = LinearScorer.from_archive(archive.part("bins"))
        return cls(
            weights,
            intercept,
            period,
            bins,
            archive.floats("bin_vectors", len(bins.classes_), width),
        )
