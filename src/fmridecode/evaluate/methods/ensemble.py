"""The decoder `ensemble`: a `FacetClassifier`, which also learns from the runs' residuals."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fmridecode.decode.classifier import WHITENINGS, FacetClassifier
from fmridecode.decode.scorer import LinearScorer
from fmridecode.evaluate.analysis import Fold
from fmridecode.evaluate.methods.base import FinalFit, Method, Outcome, Problem
from fmridecode.features.maps import Columns

_SELECTED_ONE_IN = 16
_LARGE_PATTERNS = 2**23


@dataclass(frozen=True, eq=False)
class Ensemble(Method):
    name: str = "ensemble"

    def run(self, problem: Problem, folds: Sequence[Fold], codes: np.ndarray) -> list[Outcome]:
        outcomes = []
        for fold in folds:
            model, columns = self._fit(problem, fold, codes)
            found = Outcome.of(problem, _scorer(model, problem, fold), columns.values[fold.test])
            weights = model.member_weights_
            facet, degree = np.unravel_index(weights.argmax(), weights.shape)
            chosen = {
                "n_voxels": int(np.sum(model.facets_ < len(weights) - facet)),
                "whitening": WHITENINGS[degree],
                "weight": weights.max(),
            }
            # It uses every voxel, and leans on these.
            count = -(-len(model.information_) // _SELECTED_ONE_IN)
            voxels = np.argpartition(-model.information_, count - 1)[:count].copy()
            outcomes.append(Outcome(found.predicted, found.evidence, None, chosen, voxels))
        return outcomes

    def refit(self, problem: Problem, whole: Fold) -> FinalFit:
        model, columns = self._fit(problem, whole, problem.partition.codes)
        return FinalFit(self.name, _scorer(model, problem, whole), columns, facets=model)

    def suits_threads(self, problem: Problem) -> bool:
        return problem.features.patterns.size > _LARGE_PATTERNS

    def _fit(
        self, problem: Problem, fold: Fold, codes: np.ndarray
    ) -> tuple[FacetClassifier, Columns]:
        partition, train = problem.partition, fold.train
        columns = problem.version(fold.centred).build("patterns", train, codes[train])
        labels = partition.classes[codes[train]]
        model = FacetClassifier().fit_rows(
            columns.values, train, labels, partition.cells[train], columns.noise
        )
        return model, columns


def _scorer(model: FacetClassifier, problem: Problem, fold: Fold) -> LinearScorer:
    """In cross-decoding a pattern may carry over, and its strength not."""
    return replace(model.scorer(), any_strength=problem.partition.crossed and fold.centred)
