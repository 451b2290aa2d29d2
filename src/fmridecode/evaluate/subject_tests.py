"""A subject's permutation tests, and the control that can forbid them.

A labelling covers all runs and serves all folds, methods and slices. So they depend on each other
under the null as they do in the true scores.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import takewhile
from typing import Self

import numpy as np
import pandas as pd

from fmridecode.evaluate.analysis import Partition
from fmridecode.evaluate.fits import Fits
from fmridecode.evaluate.forward import Forward
from fmridecode.evaluate.methods import Method, Problem
from fmridecode.evaluate.result import Evaluation, is_circular
from fmridecode.stats.null import Null, full_null, sequential_null, significant
from fmridecode.stats.place import Place, number_place_control, place_control
from fmridecode.stats.relabelling import generator

# Refits where there is no forward test: enough for p = 0.005, 0.01 and 0.05.
_REFITS, _REFITS_WITHOUT_STOPPING, _SLOW_REFITS = 199, 99, 19


@dataclass(frozen=True, eq=False)
class SubjectTests:
    """`n_refits` of the `labellings` are asked for with a full refit, which may `stop_early`.

    With none asked for, a method that is not cheap gets the `forward` test if there is one.
    """

    partition: Partition
    labellings: np.ndarray
    n_refits: int
    place: Place | None
    stop_early: bool
    forward: Forward | None = None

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
            rows = partition.rows[["run", "onset"]].assign(condition=partition.coarse_codes)
            if partition.numbers is None:
                place = place_control(rows, seed)
            else:
                place = number_place_control(rows, partition.numbers.vectors[partition.codes], seed)
        labellings = np.empty((0, len(partition.codes)), np.int16)
        if count and not (place and place.confounded):
            labellings = partition.relabellings(count, generator(seed, subject))
        return cls(partition, labellings, n_refits, place, stop_early)

    @classmethod
    def none(cls, partition: Partition) -> Self:
        return cls(partition, np.empty((0, len(partition.codes)), np.int16), 0, None, True)

    def staged(
        self,
        problem: Problem,
        methods: Sequence[Method],
        centre_runs: bool,
        rng: np.random.Generator,
    ) -> Self:
        """These tests with the forward one, if the design has it and a method needs it."""
        cheap = all(method.is_cheap(self.partition) for method in methods)
        if cheap or self.n_refits or not len(self.labellings):
            return self
        return replace(self, forward=Forward.plan(problem, centre_runs, len(self.labellings), rng))

    def forward_of(self, method: Method) -> Forward | None:
        """The forward test, if it is this method's."""
        if self.forward is None or method.is_cheap(self.partition) or is_circular(method.name):
            return None
        return self.forward if self._suffices(self.forward) else None

    def null(
        self,
        problem: Problem,
        method: Method,
        observed: float,
        predicted: np.ndarray,
        fits: Fits,
    ) -> Null | None:
        """`fits` has the stages of `forward_of` the method, and keeps the labellings' scores."""
        if not len(self.labellings) or is_circular(method.name):
            return None
        if self.partition.crossed:  # no fold learns from a label that moves
            moved = self.labellings[:, self.partition.tested]
            return full_null(
                observed, self.partition.target.scores(moved, predicted[None]), "relabel"
            )
        count = len(self.labellings)
        if method.is_cheap(self.partition):
            if count not in fits.nulls:
                fits.nulls[count] = method.null(problem, self.labellings)
            return full_null(observed, fits.nulls[count])
        if forward := self.forward_of(method):
            forward = forward.answered(fits.stages)
            if self._suffices(forward):
                return forward.null(self.partition, fits.stages)
        return self._by_refits(problem, method, observed, fits)

    def _by_refits(self, problem: Problem, method: Method, observed: float, fits: Fits) -> Null:
        keys = [labelling.tobytes() for labelling in self.labellings]
        known = dict(zip(keys, fits.nulls.get(len(keys), ()), strict=False))
        labellings = self.labellings[: self._n_refits(method)]
        score = partial(_refitted, problem, method, known)
        if self.stop_early:
            null = sequential_null(observed, score, labellings)
        else:
            null = full_null(observed, score(labellings))
        scored = takewhile(lambda key: key in known, keys)
        fits.nulls[len(keys)] = np.array([known[key] for key in scored])
        return null

    def _suffices(self, forward: Forward) -> bool:
        """Whether it can be passed, or else refits could not be either."""
        if not forward.runs:
            return False
        scheme = self.partition.scheme
        return significant(forward.least_p) or not significant(scheme.repeats(self.partition.named))

    def _n_refits(self, method: Method) -> int:
        if self.n_refits:
            return self.n_refits
        if method.slow:
            return _SLOW_REFITS
        return _REFITS if self.stop_early else _REFITS_WITHOUT_STOPPING

    def described(self, subject: str, tested: bool) -> Evaluation:
        evaluation = Evaluation("within")
        if tested:
            evaluation.notes.append(self.partition.relabelling_note())
        if self.place is not None:
            evaluation.tables["place"] = pd.DataFrame([{"subject": subject, **vars(self.place)}])
        return evaluation


def _refitted(
    problem: Problem, method: Method, known: dict[bytes, float], labellings: np.ndarray
) -> np.ndarray:
    """Each labelling's score. A small design repeats its few labellings, which are fitted once."""
    keys = [labelling.tobytes() for labelling in labellings]
    if new := {key: row for row, key in enumerate(keys) if key not in known}:
        known.update(zip(new, method.null(problem, labellings[list(new.values())]), strict=True))
    return np.array([known[key] for key in keys])
