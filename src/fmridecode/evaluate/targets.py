"""What a code stands for, and how predictions of it are scored: a class, a number or an angle."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from fmridecode.decode.numbers import as_numbers, as_vectors
from fmridecode.errors import InputError
from fmridecode.evaluate.metrics import (
    balanced_accuracies,
    class_scores,
    correlations,
    number_scores,
)
from fmridecode.stats.intervals import mean_interval, subject_interval
from fmridecode.stats.null import normal_scores


@dataclass(frozen=True, eq=False)
class Classes:
    """Predictions are codes, and evidence has a column per class."""

    names: np.ndarray
    metric = "balanced_accuracy"

    def scores(self, labellings: np.ndarray, predicted: np.ndarray) -> np.ndarray:
        """A score per labelling, for one row of predictions or one for each."""
        return balanced_accuracies(labellings, predicted)

    def row(
        self,
        codes: np.ndarray,
        predicted: np.ndarray,
        evidence: np.ndarray,
        runs: np.ndarray,
        crossed: bool,
        centred: bool,
    ) -> dict[str, Any]:
        """A row of ``scores``. Where runs are `crossed`, each trains the others' decoders."""
        low, high = subject_interval(codes, predicted, runs, crossed, centred)
        return class_scores(codes, predicted, evidence) | {"ci_low": low, "ci_high": high}

    def support(self, labellings: np.ndarray, evidence: np.ndarray) -> np.ndarray:
        """How much evidence each labelling has. Ranks keep one sample from dominating."""
        ranked = normal_scores(evidence.ravel()).reshape(evidence.shape)
        return ranked[np.arange(len(evidence)), labellings].sum(axis=1)

    def labels(self, codes: np.ndarray) -> np.ndarray:
        return self.names.astype(object)[codes]

    def columns(self, predicted: np.ndarray, evidence: np.ndarray) -> pd.DataFrame:
        """Those of ``predictions``."""
        table = pd.DataFrame(evidence.round(6), columns=[f"evidence_{name}" for name in self.names])
        table.insert(0, "predicted", self.labels(predicted))
        return table


@dataclass(frozen=True, eq=False)
class Numbers:
    """Predictions are numbers, and evidence is their `vectors`: for angles, a cosine and a sine."""

    values: np.ndarray
    period: float | None = None

    @classmethod
    def read(cls, rows: pd.DataFrame, period: float | None) -> tuple["Numbers", np.ndarray]:
        """The distinct numbers of the rows' `condition`, and each row's code."""
        numbers = parsed_numbers(rows["condition"])
        if len(wrong := rows[~np.isfinite(numbers)]):
            raise InputError(
                f"{wrong['source'].iloc[0]} has the target {wrong['condition'].iloc[0]!r}, which "
                "is not a number. In its table, events file or participants.tsv, write digits with "
                "a decimal point, or n/a; or choose another --target."
            )
        values, codes = np.unique(numbers % period if period else numbers, return_inverse=True)
        return cls(values, period), codes

    @property
    def metric(self) -> str:
        return "r" if self.period is None else "cosine"

    @cached_property
    def vectors(self) -> np.ndarray:
        """(n_codes, 1 or 2): what decoders fit."""
        return as_vectors(self.values, self.period)

    def predictions(self, vectors: np.ndarray) -> np.ndarray:
        return as_numbers(vectors, self.period)

    def scores(self, labellings: np.ndarray, predicted: np.ndarray) -> np.ndarray:
        if self.period is None:
            return correlations(self.values[labellings], predicted)
        return np.cos(2 * np.pi / self.period * (self.values[labellings] - predicted)).mean(axis=1)

    def row(
        self,
        codes: np.ndarray,
        predicted: np.ndarray,
        evidence: np.ndarray,
        runs: np.ndarray,
        crossed: bool,
        centred: bool,
    ) -> dict[str, Any]:
        row, influences = number_scores(self.values[codes], predicted, self.period)
        low, high = mean_interval(row["score"], influences, runs, crossed)
        return row | {"ci_low": low, "ci_high": high}

    def chance(self, codes: np.ndarray, fitted: np.ndarray, means: np.ndarray) -> float:
        """The score of `fitted` vectors, were their deviations from the training `means` shuffled.

        Holding out high numbers lowers the training mean, so that noise scores below 0.
        """
        true = self.vectors[codes]
        deviations = fitted - means
        if self.period is None:
            size = true.std() * fitted.std()
            chance = np.mean((true - true.mean()) * (means - means.mean())) / (size or np.inf)
        else:
            distinct, numbers = np.unique(means, axis=0, return_inverse=True)
            guesses = as_vectors(self.predictions(distinct[:, None] + deviations), self.period)
            chance = np.sum(true * guesses.mean(axis=1)[numbers.ravel()]) / len(true)
        return round(float(chance), 9) + 0.0  # and never -0.0

    def support(self, labellings: np.ndarray, evidence: np.ndarray) -> np.ndarray:
        return np.einsum("lim,im->l", self.vectors[labellings], evidence - evidence.mean(axis=0))

    def labels(self, codes: np.ndarray) -> np.ndarray:
        return self.values[codes]

    def columns(self, predicted: np.ndarray, evidence: np.ndarray) -> pd.DataFrame:
        return pd.DataFrame({"predicted": predicted})

    def coarse(self, codes: np.ndarray, count: int) -> np.ndarray:
        """At most `count` classes from 0: of equal size or, for angles, of equal width."""
        numbers = self.values[codes]
        if len(np.unique(codes)) <= count:
            bins = codes
        elif self.period is None:
            bins = np.quantile(numbers, np.arange(1, count) / count).searchsorted(numbers)
        else:
            bins = (numbers * count // self.period).astype(int)
        return np.unique(bins, return_inverse=True)[1]


Target = Classes | Numbers


def parsed_numbers(labels: pd.Series) -> np.ndarray:
    """NaN where a label is no number."""
    return pd.to_numeric(labels.str.replace("\u2212", "-"), errors="coerce").to_numpy(float)
