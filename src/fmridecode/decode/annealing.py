"""Simulated annealing over the ensemble's settings (Gong 2026, 3.2.3 and Algorithm 1)."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.utils.validation import check_is_fitted, check_random_state, validate_data

from fmridecode.decode.ensemble import FacetEnsemble, Facets
from fmridecode.decode.inputs import training_data
from fmridecode.decode.objective import Objective
from fmridecode.decode.settings import SearchSpace, space_around
from fmridecode.decode.splits import Split, column_splits
from fmridecode.decode.validation import sharpened

HOT, COLD = 100.0, 1e-5
COOLING_RATE, CHAIN_LENGTH = 0.95, 100
# Anything that is called as `anneal` is, and asks for one energy per entry of the schedule.
Optimiser = Callable[
    [Callable[[np.ndarray], float], np.ndarray, np.ndarray, np.random.RandomState], list[int]
]


def temperatures(schedule: str, n_evaluations: int) -> np.ndarray:
    """The temperature at each evaluation: Table 2's 31,500, or the same fall in fewer."""
    if schedule == "short":
        return np.geomspace(HOT, COLD, n_evaluations)
    if schedule != "paper":
        raise ValueError(f"schedule must be 'short' or 'paper', not {schedule!r}.")
    n_levels = int(np.ceil(np.log(COLD / HOT) / np.log(COOLING_RATE)))
    return np.repeat(HOT * COOLING_RATE ** np.arange(n_levels), CHAIN_LENGTH)


def anneal(
    energy: Callable[[np.ndarray], float],
    unordered: np.ndarray,
    schedule: np.ndarray,
    rng: np.random.RandomState,
) -> list[int]:
    """Walk the unit cube, accepting a step with probability exp((old - new) / T).

    Axes marked `unordered` are drawn afresh rather than nudged. Returns, after each evaluation,
    the number of the evaluation at which the chain stands.
    """
    n_axes = len(unordered)
    point = rng.random(n_axes)
    current = np.inf
    standing = [0]
    for step, temperature in enumerate(schedule):
        reach = 0.5 - 0.4 * step / len(schedule)
        moved = np.abs(point + reach * rng.standard_normal(n_axes)) % 2
        moved = np.where(unordered, rng.random(n_axes), np.minimum(moved, 2 - moved))
        moving = rng.random(n_axes) < 0.25
        moving[rng.randint(n_axes)] = True
        candidate = np.where(moving, moved, point)
        proposed = energy(candidate)
        accepted = proposed - current < temperature * rng.exponential()
        if accepted:
            point, current = candidate, proposed
        standing.append(step if accepted else standing[-1])
    return standing[1:]


