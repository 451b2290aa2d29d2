"""Leave one run out, with everything that learns from labels refitted in each fold."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from fmridecode.decode.annealing import AnnealingSearch
from fmridecode.decode.ensemble import FacetEnsemble
from fmridecode.decode.inputs import check_sample_count
from fmridecode.decode.settings import DEFAULT_SPACE, PAPER_SPACE
from fmridecode.decode.splits import Split
from fmridecode.evaluate.folds import Fold, inner_folds, outer_folds
from fmridecode.evaluate.linear_folds import linear_predictions
from fmridecode.evaluate.metrics import score_table
from fmridecode.evaluate.relabelling import shuffled
from fmridecode.evaluate.result import BrainMap, Evaluation, is_circular
from fmridecode.features.centring import centring_note
from fmridecode.features.maps import Columns, MapFeatures
from fmridecode.features.windows import WindowFeatures
from fmridecode.log import Note
from fmridecode.parallel import spread

_SELECTED_ONE_IN = 16
_LARGE_PATTERNS = 2**23
_NOISE_COLUMNS = 8192
_SUSPECT = 0.2  # a p-value; a linear kernel costs little where none was needed

Job = Callable[[MapFeatures], Any]


@dataclass(frozen=True)
class Budget:
    """How hard each fold's search works."""

    evaluations: int = 200
    schedule: str = "short"
    restarts: int = 1
    inner_folds: int = 5
    seed: int = 0


@dataclass(frozen=True, eq=False)
class Outcome:
    """One method on one fold."""

    predicted: np.ndarray
    trace: pd.DataFrame | None = None
    chosen: dict[str, object] | None = None
    voxels: np.ndarray | None = None


def evaluate_within(
    subject: str,
    features: MapFeatures,
    methods: Sequence[str],
    circular: bool,
    budget: Budget,
    beside: Sequence[Job] = (),
) -> tuple[Evaluation, list[Any]]:
    """Score `methods` on the same folds; with `circular`, the paper's own protocol as well.

    Jobs to be done `beside` the folds share their workers. What they return comes second.
    """
    check_sample_count(len(features.labels))
    folds = outer_folds(features.runs, features.labels)
    searched = [method for method in methods if method != "linear"]
    searches = [
        partial(_searched_fold, method, budget, number, fold)
        for method in searched
        for number, fold in enumerate(folds.values())
    ]
    jobs, threads = [*beside, *searches], suits_threads(features, methods)
    done = iter(list(spread(partial(_on, features), jobs, f"{subject}: folds", threads=threads)))
    extras = list(islice(done, len(beside)))
    outcomes = {
        method: list(islice(done, len(folds)))
        if method in searched
        else _linear(features, folds.values())
        for method in methods
    }
    evaluation = Evaluation("within")
    for method, found in outcomes.items():
        evaluation.extend(gathered(subject, method, features, folds, found))
    n_centred = sum(features.for_fold(train).centred for train, _ in folds.values())
    if n_centred:
        evaluation.notes.append(centring_note(n_centred, len(folds)))
    if circular:
        classes, codes = np.unique(features.labels, return_inverse=True)
        drawn = shuffled(codes, features.runs, 1, np.random.default_rng(budget.seed))
        permuted = features.relabelled(classes[drawn[0]])
        variants = {"ensemble-circular": features, "ensemble-circular-permuted": permuted}
        work = partial(_circular, variants, list(folds.values()), budget)
        scored = list(spread(work, list(variants)))
        for (method, variant), found in zip(variants.items(), scored, strict=True):
            evaluation.extend(gathered(subject, method, variant, folds, found))
    for condition, z in features.z_maps().items():
        evaluation.maps.append(BrainMap(subject, "z", features.space, z, condition))
    return evaluation, extras


def suits_threads(features: MapFeatures, methods: Sequence[str]) -> bool:
    """On a whole brain, the ensemble's time goes to large arrays, which free the interpreter lock.

    Threads then also share the patterns at each lag, which every fork would make for itself.
    """
    return "ensemble" in methods and features.patterns.size > _LARGE_PATTERNS


