"""What any optimiser minimises over the ensemble's settings, and the record of what it tried."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import scipy

from fmridecode.decode.settings import (
    EnsembleSettings,
    LogRange,
    SearchSpace,
    prior_cost,
    settings_at,
    usual_settings,
)
from fmridecode.decode.splits import Split
from fmridecode.decode.validation import Score, Validation

# Small enough that the log-loss only ever breaks ties in the error.
_TIE_WEIGHT = 1e-3
# Evidence is discounted: two folds train on each other, and a run's samples are not independent.
_EVIDENCE = 0.35


@dataclass(frozen=True, eq=False)
class Trial:
    values: dict[str, Any]
    score: Score
    energy: float


class Objective:
    """Gives each point of the unit cube an energy.

    That is the error in percent or, if `bayesian`, the settings' negative log-posterior.
    """

    def __init__(
        self,
        space: SearchSpace,
        base: EnsembleSettings,
        bayesian: bool,
        splits: Iterable[Split],
        classes: np.ndarray,
    ) -> None:
        self.space = space
        self.base = usual_settings(space, base)
        self.bayesian = bayesian
        self.unordered = np.array([_is_unordered(values) for values in space.values()])
        self.trials: list[Trial] = []
        self._known: dict[str, Trial] = {}
        choices: Any = {"facets": [self.base.facets], "n_facets": [self.base.n_facets], **space}
        if len(choices["facets"]) > 1:
            raise ValueError("One search takes one kind of facets.")
        self.validation = Validation(splits, classes, self.base.facets, max(choices["n_facets"]))

    def energy(self, point: np.ndarray) -> float:
        settings = settings_at(point, self.space, self.base)
        values = self._searched(settings)
        if (key := repr(values)) not in self._known:
            settings.check()
            score = self.validation.score(settings, self.bayesian)
            energy = score.error + _TIE_WEIGHT * score.log_loss
            if self.bayesian:
                energy = _EVIDENCE * score.cost + prior_cost(settings, self.space)
            self._known[key] = Trial(values, score, energy)
        self.trials.append(self._known[key])
        return self.trials[-1].energy

    def best(self, n: int) -> list[tuple[Trial, float]]:
        """Distinct trials, best first, and their weights. With none, the usual settings."""
        untried = Trial(self._searched(self.base), Score(np.nan, np.nan, np.nan, 1.0), 0.0)
        trials = sorted(self._known.values(), key=lambda trial: trial.energy)[:n] or [untried]
        weights = scipy.special.softmax([-trial.energy for trial in trials])
        return list(zip(trials, weights.tolist(), strict=True))

    def trace(self, standing: list[int]) -> pd.DataFrame:
        """A row per evaluation. `standing` is the evaluation that the optimiser held after each."""
        rows = [[t.score.error, t.score.log_loss, *t.values.values()] for t in self.trials]
        trace = pd.DataFrame(rows, columns=["error", "log_loss", *self.space])
        trace.insert(0, "evaluation", trace.index + 1)
        trace["current_error"] = trace["error"].to_numpy()[standing]
        trace["best_error"] = trace["error"].cummin()
        return trace

    def _searched(self, settings: EnsembleSettings) -> dict[str, Any]:
        return {name: getattr(settings, name) for name in self.space}


def _is_unordered(values: Any) -> bool:
    return not isinstance(values, LogRange) and isinstance(next(iter(values)), str)
