"""The decoders `linear` and `ensemble` where the target is a number or an angle."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import scipy

from fmridecode.decode.classifier import FacetClassifier
from fmridecode.decode.linear import Ridge
from fmridecode.decode.numbers import NumberScorer
from fmridecode.evaluate.analysis import Fold, Partition
from fmridecode.evaluate.methods.base import FinalFit, Method, Outcome, Problem
from fmridecode.evaluate.methods.linear import n_means, shared_ridge, slope_parts
from fmridecode.evaluate.targets import Numbers
from fmridecode.features.maps import Columns

_CHEAP_SAMPLES = 2000
# A slope of 0 would leave only the training mean, which is lowest where the test samples are high.
_LEAST_SLOPE, _MOST_SLOPE = 0.3, 3.0
_PRIOR_SAMPLES = 4.0  # that vouch for the usual slopes
_MOST_BINS, _PER_BIN = 8, 8


def _numbers(partition: Partition) -> Numbers:
    assert partition.numbers is not None
    return partition.numbers


@dataclass(frozen=True, eq=False)
class LinearNumbers(Method):
    """Ridge regression, whose shrinkage is undone by the slope that held-out parts show."""

    name: str = "linear"
    by_fold = False

    def run(self, problem: Problem, folds: Sequence[Fold], codes: np.ndarray) -> list[Outcome]:
        numbers = _numbers(problem.partition)
        fits = self._fits(problem, folds, codes[None])
        return [Outcome(numbers.predictions(own[:, 0]), own[:, 0]) for own, _ in fits]

    def null(self, problem: Problem, labellings: np.ndarray) -> np.ndarray:
        numbers = _numbers(problem.partition)
        folds = problem.partition.folds
        fitted = np.vstack([own for own, _ in self._fits(problem, folds, labellings)])
        tested = np.concatenate([fold.test for fold in folds])
        return numbers.scores(labellings[:, tested], numbers.predictions(fitted).T)

    def is_cheap(self, partition: Partition) -> bool:
        return len(partition.codes) <= _CHEAP_SAMPLES

    def refit(self, problem: Problem, whole: Fold) -> FinalFit:
        ((_, slopes),) = self._fits(
            problem, [replace(whole, test=whole.train[:0])], problem.partition.codes[None]
        )
        scorer, columns = _ridge_scorer(problem, whole, slopes[0])
        return FinalFit(self.name, scorer, columns)

    def _fits(
        self, problem: Problem, folds: Sequence[Fold], labellings: np.ndarray
    ) -> list[tuple[np.ndarray, np.ndarray]]:
        """Each fold's (n_tested, n_labellings, m) vectors, and its slope under each labelling."""
        vectors = _numbers(problem.partition).vectors[labellings.T]
        found = {}
        for centred in {fold.centred for fold in folds}:
            own = [fold for fold in folds if fold.centred == centred]
            parts = [slope_parts(problem.partition.cells, fold.train) for fold in own]
            splits = [
                s for f, inner in zip(own, parts, strict=True) for s in [(f.train, f.test), *inner]
            ]
            fitted = iter(
                shared_ridge(problem, centred).predictor(splits)(vectors.reshape(len(vectors), -1))
            )
            for fold, inner in zip(own, parts, strict=True):
                mean = vectors[fold.train].mean(axis=0)
                outer = next(fitted).reshape(-1, *mean.shape) - mean
                products = squares = np.zeros(len(mean))
                for train, test in inner:
                    usual = vectors[train].mean(axis=0)
                    deviations = next(fitted).reshape(-1, *mean.shape) - usual
                    products = products + np.einsum("ilm,ilm->l", deviations, vectors[test] - usual)
                    squares = squares + np.einsum("ilm,ilm->l", deviations, deviations)
                prior = squares * _PRIOR_SAMPLES / len(fold.train) + 1e-300
                slopes = np.clip((products + prior) / (squares + prior), _LEAST_SLOPE, _MOST_SLOPE)
                found[fold] = mean + slopes[:, None] * outer, slopes
        return [found[fold] for fold in folds]


def _ridge_scorer(problem: Problem, whole: Fold, slope: float) -> tuple[NumberScorer, Columns]:
    features = problem.version(whole.centred)
    partition = problem.partition
    X = features.patterns[whole.train]
    vectors = partition.known(whole.train)
    if len(X) == len(features.patterns):
        ridge = shared_ridge(problem, whole.centred)
    else:
        ridge = Ridge.of(X, n_means(problem, whole.centred))
    weights = np.float32(slope) * ridge.weights(X, vectors)
    intercept = vectors.mean(axis=0) - weights @ X.mean(axis=0, dtype=float)
    columns = Columns(X, np.arange(len(features.space)))
    return NumberScorer(weights, intercept, _numbers(partition).period), columns