def search_for(method: str, budget: Budget, fold: int) -> AnnealingSearch:
    seed = np.random.SeedSequence([budget.seed, fold]).generate_state(1)[0]
    if method == "svm":
        space = {name: PAPER_SPACE[name] for name in ("C", "gamma")}
        single, evaluations = FacetEnsemble(1, fusion="average"), max(budget.evaluations // 4, 1)
        return AnnealingSearch(single, evaluations, space=space, random_state=seed, n_best=1)
    effort = budget.evaluations, budget.schedule, budget.restarts
    search = AnnealingSearch(FacetEnsemble(), *effort, random_state=seed)
    return search if method == "ensemble" else search.set_params(space=PAPER_SPACE, n_best=1)


def split_of(columns: Columns, labels: np.ndarray, fold: Fold) -> Split:
    (train, test), X = fold, columns.values
    train = train[np.argsort(labels[train], kind="stable")]  # spares the search a sorted copy
    return Split(X[train], labels[train], X[test], labels[test], columns.noise)


def fit_searched(
    features: MapFeatures, method: str, budget: Budget, number: int, train: np.ndarray
) -> tuple[AnnealingSearch, Columns]:
    """A method's features, search and final fit, from the labels of the rows `train` alone."""
    features = features.for_fold(train)
    build = features.pooled_columns if method == "ensemble" else features.paper_columns
    labels, columns = features.labels, build(train)
    # Features chosen on the whole training set would flatter every inner fold and blind the search.
    folds = inner_folds(features, train, budget.inner_folds)
    splits = (split_of(build(fold[0]), labels, fold) for fold in folds)
    search = search_for(method, budget, number)
    X = columns.values if len(train) == len(labels) else columns.values[train]
    if method != "ensemble-paper" and _noise_differs(X, labels[train]):
        search.set_params(space={**(search.space or DEFAULT_SPACE), "gamma": ("linear",)})
    return search.fit_splits(X, labels[train], splits, columns.noise), columns


def _noise_differs(X: np.ndarray, labels: np.ndarray) -> bool:
    """Whether classes may differ in their samples' noise, which a curved kernel would decode."""
    X = X[:, :: -(-X.shape[1] // _NOISE_COLUMNS)]
    codes, counts = np.unique(labels, return_inverse=True, return_counts=True)[1:]
    if counts.min() < 3:  # nothing could show that they do not
        return True
    means = np.array([X[codes == code].mean(axis=0) for code in range(len(counts))])
    squares = (X - means[codes]) ** 2 * (counts / (counts - 1))[codes, None]
    levels = np.log((squares / squares.mean(axis=0).clip(min=1e-30)).mean(axis=1) + 1e-30)
    usual = (np.bincount(codes, levels) / counts)[codes]
    dofs = len(counts) - 1, len(codes) - len(counts)
    ratio = np.var(usual) / max(np.var(levels - usual), 1e-30) * dofs[1] / dofs[0]
    return bool(special.fdtrc(*dofs, ratio) < _SUSPECT)


def _on(features: MapFeatures, job: Job) -> Any:
    return job(features)


def _searched_fold(
    method: str, budget: Budget, number: int, fold: Fold, features: MapFeatures
) -> Outcome:
    train, test = fold
    search, columns = fit_searched(features, method, budget, number, train)
    voxels, chosen = columns.voxels, dict(search.best_params_)
    if method == "ensemble":  # it uses every voxel, and leans on these
        ranked = np.argsort(-search.best_estimator_.information_)
        voxels = ranked[: -(-len(ranked) // _SELECTED_ONE_IN)]
    if method == "ensemble" and isinstance(features, WindowFeatures):
        chosen["lag"] = features.lag
    return Outcome(search.predict(columns.values[test]), search.trace_, chosen, voxels)


def _linear(features: MapFeatures, folds: Collection[Fold]) -> list[Outcome]:
    classes, codes = np.unique(features.labels, return_inverse=True)
    predicted = classes[linear_predictions(features, folds, codes[None])[0]]
    return [Outcome(predicted[test]) for _, test in folds]


def _circular(
    variants: dict[str, MapFeatures], folds: Sequence[Fold], budget: Budget, name: str
) -> list[Outcome]:
    """Algorithm 1 as written: peaks from all runs, and the error that the search minimised."""
    features = variants[name]
    labels = features.labels
    columns = features.paper_columns(np.arange(len(labels)))
    splits = (split_of(columns, labels, fold) for fold in folds)
    search = search_for("ensemble-paper", budget, 0).fit_splits(columns.values, labels, splits)
    model = search.best_estimator_
    outcomes = []
    for train, test in folds:
        model.fit(columns.values[train], labels[train], features.runs[train])
        outcomes.append(Outcome(model.predict(columns.values[test])))
    searched = Outcome(outcomes[0].predicted, search.trace_, search.best_params_, columns.voxels)
    return [searched, *outcomes[1:]]


def gathered(
    subject: str,
    method: str,
    features: MapFeatures,
    folds: dict[str, Fold],
    outcomes: Sequence[Outcome],
) -> Evaluation:
    """One method's folds as tables and maps."""
    evaluation, key = Evaluation("within"), {"subject": subject, "method": method}
    predicted = np.empty_like(features.labels)
    untuned, picks = [], []
    for (run, (_, test)), outcome in zip(folds.items(), outcomes, strict=True):
        predicted[test] = outcome.predicted
        if outcome.voxels is not None:
            picks.append(np.bincount(outcome.voxels, minlength=len(features.space)) > 0)
        if outcome.trace is None or outcome.chosen is None:
            continue
        place = {**key, "run": "all" if is_circular(method) else run}
        tables = {"chosen": pd.DataFrame([{**place, **outcome.chosen}])}
        if outcome.trace.empty:
            untuned.append(run)
        else:
            errors = outcome.trace.drop(columns=list(outcome.chosen), errors="ignore")
            tables["search"] = pd.DataFrame({**place, **errors.to_dict("series")})
        evaluation.extend(Evaluation("within", tables))
    described = {"run": features.runs, "sample": np.arange(len(predicted))}
    predictions = pd.DataFrame(
        {**key, **described, "condition": features.labels, "predicted": predicted}
    )
    evaluation.tables |= {"predictions": predictions, "scores": score_table(predictions)}
    if untuned:
        sentence = (
            f"{method} used untuned defaults for run {', '.join(untuned)}, because its "
            "training data allow no inner fold."
        )
        evaluation.notes.append(Note(sentence, untuned=True))
    if picks and not np.all(picks):
        share = np.mean(picks, axis=0)
        evaluation.maps.append(BrainMap(subject, "selection", features.space, share, method=method))
    return evaluation
