"""A user's scikit-learn classifier as a decoder. It is neither cached nor saved."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone

from fmridecode.errors import InputError
from fmridecode.evaluate.analysis import Fold
from fmridecode.evaluate.methods.base import Method, Outcome, Problem
from fmridecode.log import Note


@dataclass(frozen=True, eq=False)
class Estimator(Method):
    """It gets the samples as they are, but for the centring of runs."""

    name: str
    estimator: Any

    def run(self, problem: Problem, folds: Sequence[Fold], codes: np.ndarray) -> list[Outcome]:
        return [self._fold(problem, fold, codes) for fold in folds]

    def describe(self) -> list[str]:
        text = " ".join(repr(self.estimator).split())
        return [Note(f"The decoder {self.name} is {text}.", estimator=[self.name, text])]

    def _fold(self, problem: Problem, fold: Fold, codes: np.ndarray) -> Outcome:
        X, classes = problem.version(fold.centred).patterns, problem.partition.classes
        try:
            # Labels are given by name, which a class_weight may use.
            model = clone(self.estimator).fit(X[fold.train], classes[codes[fold.train]])
            predicted = classes.searchsorted(model.predict(X[fold.test]))
            found = self._evidence(model, X[fold.test])
        except (ValueError, TypeError) as error:
            raise InputError(
                f"The decoder {self.name} failed in fold {fold.name}: {error}"
            ) from error
        evidence = (predicted[:, None] == np.arange(len(classes))).astype(float)
        learnt = np.unique(codes[fold.train])
        if found is not None and found.shape[1] == len(learnt):
            evidence[:] = found.min(axis=1, keepdims=True).clip(max=0)
            evidence[:, learnt] = found
        return Outcome(predicted, evidence)

    @staticmethod
    def _evidence(model: Any, X: np.ndarray) -> np.ndarray | None:
        if hasattr(model, "predict_proba"):
            return model.predict_proba(X)
        if not hasattr(model, "decision_function"):
            return None
        values = model.decision_function(X)
        return np.column_stack([-values, values]) if values.ndim == 1 else values