class AnnealingSearch(ClassifierMixin, BaseEstimator):
    """Choose a `FacetEnsemble`'s settings by cross-validation, then fit the best few.

    The error that chose the settings is optimistic. Score the search on data that it never saw.

    Parameters
    ----------
    estimator : FacetEnsemble
        Without a `space`, each of its parameters that differs from its default is kept, and only
        the others are searched. With one, it gives the settings that `space` does not name.
    n_evaluations : int
        The length of a chain under the short schedule.
    schedule : {"short", "paper"}
        "paper" cools by 0.95 after every 100 evaluations: 31,500 in all.
    n_restarts : int
        Independent chains; the paper runs 30.
    space : dict or None
        For each searched setting, a sequence of values, a `LogRange`, or a dict of values and their
        prior costs in nats. The default searches nested, whitened facets. Algorithm 1's is
        `PAPER_SPACE`, which is the default if `estimator` asks for Ward's facets, a threshold or
        another measure of information.
    n_folds : int
        Groups are dealt into at most this many folds. Without groups there are at most five.
    random_state : int, RandomState or None
    n_best : int
        This many settings are averaged, weighted by their held-out likelihood. With 1, as in the
        paper, the one of least error is taken.

    Attributes
    ----------
    best_params_ : dict
    best_score_ : float
        The balanced accuracy that chose them.
    best_estimator_ : FacetEnsemble
        The most credible of `members_`.
    trace_ : data frame
        A row per evaluation; empty where no split was possible.
    """

    def __init__(
        self,
        estimator: FacetEnsemble,
        n_evaluations: int = 300,
        schedule: str = "short",
        n_restarts: int = 1,
        space: SearchSpace | None = None,
        n_folds: int = 12,
        random_state: Any = None,
        n_best: int = 4,
    ) -> None:
        self.estimator = estimator
        self.n_evaluations = n_evaluations
        self.schedule = schedule
        self.n_restarts = n_restarts
        self.space = space
        self.n_folds = n_folds
        self.random_state = random_state
        self.n_best = n_best

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Search, then fit the best settings.

        Parameters
        ----------
        X : (n_samples, n_features) array
        y : (n_samples,) labels
        groups : (n_samples,) labels, optional
            Runs, which the search holds out whole.

        Returns
        -------
        self
        """
        X, y, groups = training_data(self, X, y, groups)
        return self.fit_splits(X, y, column_splits(X, y, groups, self.n_folds))

    def fit_splits(
        self,
        X: np.ndarray,
        y: np.ndarray,
        splits: Iterable[Split],
        noise: Sequence[np.ndarray] = (),
        optimiser: Optimiser = anneal,
    ) -> Self:
        """Search on `splits`, each of which may have its own features, then fit on X and y."""
        if min(self.n_evaluations, self.n_restarts, self.n_best, self.n_folds - 1) < 1:
            raise ValueError("n_folds must be 2 or more, and the other counts 1 or more.")
        self.classes_ = np.unique(y)
        self.n_features_in_ = X.shape[1]
        base = self.estimator.settings()
        space = self.space or space_around(self.estimator.given())
        objective = Objective(space, base, self.n_best > 1, splits, self.classes_)
        rng = check_random_state(self.random_state)
        standing = list[int]()
        schedule = temperatures(self.schedule, self.n_evaluations)
        for chain in range(self.n_restarts if objective.validation else 0):
            steps = optimiser(objective.energy, objective.unordered, schedule, rng)
            standing += [chain * len(schedule) + step for step in steps]
        self.trace_ = objective.trace(standing)

        best = objective.best(self.n_best)
        found = dict[Any, Facets]()
        self.members_ = []
        for trial, weight in best:
            model = clone(self.estimator).set_params(**trial.values)
            ward = model.settings().facets == "ward"
            key = ward and (model.threshold, model.n_facets, model.information)
            if key not in found:
                found[key] = model.find_facets(X, y, noise)
            model.fit_facets(found[key], y, objective.validation)
            self.members_.append(Member(model, weight, trial.score.sharpness))
        self.best_params_ = best[0][0].values
        self.best_score_ = 1 - best[0][0].score.error / 100
        self.best_estimator_ = self.members_[0].model
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """Each class's probability.

        Parameters
        ----------
        X : (n_samples, n_features) array

        Returns
        -------
        (n_samples, n_classes) array
            In the order of `classes_`.
        """
        check_is_fitted(self)
        return committee_probabilities(self.members_, validate_data(self, X, reset=False))

    def predict(self, X: Any) -> np.ndarray:
        """The most probable class.

        Parameters
        ----------
        X : (n_samples, n_features) array

        Returns
        -------
        (n_samples,) labels
        """
        probabilities = self.predict_proba(X)
        return self.classes_[probabilities.argmax(axis=1)]

    def save(self, path: str | Path) -> None:
        """Write one portable file, which `fmridecode.load` reads. `trace_` is not kept."""
        from fmridecode.decode.stored import search_archive  # it imports this module

        search_archive(self).save(path)


@dataclass(frozen=True, eq=False)
class Member:
    """One of the settings that are averaged, fitted."""

    model: FacetEnsemble
    weight: float
    sharpness: float


def committee_probabilities(members: Sequence[Member], X: np.ndarray) -> np.ndarray:
    located = {m.model.geometry_: m.model for m in members}
    located = {facets: model.locate(X) for facets, model in located.items()}
    votes = [
        m.weight * sharpened(m.model.probabilities_at(located[m.model.geometry_]), m.sharpness)
        for m in members
    ]
    return np.sum(votes, axis=0)
