"""A user's scikit-learn classifier or regressor as a decoder. It is neither cached nor saved."""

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
        fit = self._classify if problem.partition.numbers is None else self._regress
        outcomes = []
        for fold in folds:
            try:
                outcomes.append(fit(problem, fold, codes))
            except (ValueError, TypeError) as error:
                message = f"The decoder {self.name} failed in fold {fold.name}: {error}"
                raise InputError(message) from error
        return outcomes

    def describe(self) -> list[str]:
        text = " ".join(repr(self.estimator).split())
        return [Note(f"The decoder {self.name} is {text}.", estimator=[self.name, text])]

    def _regress(self, problem: Problem, fold: Fold, codes: np.ndarray) -> Outcome:
        """An angle's cosine and sine get a regressor each."""
        X, numbers = problem.version(fold.centred).patterns, problem.partition.numbers
        assert numbers is not None
        models = [
            clone(self.estimator).fit(X[fold.train], y)
            for y in numbers.vectors[codes[fold.train]].T
        ]
        vectors = np.column_stack([model.predict(X[fold.test]) for model in models]).astype(float)
        return Outcome(numbers.predictions(vectors), vectors)

    def _classify(self, problem: Problem, fold: Fold, codes: np.ndarray) -> Outcome:
        X, classes = problem.version(fold.centred).patterns, problem.partition.classes
        # Labels are given by name, which a class_weight may use.
        model = clone(self.estimator).fit(X[fold.train], classes[codes[fold.train]])
        predicted = classes.searchsorted(model.predict(X[fold.test]))
        found = self._evidence(model, X[fold.test])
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
