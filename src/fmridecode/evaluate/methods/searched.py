"""The decoders whose settings are searched by annealing, in each fold anew."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import scipy

from fmridecode.decode.annealing import AnnealingSearch, Optimiser, anneal
from fmridecode.decode.ensemble import FacetEnsemble
from fmridecode.decode.settings import PAPER_SPACE
from fmridecode.decode.splits import Split
from fmridecode.evaluate.analysis import Fold
from fmridecode.evaluate.methods.base import Budget, FinalFit, Method, Outcome, Problem
from fmridecode.features.maps import Columns

_NOISE_COLUMNS = 8192
_SUSPECT = 0.2  # a p-value; a linear kernel costs little where none was needed


@dataclass(frozen=True, eq=False)
class Searched(Method):
    """The `model` ensemble-paper or svm.

    A study's variant has some settings `fixed`, which leave those in `idle` without effect.
    """

    name: str
    model: str
    budget: Budget
    fixed: dict[str, str] = field(default_factory=dict)
    idle: tuple[str, ...] = ()
    optimiser: Optimiser = anneal
    slow = True

    def run(self, problem: Problem, folds: Sequence[Fold], codes: np.ndarray) -> list[Outcome]:
        outcomes = []
        for fold in folds:
            search, columns = self._fit(problem, fold, codes)
            found = Outcome.of(problem, search, columns.values[fold.test])
            chosen = dict(search.best_params_)
            outcomes.append(
                Outcome(found.predicted, found.evidence, search.trace_, chosen, columns.voxels)
            )
        return outcomes

    def refit(self, problem: Problem, whole: Fold) -> FinalFit:
        search, columns = self._fit(problem, whole, problem.partition.codes)
        return FinalFit(self.name, search, columns, pooled=False, facets=search.best_estimator_)

    @property
    def has_maps(self) -> bool:
        return self.model != "svm"

    def search(self, number: int) -> AnnealingSearch:
        """The unfitted search of the fold with this number."""
        budget = self.budget
        seed = np.random.SeedSequence([budget.seed, number]).generate_state(1)[0]
        if self.model == "svm":
            space = {name: PAPER_SPACE[name] for name in ("C", "gamma")}
            single = FacetEnsemble(1, fusion="average")
            evaluations = max(budget.evaluations // 4, 1)
            return AnnealingSearch(single, evaluations, space=space, random_state=seed, n_best=1)
        space = {k: axis for k, axis in PAPER_SPACE.items() if k not in (*self.fixed, *self.idle)}
        return AnnealingSearch(
            FacetEnsemble().set_params(**self.fixed),
            n_evaluations=budget.evaluations,
            schedule=budget.schedule,
            n_restarts=budget.restarts,
            space=space,
            random_state=seed,
            n_best=1,
        )

    def _fit(
        self, problem: Problem, fold: Fold, codes: np.ndarray
    ) -> tuple[AnnealingSearch, Columns]:
        features = problem.version(fold.centred)
        folds = problem.partition.folds
        train = fold.train
        labels = problem.partition.classes[codes]
        columns = features.build("peaks", train, codes[train])
        # Features chosen on all training rows would flatter each inner fold and blind the search.
        splits = (
            split_of(features.build("peaks", inner.train, codes[inner.train]), labels, inner)
            for inner in problem.inner_folds(train, codes, self.budget.inner_folds)
        )
        search = self.search(folds.index(fold) if fold in folds else len(folds))
        X = columns.values if len(train) == len(codes) else columns.values[train]
        if self.model == "svm" and _noise_differs(X, codes[train]):
            search.set_params(space={**(search.space or {}), "gamma": ("linear",)})
        return search.fit_splits(X, labels[train], splits, columns.noise, self.optimiser), columns


def split_of(columns: Columns, labels: np.ndarray, fold: Fold) -> Split:
    train = fold.train[np.argsort(labels[fold.train], kind="stable")]  # spares a sorted copy
    X = columns.values
    return Split(X[train], labels[train], X[fold.test], labels[fold.test], columns.noise)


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
    return bool(scipy.special.fdtrc(*dofs, ratio) < _SUSPECT)
