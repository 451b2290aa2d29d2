"""Any decoder, after covariates are removed with slopes from its training rows.

Slopes from all rows would make the test rows mirror the training rows, and push scores below chance
(Snoek et al. 2019).
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from fmridecode.data.covariates import covariate_design
from fmridecode.errors import InputError
from fmridecode.evaluate.analysis import Fold, Partition
from fmridecode.evaluate.methods.base import FinalFit, Method, Outcome, Problem
from fmridecode.features.centring import centred
from fmridecode.features.maps import Columns, Kind, MapFeatures
from fmridecode.log import Note
from fmridecode.parallel import spread

_LEAST_UNEXPLAINED = 0.01  # of the target's variance
_RANK_TOLERANCE = 1e-7


def with_covariates(
    methods: Sequence[Method], partition: Partition, names: Sequence[str]
) -> list[Method]:
    if not names:
        return list(methods)
    design = covariate_design(partition.rows, names)
    target = partition.known(partition.trained)
    if partition.numbers is None:
        target = np.eye(len(partition.classes))[target]
    whole = Fold("all", np.arange(len(target)), np.arange(0))
    left = _without(design[partition.trained], whole, target)
    if left.var(axis=0).sum() < _LEAST_UNEXPLAINED * target.var(axis=0).sum():
        raise InputError(
            f"The target follows from {', '.join(names)}, so nothing of it is left once that is "
            "removed. This design cannot tell them apart; choose other --covariates."
        )
    return [Adjusted(method.name, method, tuple(names), design) for method in methods]


@dataclass(frozen=True, eq=False)
class Adjusted(Method):
    method: Method
    names: tuple[str, ...]
    design: np.ndarray

    @property
    def slow(self) -> bool:  # type: ignore[override]
        return self.method.slow

    def run(self, problem: Problem, folds: Sequence[Fold], codes: np.ndarray) -> list[Outcome]:
        return [self.method.run(self._posed(problem, fold), [fold], codes)[0] for fold in folds]

    def null(self, problem: Problem, labellings: np.ndarray) -> np.ndarray:
        """Fold by fold, as the slopes and what a decoder factorises serve all labellings."""
        folds = problem.partition.folds
        threads = self.suits_threads(problem)
        work = partial(self._predictions, problem, labellings)
        predicted = np.hstack(list(spread(work, folds, f"Permuting {self.name}", threads=threads)))
        tested = np.concatenate([fold.test for fold in folds])
        return problem.partition.target.scores(labellings[:, tested], predicted)

    def refit(self, problem: Problem, whole: Fold) -> FinalFit | None:
        return self.method.refit(self._posed(problem, whole), whole)

    @property
    def has_maps(self) -> bool:
        return self.method.has_maps

    def describe(self) -> list[str]:
        sentence = f"The linear effect of {', '.join(self.names)} was removed in each fold."
        return [*self.method.describe(), Note(sentence, covariates=list(self.names))]

    def suits_threads(self, problem: Problem) -> bool:
        return self.method.suits_threads(problem)

    def _predictions(self, problem: Problem, labellings: np.ndarray, fold: Fold) -> np.ndarray:
        posed = self._posed(problem, fold)
        return np.array([self.method.run(posed, [fold], own)[0].predicted for own in labellings])

    def _posed(self, problem: Problem, fold: Fold) -> Problem:
        design = self.design
        if fold.centred:  # and put back its mean, against which rounding is judged
            design = centred(design, problem.partition.cells) + design.mean(axis=0)
        features = _Residuals(problem.version(fold.centred), design, fold)
        return Problem(features, problem.partition, features)


class _Residuals(MapFeatures):
    """What a fold's slopes leave of every feature."""

    def __init__(self, features: MapFeatures, design: np.ndarray, fold: Fold) -> None:
        self._features = features
        self._remove = partial(_without, design, fold)
        super().__init__(features.rows, self._remove(features.patterns), features.space)
        self.atlas, self.cells = features.atlas, features.cells

    def build(self, kind: Kind, train: np.ndarray, y_train: np.ndarray) -> Columns:
        columns = self._features.build(kind, train, y_train)
        same = columns.values is self._features.patterns
        return replace(columns, values=self.patterns if same else self._remove(columns.values))

    def overlapping(self, rows: np.ndarray) -> np.ndarray:
        return self._features.overlapping(rows)


def _without(design: np.ndarray, fold: Fold, values: np.ndarray) -> np.ndarray:
    """The values less the design's effect, as the training rows show it. Their mean stays."""
    sizes = np.abs(design).max(axis=0)
    design = design - design[fold.train].mean(axis=0)
    spreads = design[fold.train].std(axis=0)
    # Rounding leaves a trace of a covariate that is constant in these rows.
    varies = spreads > _RANK_TOLERANCE * sizes
    if not varies.any():
        return values
    design = design[:, varies] / spreads[varies]
    _, scales, axes = np.linalg.svd(design[fold.train], full_matrices=False)
    kept = scales > _RANK_TOLERANCE * scales[0]
    basis = (design @ axes[kept].T / scales[kept]).astype(values.dtype)  # orthonormal in training
    in_training = np.isin(np.arange(len(values)), fold.train).astype(values.dtype)
    residuals = basis @ ((basis.T * in_training) @ values)
    np.subtract(values, residuals, out=residuals)

    # The slopes' error is shared by all test rows and follows the covariates, so also the labels
    # that go with them. Whitening it away (recursive residuals) keeps a test at its level.
    shared, errors, _ = np.linalg.svd(basis[fold.test], full_matrices=False)
    deviations = residuals[fold.test] - in_training @ values / len(fold.train)
    residuals[fold.test] -= (shared * (1 - 1 / np.sqrt(1 + errors**2))) @ (shared.T @ deviations)
    return residuals