@dataclass(frozen=True, eq=False)
class EnsembleNumbers(Method):
    """The expected value over bins of the target under a `FacetClassifier`, mixed with a ridge.

    Bins follow tuning of any shape, and the ridge resolves what lies within one. Their two slopes
    are fitted on the parts that the classifier held out.
    """

    name: str = "ensemble"
    by_fold = False  # the ridge's factorisation serves all folds

    def run(self, problem: Problem, folds: Sequence[Fold], codes: np.ndarray) -> list[Outcome]:
        numbers = _numbers(problem.partition)
        outcomes = []
        for fold in folds:
            model, bin_vectors, _, by_ridge = self._fit(problem, fold, codes)
            X = problem.version(fold.centred).patterns[fold.test]
            vectors = by_ridge + model.scorer().predict_proba(X) @ bin_vectors
            outcomes.append(Outcome(numbers.predictions(vectors), vectors))
        return outcomes

    def refit(self, problem: Problem, whole: Fold) -> FinalFit:
        model, bin_vectors, slope, _ = self._fit(problem, whole, problem.partition.codes)
        ridge, columns = _ridge_scorer(problem, whole, slope)
        scorer = replace(ridge, bins=model.scorer(), bin_vectors=bin_vectors)
        return FinalFit(self.name, scorer, columns, facets=model)

    def _fit(
        self, problem: Problem, fold: Fold, codes: np.ndarray
    ) -> tuple[FacetClassifier, np.ndarray, float, np.ndarray]:
        """The classifier, what each bin adds, the ridge's slope and its test rows' vectors."""
        partition, train = problem.partition, fold.train
        vectors = _numbers(partition).vectors[codes]
        count = int(np.clip(len(train) // _PER_BIN, 2 + vectors.shape[1], _MOST_BINS))
        bins = np.zeros(len(codes), int)
        bins[train] = _numbers(partition).coarse(codes[train], count)
        if not bins.any():  # nearly all numbers are the highest
            bins[train] = codes[train] == codes[train].max()
        columns = problem.version(fold.centred).build("patterns", train, bins[train])
        model = FacetClassifier().fit_rows(
            columns.values, train, bins[train], partition.cells[train], columns.noise
        )
        log_shares = np.log(np.bincount(bins[train]))
        model.intercept_ += log_shares

        held_out = model.held_out()
        splits = [(train, fold.test), *((rest, own) for rest, own, _ in held_out)]
        outer, *inner = shared_ridge(problem, fold.centred).predictor(splits)(vectors)
        guesses, truths = [], []
        for (rest, own, scores), by_ridge in zip(held_out, inner, strict=True):
            mean = vectors[rest].mean(axis=0)
            by_bins = scipy.special.softmax(scores + log_shares, axis=1) @ _bin_vectors(
                vectors[rest], bins[rest], len(log_shares)
            )
            guesses.append(np.column_stack([by_bins.ravel(), (by_ridge - mean).ravel()]))
            truths.append((vectors[own] - mean).ravel())
        of_bins, of_ridge = _slopes(guesses, truths)
        mean = vectors[train].mean(axis=0)
        bin_vectors = of_bins * _bin_vectors(vectors[train], bins[train], len(log_shares))
        return model, bin_vectors, of_ridge, mean + of_ridge * (outer - mean)


def _bin_vectors(vectors: np.ndarray, bins: np.ndarray, count: int) -> np.ndarray:
    """Each bin's mean, less that of all."""
    members = bins == np.arange(count)[:, None]
    return (
        members @ (vectors - vectors.mean(axis=0)) / members.sum(axis=1, keepdims=True).clip(min=1)
    )


def _slopes(guesses: list[np.ndarray], truths: list[np.ndarray]) -> np.ndarray:
    """By least squares that are not negative, drawn toward a half each."""
    usual = np.full(2, 0.5)
    if not guesses:
        return usual
    X = np.vstack(guesses)
    y = np.concatenate(truths)
    prior = np.sqrt(_PRIOR_SAMPLES / 4 * np.mean(X**2) + 1e-300) * np.eye(2)
    slopes = scipy.optimize.nnls(np.vstack([X, prior]), np.concatenate([y, prior @ usual]))[0]
    return slopes + usual * max(_LEAST_SLOPE - slopes.sum(), 0)
