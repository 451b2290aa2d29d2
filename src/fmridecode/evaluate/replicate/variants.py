"""What the ensemble's paper compares: variants of its Algorithm 1, and its circular protocol."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any
from zlib import crc32

import numpy as np

from fmridecode.decode.facets import MEASURES
from fmridecode.decode.fusion import FUSIONS
from fmridecode.evaluate.analysis import Fold
from fmridecode.evaluate.engine import evaluate
from fmridecode.evaluate.fits import Finished
from fmridecode.evaluate.methods import Budget, Outcome, Problem
from fmridecode.evaluate.methods.searched import Searched, split_of
from fmridecode.evaluate.result import Evaluation
from fmridecode.evaluate.subject_tests import SubjectTests
from fmridecode.stats.relabelling import shuffled


def variants(study: str, budget: Budget) -> list[Searched]:
    """The methods of a study. The paper's own choice comes first."""
    changes: dict[str, dict[str, Any]]
    if study == "optimisers":
        from fmridecode.decode.optimisers import OPTIMISERS  # pymoo is slow to load

        changes = {"annealing": {}} | {name: {"optimiser": own} for name, own in OPTIMISERS.items()}
    elif study == "fusion":
        changes = {
            name: {"fixed": {"fusion": name}, "idle": () if name == "owa" else ("owa_alpha",)}
            for name in FUSIONS
        }
    else:
        changes = {name: {"fixed": {"information": name}} for name in MEASURES}
        changes["continuous"]["idle"] = ("threshold",)
    return [Searched(name, "ensemble-paper", budget, **own) for name, own in changes.items()]


def subject_budget(budget: Budget, subject: str) -> Budget:
    """With one seed for all, a search's luck would recur in each subject and pass for an effect."""
    return replace(budget, seed=crc32(subject.encode(), budget.seed))


def evaluate_variants(subject: str, problem: Problem, methods: Sequence[Searched]) -> Evaluation:
    """Untested scores, with `search_error`: each fold's lowest, as a mean over folds."""
    evaluation = _untested(subject, problem, methods)
    evaluation.scores["search_error"] = np.nan
    if "search" in evaluation.tables:
        lowest = evaluation.tables["search"].groupby(["method", "run"])["error"].min()
        means = lowest.groupby("method").mean() / 100
        evaluation.scores["search_error"] = evaluation.scores["method"].map(means)
    return evaluation


def evaluate_circular(
    subject: str, problem: Problem, budget: Budget, finished: Finished | None = None
) -> Evaluation:
    """The published protocol, on the true labels and on shuffled ones."""
    partition = problem.partition
    rng = np.random.default_rng(budget.seed)
    permuted = partition.relabelled(shuffled(partition.codes, partition.cells, 1, rng)[0])
    evaluation = _untested(
        subject, problem, [_Circular("ensemble-circular", "ensemble-paper", budget)], finished
    )
    control = _Circular("ensemble-circular-permuted", "ensemble-paper", budget)
    evaluation.extend(_untested(subject, Problem(problem.features, permuted), [control], finished))
    return evaluation


def _untested(
    subject: str, problem: Problem, methods: Sequence[Searched], finished: Finished | None = None
) -> Evaluation:
    tests = SubjectTests.none(problem.partition)
    return evaluate(subject, problem, methods, tests, finished=finished)[0]


class _Circular(Searched):
    """Algorithm 1 as written: peaks from all runs, and the error that the search minimised."""

    by_fold = False

    def run(self, problem: Problem, folds: Sequence[Fold], codes: np.ndarray) -> list[Outcome]:
        labels = problem.partition.classes[codes]
        runs = problem.partition.runs
        columns = problem.features.build("peaks", np.arange(len(codes)), codes)
        splits = (split_of(columns, labels, fold) for fold in folds)
        search = self.search(0).fit_splits(columns.values, labels, splits)
        model = search.best_estimator_
        outcomes = []
        for fold in folds:
            model.fit(columns.values[fold.train], labels[fold.train], runs[fold.train])
            outcomes.append(Outcome.of(problem, model, columns.values[fold.test]))
        found = {"trace": search.trace_, "chosen": search.best_params_, "voxels": columns.voxels}
        return [replace(outcomes[0], **found), *outcomes[1:]]
