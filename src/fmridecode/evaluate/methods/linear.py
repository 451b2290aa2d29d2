"""The decoder `linear`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from weakref import WeakKeyDictionary

import numpy as np

from fmridecode.decode.linear import Ridge, Split, indicator_scores
from fmridecode.decode.scorer import LinearScorer, fit_sharpness
from fmridecode.decode.splits import deal_groups
from fmridecode.evaluate.analysis import Fold, Partition
from fmridecode.evaluate.methods.base import FinalFit, Method, Outcome, Problem
from fmridecode.evaluate.metrics import balanced_accuracies
from fmridecode.features.maps import Columns, MapFeatures

_VALUES_AT_ONCE = 2**20
_SLOPE_PARTS, _SLOPE_ROWS = 3, 150
_CALIBRATION_FOLDS = 5
_CHEAP_PRODUCTS = 10**7  # for each labelling
_UNLEARNT = 5.0  # how far below zero a class scores that a fold lacks

# The scores, their test and the final fit share a factorisation, for as long as its samples live.
_RIDGES: WeakKeyDictionary[MapFeatures, Ridge] = WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class Linear(Method):
    """Ridge regression on class indicators. One factorisation serves all folds and labellings."""

    name: str = "linear"
    by_fold = False

    def run(self, problem: Problem, folds: Sequence[Fold], codes: np.ndarray) -> list[Outcome]:
        scores = next(self._scores(problem, folds, codes[None]))
        finite = (own[:, 0].clip(min=-_UNLEARNT) for own in scores)
        evidence = (own - own.mean(axis=1, keepdims=True) for own in finite)
        return [Outcome(s[:, 0].argmax(axis=1), e) for s, e in zip(scores, evidence, strict=True)]

    def null(self, problem: Problem, labellings: np.ndarray) -> np.ndarray:
        folds = problem.partition.folds
        predicted = [
            np.vstack([own.argmax(axis=2) for own in scores])
            for scores in self._scores(problem, folds, labellings)
        ]
        tested = np.concatenate([fold.test for fold in folds])
        return balanced_accuracies(labellings[:, tested], np.hstack(predicted).T)

    def is_cheap(self, partition: Partition) -> bool:
        return len(partition.codes) ** 2 * len(partition.classes) <= _CHEAP_PRODUCTS

    def refit(self, problem: Problem, whole: Fold) -> FinalFit:
        partition = problem.partition
        features = problem.version(whole.centred)
        X = features.patterns
        codes = partition.codes[whole.train]
        if len(codes) < len(X):
            X = X[whole.train]
            ridge = Ridge.of(X, n_means(problem, whole.centred))
        else:
            ridge = shared_ridge(problem, whole.centred)
        members = (codes[:, None, None] == np.arange(len(partition.classes))) * 1.0
        shares = members.mean(axis=0)
        parts = []
        if np.ptp(shares):
            parts = slope_parts(partition.cells[whole.train], np.arange(len(X)))
        fitted = [own[:, None] for own in ridge.predictor(parts)(members[:, 0])]
        slopes = _slopes(fitted, [members[test] for _, test in parts], shares)
        weights = ridge.weights(X, members[:, 0] / np.sqrt(shares * (1 - shares)))
        at_mean = indicator_scores(shares[None], shares, slopes)[0, 0]

        inner = problem.inner_folds(whole.train, partition.codes, _CALIBRATION_FOLDS)
        folds = [replace(fold, centred=whole.centred) for fold in inner]
        outcomes = zip(self.run(problem, folds, partition.codes), folds, strict=True)
        sharpness = fit_sharpness([(own.evidence, partition.codes[f.test]) for own, f in outcomes])
        intercepts = at_mean - weights @ X.mean(axis=0, dtype=float)
        scorer = LinearScorer(partition.classes, weights, intercepts, sharpness)
        return FinalFit(self.name, scorer, Columns(X, np.arange(len(features.space))))

    def _scores(
        self, problem: Problem, folds: Sequence[Fold], labellings: np.ndarray
    ) -> Iterator[list[np.ndarray]]:
        """For some labellings at a time, each fold's (n_tested, n_labellings, n_classes) scores."""
        n_classes = len(problem.partition.classes)
        totals = _counts(labellings, n_classes)
        outside = [np.delete(np.arange(labellings.shape[1]), fold.train) for fold in folds]
        parts = []
        for fold, rows in zip(folds, outside, strict=True):
            # Equal classes need no slope, as it then moves all scores alike.
            counts = totals - _counts(labellings[:, rows], n_classes)
            unequal = np.ptp(counts) > 0
            parts.append(slope_parts(problem.partition.cells, fold.train) if unequal else [])
        predictors = {}
        for centred in {fold.centred for fold in folds}:
            splits = [
                split
                for fold, own in zip(folds, parts, strict=True)
                if fold.centred == centred
                for split in [(fold.train, fold.test), *own]
            ]
            predictors[centred] = shared_ridge(problem, centred).predictor(splits)
        step = max(_VALUES_AT_ONCE // (labellings.shape[1] * n_classes), 1)
        for first in range(0, len(labellings), step):
            some = labellings[first : first + step]
            members = (some.T[:, :, None] == np.arange(n_classes)).astype(float, order="C")
            flat = members.reshape(len(members), -1)
            fitted = {centred: iter(predict(flat)) for centred, predict in predictors.items()}
            scores = []
            for fold, rows, own in zip(folds, outside, parts, strict=True):
                counts = totals[first : first + step] - _counts(some[:, rows], n_classes)
                shares = counts / len(fold.train)
                outer, *inner = (
                    next(fitted[fold.centred]).reshape(-1, *counts.shape)
                    for _ in range(1 + len(own))
                )
                truths = [members[test] for _, test in own]
                scores.append(indicator_scores(outer, shares, _slopes(inner, truths, shares)))
            yield scores


def shared_ridge(problem: Problem, centred: bool) -> Ridge:
    features = problem.version(centred)
    if features not in _RIDGES:
        _RIDGES[features] = Ridge.of(features.patterns, n_means(problem, centred))
    return _RIDGES[features]


def n_means(problem: Problem, centred: bool) -> int:
    return problem.partition.cells.max() + 1 if centred else 1


def _counts(labellings: np.ndarray, n_classes: int) -> np.ndarray:
    """(n_labellings, n_classes) sizes of the classes."""
    cells = labellings + n_classes * np.arange(len(labellings))[:, None]
    return np.bincount(cells.ravel(), minlength=len(cells) * n_classes).reshape(-1, n_classes)


def slope_parts(cells: np.ndarray, train: np.ndarray) -> list[Split]:
    """A few inner splits, which show how steeply held-out fits follow the indicators."""
    count = max(_SLOPE_PARTS, len(train) // _SLOPE_ROWS)
    parts = deal_groups(cells[train], count)
    if parts.max() == 0:
        parts = np.arange(len(train)) * count // len(train)
    return [
        (train[parts != part], train[parts == part]) for part in np.unique(parts)[:_SLOPE_PARTS]
    ]


def _slopes(fitted: list[np.ndarray], truths: list[np.ndarray], shares: np.ndarray) -> np.ndarray:
    """Per labelling, how steeply held-out fits follow the indicators."""
    if not fitted:
        return np.zeros(len(shares))
    weights = 1 / np.maximum(shares * (1 - shares), 1e-12)
    fits, indicators = np.vstack(fitted) - shares, np.vstack(truths) - shares
    products = np.einsum("ilc,ilc,lc->l", fits, indicators, weights)
    return np.clip(products / np.einsum("ilc,ilc,lc->l", indicators, indicators, weights), 0, 1)
