"""A test of any decoder at the cost of one score: each run is predicted from earlier runs alone.

No fit has then seen the labels of the run that it predicts, or of any later one. Given all that
came before, the true labelling's rank among that run's relabellings is uniform if there is no
information. So the runs' ranks are independent, and their sum has a known null.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from fmridecode.errors import InputError
from fmridecode.evaluate.analysis import Fold, Partition
from fmridecode.evaluate.methods import Method, Outcome, Problem
from fmridecode.features.centring import Centring
from fmridecode.stats.null import Null, rank_sum_null

MOST_STAGES = 8


@dataclass(frozen=True, eq=False)
class _Run:
    """A predicted run, with the distinct `labellings` of its `rows`. The true one comes first.

    `draws` are the labellings' numbers in the draws that all methods and slices share.
    """

    rows: np.ndarray
    labellings: np.ndarray
    draws: np.ndarray
    weight: float


@dataclass(frozen=True, eq=False)
class Forward:
    """The `folds` that predict the `runs`, each from earlier ones."""

    folds: list[Fold]
    runs: list[_Run]

    @classmethod
    def plan(
        cls, problem: Problem, centre_runs: bool, count: int, rng: np.random.Generator
    ) -> Self | None:
        """None where the runs cannot be relabelled in turn."""
        partition = problem.partition
        if not partition.in_turn:
            return None
        if not (folds := _stages(partition)):
            return None
        if centre_runs:
            suits = Centring(problem.features.patterns, partition.cells).suits
            folds = [
                replace(f, centred=suits(f.train, partition.known(f.train), f.test)) for f in folds
            ]
        return cls(folds, _runs(partition, folds, count, rng))

    @property
    def least_p(self) -> float:
        return float(np.prod([1 / len(run.labellings) for run in self.runs]))

    def predict(
        self, method: Method, numbers: Sequence[int], problem: Problem
    ) -> list[Outcome | None]:
        """These folds' outcomes. An estimator may refuse the few samples of an early one."""
        try:
            folds = [self.folds[number] for number in numbers]
            return list(method.run(problem, folds, problem.partition.codes))
        except InputError:
            if len(numbers) == 1:
                return [None]
            return [self.predict(method, [number], problem)[0] for number in numbers]

    def answered(self, outcomes: Sequence[Outcome | None]) -> Self:
        """The test of those runs that have an outcome."""
        tested = [f.test for f, own in zip(self.folds, outcomes, strict=True) if own is not None]
        if len(tested) == len(self.folds):
            return self
        rows = np.concatenate([np.empty(0, int), *tested])
        return replace(self, runs=[run for run in self.runs if np.isin(run.rows, rows).any()])

    def null(self, partition: Partition, outcomes: Sequence[Outcome | None]) -> Null:
        width = next(own.evidence.shape[1] for own in outcomes if own is not None)
        evidence = np.zeros((len(partition.codes), width))
        for fold, outcome in zip(self.folds, outcomes, strict=True):
            if outcome is not None:
                evidence[fold.test] = np.nan_to_num(outcome.evidence)
        support = [
            partition.target.support(run.labellings, evidence[run.rows]) for run in self.runs
        ]
        weights, draws = [run.weight for run in self.runs], [run.draws for run in self.runs]
        return rank_sum_null(support, np.array(weights), draws)


def _stages(partition: Partition) -> list[Fold]:
    """Consecutive runs share a stage where there are many. Left-out values stay left out."""
    n_runs = partition.cells.max() + 1
    sets = partition.value_sets
    stages = partition.cells * min(n_runs, MOST_STAGES + 1) // n_runs
    folds: dict[bytes, Fold] = {}
    for stage in range(1, stages.max() + 1):
        for number in np.unique(sets[stages == stage]):
            allowed = partition.values is None or sets != number
            train = np.flatnonzero((stages < stage) & allowed)
            test = np.flatnonzero((stages == stage) & (sets == number))
            if len(np.unique(partition.codes[train])) < 2:
                continue
            if same := folds.get(key := train.tobytes()):  # one fit serves both
                test = np.union1d(same.test, test)
            folds[key] = Fold(f"stage {stage}", train, test)
    return list(folds.values())


def _runs(
    partition: Partition, folds: Sequence[Fold], count: int, rng: np.random.Generator
) -> list[_Run]:
    n_trained = np.zeros(len(partition.codes))
    for fold in folds:
        n_trained[fold.test] = len(fold.train)
    later = np.flatnonzero(np.isin(partition.cells, partition.cells[n_trained > 0]))
    drawn = partition.within_runs(later, named=True).draw(count, rng)
    runs = []
    for cell in np.unique(partition.cells[later]):
        own = partition.cells[later] == cell
        rows = later[own]
        # The true labelling and the draws are exchangeable, so it is any one of the distinct ones.
        labellings = np.vstack([partition.codes[rows].astype(drawn.dtype), drawn[:, own]])
        repeated = pd.Index([labelling.tobytes() for labelling in labellings]).duplicated()
        labellings = labellings[~repeated]
        if len(labellings) > 1:
            # A weak effect grows with the root of both the training and the tested samples.
            weight = float(np.sqrt(n_trained[rows].sum()))
            runs.append(_Run(rows, labellings, rng.integers(len(labellings), size=count), weight))
    return runs
