"""A subject's permutation tests, and the control that can forbid them.

A labelling covers all runs and serves all folds, methods and slices. So they depend on each other
under the null as they do in the true scores.
"""

from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
import pandas as pd

from fmridecode.evaluate.analysis import Partition
from fmridecode.evaluate.methods import Method, Problem
from fmridecode.evaluate.metrics import balanced_accuracies
from fmridecode.evaluate.result import Evaluation, is_circular
from fmridecode.stats.null import Null, full_null, sequential_null
from fmridecode.stats.place import Place, place_control
from fmridecode.stats.relabelling import design_note, generator


@dataclass(frozen=True, eq=False)
class SubjectTests:
    """`n_refits` of the `labellings` are asked for with a full refit, which may `stop_early`."""

    partition: Partition
    labellings: np.ndarray
    n_refits: int
    place: Place | None
    stop_early: bool

    @classmethod
    def plan(
        cls,
        subject: str,
        partition: Partition,
        count: int,
        seed: int,
        n_refits: int = 0,
        stop_early: bool = True,
    ) -> Self:
        """Draw `count` labellings, unless the place in the run would confound their test."""
        place = None
        if "onset" in partition.rows and not partition.one_run:
            place = place_control(partition.rows[["run", "onset", "condition"]], seed)
        labellings = np.empty((0, len(partition.codes)), np.int16)
        if count and not (place and place.confounded):
            labellings = partition.relabellings(count, generator(seed, subject))
        return cls(partition, labellings, n_refits, place, stop_early)

    @classmethod
    def none(cls, partition: Partition) -> Self:
        return cls(partition, np.empty((0, len(partition.codes)), np.int16), 0, None, True)

    def null(
        self, problem: Problem, method: Method, observed: float, predicted: np.ndarray
    ) -> Null | None:
        if not len(self.labellings) or is_circular(method.name):
            return None
        if self.partition.crossed:  # no fold learns from a label that moves
            moved = self.labellings[:, self.partition.tested]
            return full_null(observed, balanced_accuracies(moved, predicted[None]))
        if method.cheap:
            return full_null(observed, method.null(problem, self.labellings))
        if not self.n_refits:
            return None
        labellings = self.labellings[: self.n_refits]
        if self.stop_early:
            return sequential_null(observed, partial(method.null, problem), labellings)
        return full_null(observed, method.null(problem, labellings))

    def described(self, subject: str, tested: bool) -> Evaluation:
        evaluation = Evaluation("within")
        if tested:
            evaluation.notes.append(design_note(self.partition.scheme, self.partition.crossed))
        if self.place is not None:
            evaluation.tables["place"] = pd.DataFrame([{"subject": subject, **vars(self.place)}])
        return evaluation
