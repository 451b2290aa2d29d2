"""What the engine gives a decoder, and what it asks of it."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from fmridecode.decode.splits import deal_groups
from fmridecode.evaluate.analysis import Fold, Partition
from fmridecode.features.maps import Columns, MapFeatures
from fmridecode.parallel import spread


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
    """One fold's predicted codes and (n_tested, n_classes) evidence, with what its fit chose."""

    predicted: np.ndarray
    evidence: np.ndarray
    trace: pd.DataFrame | None = None
    chosen: dict[str, object] | None = None
    voxels: np.ndarray | None = None

    @classmethod
    def of(cls, problem: "Problem", model: Any, X: np.ndarray) -> Self:
        """From the probabilities of a model that may not have learnt every class."""
        classes = problem.partition.classes
        evidence = np.zeros((len(X), len(classes)))
        evidence[:, classes.searchsorted(model.classes_)] = model.predict_proba(X)
        return cls(evidence.argmax(axis=1), evidence)

    def bare(self) -> "Outcome":
        """Without what the fit chose."""
        return Outcome(self.predicted, self.evidence)


@dataclass(frozen=True, eq=False)
class FinalFit:
    """A fit on all training rows. It has seen every label, so no score comes from it."""

    method: str
    classifier: Any
    columns: Columns
    pooled: bool = True
    facets: Any = None  # an ensemble, with its `information_` and `facets_`


@dataclass(eq=False)
class Problem:
    """A partition with its features, as they are and with each run centred."""

    features: MapFeatures
    partition: Partition
    _centred: MapFeatures | None = field(default=None, repr=False)

    def version(self, centred: bool) -> MapFeatures:
        if centred and self._centred is None:
            self._centred = self.features.centre(self.partition.cells)
        return self._centred if centred and self._centred else self.features

    def inner_folds(self, train: np.ndarray, codes: np.ndarray, count: int) -> Iterator[Fold]:
        """Folds within `train`: whole runs, or in a single run contiguous stretches with a gap."""
        runs = self.partition.runs[train]
        if len(np.unique(runs)) > 1:
            folds = deal_groups(runs, count)
        else:
            folds = np.arange(len(train)) * count // len(train)
        for number in np.unique(folds):
            test = train[folds == number]
            rest = train[~self.features.overlapping(test)[train]]
            trained = np.unique(codes[rest])
            # A class that the fold cannot have learnt says nothing about the settings.
            test = test[np.isin(codes[test], trained)]
            if len(trained) > 1 and len(test):
                yield Fold(str(number), rest, test)

    def gathered(self, outcomes: Sequence[Outcome], name: str) -> np.ndarray:
        """One field of all folds' outcomes, in the order of the tested rows."""
        order = np.argsort(np.concatenate([fold.test for fold in self.partition.folds]))
        return np.concatenate([getattr(outcome, name) for outcome in outcomes])[order]


@dataclass(frozen=True, eq=False)
class Method(ABC):
    """A way from training samples to predictions.

    Attributes
    ----------
    by_fold : whether folds share no work, so that each is worth a worker of its own
    slow : whether one score takes seconds, so that it is refitted as seldom as a test allows
    """

    name: str
    by_fold: ClassVar[bool] = True
    slow: ClassVar[bool] = False

    @abstractmethod
    def run(self, problem: Problem, folds: Sequence[Fold], codes: np.ndarray) -> list[Outcome]:
        """Each fold's outcome, from the `codes` of its training rows alone."""

    def null(self, problem: Problem, labellings: np.ndarray) -> np.ndarray:
        """The score under each labelling, with everything that learns from labels refitted."""
        threads = self.suits_threads(problem)
        description = f"Permuting {self.name}"
        work = partial(_predictions, self, problem)
        predicted = np.array(list(spread(work, list(labellings), description, threads=threads)))
        return problem.partition.target.scores(labellings[:, problem.partition.tested], predicted)

    def is_cheap(self, partition: Partition) -> bool:
        """Whether its `null` of a thousand relabellings costs little."""
        return False

    def refit(self, problem: Problem, whole: Fold) -> FinalFit | None:
        """The model that is saved and mapped, if this method has one."""
        return None

    @property
    def has_maps(self) -> bool:
        """Whether its `refit` shows anything on the brain."""
        return True

    def describe(self) -> list[str]:
        """Notes with the facts that the methods paragraph needs."""
        return []

    def suits_threads(self, problem: Problem) -> bool:
        """Whether its time goes to large arrays, which free the interpreter lock."""
        return False


def _predictions(method: Method, problem: Problem, codes: np.ndarray) -> np.ndarray:
    return problem.gathered(method.run(problem, problem.partition.folds, codes), "predicted")
