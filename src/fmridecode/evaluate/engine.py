"""One subject's scores: every method, in every slice of the data, on the folds of a partition."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from fmridecode.evaluate.analysis import Fold, Partition
from fmridecode.evaluate.fits import Finished, Fits, fits_of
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

_Cut = tuple[dict[str, Any], MapFeatures, list[Fits]]  # a slice's key, data and methods' fits


@dataclass(frozen=True, eq=False)
class Slice:
    """A part of the data that gets a score of its own. Its `key` joins every table."""

    key: dict[str, Any] = field(default_factory=dict)
    columns: np.ndarray | None = None

    @property
    def identity(self) -> str:
        """By its data and not its name, which another file could give to other voxels."""
        columns = b"" if self.columns is None else self.columns.astype(np.int64).tobytes()
        return f"{hashlib.sha256(columns).hexdigest()} {self.key.get('time')}"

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
    finished: Finished | None = None,
    on_progress: Callable[[], None] = lambda: None,
) -> tuple[Evaluation, list[Any]]:
    """Score and test `methods` on the same folds, in each slice or else in all of the data.

    Without slices, jobs to be done `beside` the folds share their workers, and are returned too.
    What is `finished` on this problem is not fitted again. The rest is added to it, with a call
    to `on_progress` after each step.
    """
    finished = {} if finished is None else finished
    extras: list[Any] = []
    if slices:
        scored = []
        for batch in _score_batches(subject, problem, methods, tests, slices, pairs, finished):
            scored += batch
            on_progress()
        evaluation = Evaluation("within")
    else:
        extras = _fit_folds(problem, methods, tests, finished, beside, f"{subject}: folds")
        scored = []
        for method in methods:
            on_progress()
            scored.append(
                _scored({}, problem, method, fits_of(finished, method.name), tests, pairs)
            )
        outcomes = {method.name: fits_of(finished, method.name).folds for method in methods}
        evaluation = fold_details(subject, problem, outcomes)
    evaluation.tables |= subject_tables(subject, problem.partition, scored)
    if pairs is not None:
        measured = [(score.key, score.pairs) for score in scored if score.pairs is not None]
        keys = [{"subject": subject, **key} for key, _ in measured]
        table = pairs.table(keys, [measures for _, measures in measured])
        evaluation.tables["pairs"] = table.drop(columns="method")
    evaluation.extend(tests.described(subject, any(score.null for score in scored)))
    evaluation.notes += [note for method in methods for note in method.describe()]
    return evaluation, extras


def _score_batches(
    subject: str,
    problem: Problem,
    methods: Sequence[Method],
    tests: SubjectTests,
    slices: Sequence[Slice],
    pairs: Pairs | None,
    finished: Finished,
) -> Iterator[list[Scored]]:
    """The scores of some slices at a time, whose fits have by then joined the `finished`."""
    count = min(_BATCHES_PER_WORKER * width(), len(slices))
    batches = [
        slices[len(slices) * i // count : len(slices) * (i + 1) // count] for i in range(count)
    ]

    def cut(piece: Slice) -> _Cut:
        # Copies, which a thread may change while the finished ones are being saved.
        fits = [deepcopy(finished.get((m.name, piece.identity), Fits())) for m in methods]
        return piece.key, piece.of(problem.features), fits

    work = partial(_score_slices, problem.partition, methods, tests, pairs)
    parts = spread(work, batches, f"{subject}: slices", lambda batch: list(map(cut, batch)))
    for batch, part in zip(batches, parts, strict=True):
        for (piece, method), (_, fits) in zip(product(batch, methods), part, strict=True):
            finished[method.name, piece.identity] = fits
        yield [scored for scored, _ in part]


def _score_slices(
    partition: Partition,
    methods: Sequence[Method],
    tests: SubjectTests,
    pairs: Pairs | None,
    batch: list[_Cut],
) -> list[tuple[Scored, Fits]]:
    scored = []
    for key, features, all_fits in batch:
        problem = Problem(features, partition)
        for method, fits in zip(methods, all_fits, strict=True):
            if not fits.folds:
                outcomes = method.run(problem, partition.folds, partition.codes)
                fits.folds = [outcome.bare() for outcome in outcomes]
            if not fits.stages and (forward := tests.forward_of(method)):
                stages = forward.predict(method, range(len(forward.folds)), problem)
                fits.stages = [None if stage is None else stage.bare() for stage in stages]
            score = _scored(key, problem, method, fits, tests, pairs)
            score.row["n_voxels"] = len(features.space)
            scored.append((score, fits))
    return scored


def _fit_folds(
    problem: Problem,
    methods: Sequence[Method],
    tests: SubjectTests,
    finished: Finished,
    beside: Sequence[Callable[[Problem], Any]],
    description: str,
) -> list[Any]:
    """Fill in the outcomes of the folds and of the forward test's. Returns what was done beside."""
    folds = problem.partition.folds
    jobs: list[tuple[list[Any], Callable[[Problem], Any]]] = []  # each with the list that it fills
    for method in methods:
        fits = fits_of(finished, method.name)
        if not fits.folds:
            for chosen in _shares(method, len(folds)):
                jobs.append((fits.folds, partial(_run, method, chosen)))
        if not fits.stages and (forward := tests.forward_of(method)):
            for chosen in _shares(method, len(forward.folds)):
                jobs.append((fits.stages, partial(forward.predict, method, chosen)))
    for centred in {f.centred for f in folds + (tests.forward.folds if tests.forward else [])}:
        problem.version(centred)  # once, and not in every worker
    threads = any(method.suits_threads(problem) for method in methods)
    work = [*beside, *(job for _, job in jobs)]
    # The jobs go with the work and not as its items: a user's estimator may be unable to travel.
    do_job = partial(_do_job, problem, work)
    done = list(spread(do_job, range(len(work)), description, threads=threads))
    for (filled, _), found in zip(jobs, done[len(beside) :], strict=True):
        filled.extend(found)
    return done[: len(beside)]


def _shares(method: Method, n_folds: int) -> list[list[int]]:
    """The folds' numbers for each job."""
    numbers = list(range(n_folds))
    return [[number] for number in numbers] if method.by_fold else [numbers]


def _run(method: Method, numbers: list[int], problem: Problem) -> list[Outcome]:
    partition = problem.partition
    return method.run(problem, [partition.folds[number] for number in numbers], partition.codes)


def _do_job(problem: Problem, jobs: Sequence[Callable[[Problem], Any]], number: int) -> Any:
    return jobs[number](problem)


def _scored(
    key: dict[str, Any],
    problem: Problem,
    method: Method,
    fits: Fits,
    tests: SubjectTests,
    pairs: Pairs | None,
) -> Scored:
    predicted, evidence = (problem.gathered(fits.folds, name) for name in ("predicted", "evidence"))
    row = score_row(method.name, problem.partition, predicted, evidence)
    null: Null | None = tests.null(problem, method, row["score"], predicted, fits)
    measures = None
    if pairs is not None and method.name == pairs.method:
        measures = pairs.measure(problem.features.patterns, evidence)
    return Scored({"method": method.name, **key}, row, predicted, evidence, null, measures)
