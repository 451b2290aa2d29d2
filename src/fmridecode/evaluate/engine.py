"""One subject's scores: every method, in every slice of the data, on the folds of a partition."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from fmridecode.evaluate.analysis import Fold, Partition
from fmridecode.evaluate.methods import Method, Outcome, Problem
from fmridecode.evaluate.pairs import Pairs
from fmridecode.evaluate.result import Evaluation
from fmridecode.evaluate.subject_tests import SubjectTests
from fmridecode.evaluate.tables import Scored, fold_details, score_row, subject_tables
from fmridecode.features.centring import Centring, centring_note
from fmridecode.features.maps import MapFeatures
from fmridecode.parallel import spread, width
from fmridecode.stats.null import Null

_BATCHES_PER_WORKER = 4


@dataclass(frozen=True, eq=False)
class Slice:
    """A part of the data that gets a score of its own. Its `key` joins every table."""

    key: dict[str, Any] = field(default_factory=dict)
    columns: np.ndarray | None = None

    def of(self, features: MapFeatures) -> MapFeatures:
        if self.columns is not None:
            features = features.select(self.columns)
        return features.at(self.key["time"]) if "time" in self.key else features


def slices_of(regions: dict[str, np.ndarray], times: Sequence[float]) -> list[Slice]:
    """Each region at each time. There are none if neither is given."""
    places = [Slice({"roi": name}, columns) for name, columns in regions.items()]
    if not times:
        return places
    return [
        Slice(place.key | {"time": time}, place.columns)
        for place in places or [Slice()]
        for time in sorted(times)
    ]


def pose(
    features: MapFeatures, partition: Partition, centre_runs: bool, notes: list[str]
) -> tuple[Problem, Fold]:
    """The problem, with each fold's choice of centring, and the fold that trains on everything."""
    features = features.take(partition.index)
    folds = [*partition.folds, Fold("all", partition.trained, partition.trained[:0])]
    if centre_runs and not partition.one_run:
        centring = Centring(features.patterns, partition.cells)
        folds = [
            replace(f, centred=centring.suits(f.train, partition.known(f.train), f.test))
            for f in folds
        ]
    *folds, whole = folds
    if n_centred := sum(fold.centred for fold in folds):
        notes.append(centring_note(n_centred, len(folds)))
    return Problem(features, replace(partition, folds=folds)), whole


def evaluate(
    subject: str,
    problem: Problem,
    methods: Sequence[Method],
    tests: SubjectTests,
    slices: Sequence[Slice] = (),
    beside: Sequence[Callable[[Problem], Any]] = (),
    pairs: Pairs | None = None,
) -> tuple[Evaluation, list[Any]]:
    """Score and test `methods` on the same folds, in each slice or else in all of the data.

    Without slices, jobs to be done `beside` the folds share their workers, and are returned too.
    """
    extras: list[Any] = []
    if slices:
        count = min(_BATCHES_PER_WORKER * width(), len(slices))
        batches = [
            slices[len(slices) * i // count : len(slices) * (i + 1) // count] for i in range(count)
        ]

        def cut(batch: Sequence[Slice]) -> list[tuple[dict[str, Any], MapFeatures]]:
            return [(own.key, own.of(problem.features)) for own in batch]

        work = partial(_score_slices, problem.partition, methods, tests, pairs)
        scored = [own for part in spread(work, batches, f"{subject}: slices", cut) for own in part]
        evaluation = Evaluation("within")
    else:
        outcomes, stages, extras = _outcomes(problem, methods, tests, beside, f"{subject}: folds")
        scored = [
            _scored({}, problem, m, outcomes[m.name], stages[m.name], tests, pairs) for m in methods
        ]
        evaluation = fold_details(subject, problem, outcomes)
    evaluation.tables |= subject_tables(subject, problem.partition, scored)
    if pairs is not None:
        measured = [(own.key, own.pairs) for own in scored if own.pairs is not None]
        keys = [{"subject": subject, **key} for key, _ in measured]
        table = pairs.table(keys, [measures for _, measures in measured])
        evaluation.tables["pairs"] = table.drop(columns="method")
    evaluation.extend(tests.described(subject, any(own.null for own in scored)))
    evaluation.notes += [note for method in methods for note in method.describe()]
    return evaluation, extras


def _score_slices(
    partition: Partition,
    methods: Sequence[Method],
    tests: SubjectTests,
    pairs: Pairs | None,
    batch: list[tuple[dict[str, Any], MapFeatures]],
) -> list[Scored]:
    scored = []
    for key, features in batch:
        problem = Problem(features, partition)
        for method in methods:
            outcomes = method.run(problem, partition.folds, partition.codes)
            stages = []
            if forward := tests.forward_of(method):
                stages = forward.predict(method, range(len(forward.folds)), problem)
            own = _scored(key, problem, method, outcomes, stages, tests, pairs)
            own.row["n_voxels"] = len(features.space)
            scored.append(own)
    return scored


def _outcomes(
    problem: Problem,
    methods: Sequence[Method],
    tests: SubjectTests,
    beside: Sequence[Callable[[Problem], Any]],
    description: str,
) -> tuple[dict[str, list[Outcome]], dict[str, list[Outcome | None]], list[Any]]:
    """By method, the outcomes of the folds and of the forward test's; and what was done beside."""
    outcomes: dict[str, list[Outcome]] = {method.name: [] for method in methods}
    stages: dict[str, list[Outcome | None]] = {method.name: [] for method in methods}
    folds = problem.partition.folds
    jobs: list[tuple[list[Any], Callable[[Problem], Any]]] = []  # each with the list that it fills
    for method in methods:
        for chosen in _shares(method, len(folds)):
            jobs.append((outcomes[method.name], partial(_run, method, chosen)))
        if forward := tests.forward_of(method):
            for chosen in _shares(method, len(forward.folds)):
                jobs.append((stages[method.name], partial(forward.predict, method, chosen)))
    for centred in {f.centred for f in folds + (tests.forward.folds if tests.forward else [])}:
        problem.version(centred)  # once, and not in every worker
    threads = any(method.suits_threads(problem) for method in methods)
    work = [*beside, *(job for _, job in jobs)]
    done = list(spread(partial(_on, problem), work, description, threads=threads))
    for (filled, _), found in zip(jobs, done[len(beside) :], strict=True):
        filled.extend(found)
    return outcomes, stages, done[: len(beside)]


def _shares(method: Method, n_folds: int) -> list[list[int]]:
    """The folds' numbers for each job."""
    numbers = list(range(n_folds))
    return [[number] for number in numbers] if method.by_fold else [numbers]


def _run(method: Method, numbers: list[int], problem: Problem) -> list[Outcome]:
    partition = problem.partition
    return method.run(problem, [partition.folds[number] for number in numbers], partition.codes)


def _on(problem: Problem, job: Callable[[Problem], Any]) -> Any:
    return job(problem)


def _scored(
    key: dict[str, Any],
    problem: Problem,
    method: Method,
    outcomes: list[Outcome],
    stages: Sequence[Outcome | None],
    tests: SubjectTests,
    pairs: Pairs | None,
) -> Scored:
    predicted, evidence = (problem.gathered(outcomes, name) for name in ("predicted", "evidence"))
    row = score_row(method.name, problem.partition, predicted, evidence)
    null: Null | None = tests.null(problem, method, row["score"], predicted, stages)
    measures = None
    if pairs is not None and method.name == pairs.method:
        measures = pairs.measure(problem.features.patterns, evidence)
    return Scored({"method": method.name, **key}, row, predicted, evidence, null, measures)
