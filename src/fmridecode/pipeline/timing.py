"""Rough CPU seconds of each decoder, from the size of its problem.

The terms follow each algorithm. Their factors were measured, and `benchmarks/bench_check.py`
compares them with runs.
"""

from dataclasses import dataclass
from typing import Any, Self

from fmridecode.decode.limits import MAX_SEARCH_SAMPLES
from fmridecode.evaluate.analysis import Partition
from fmridecode.evaluate.methods import Budget
from fmridecode.features.windows import N_REGIONS

_USUAL_BUDGET = Budget()
_PAPER_EVALUATIONS = 31_500
_MOST_NOISE_ROWS, _MOST_NOISE_VALUES = 1024, 5e7
_PER_PRODUCT = 3e-11  # a multiplication and an addition in BLAS, in single precision


@dataclass(frozen=True)
class Size:
    """`window` is a peak's number of features, and 0 for maps, which have no peaks."""

    samples: int
    folds: int
    classes: int
    columns: float
    window: int = 0

    @classmethod
    def of(cls, partition: Partition, columns: float, window: int = 0) -> Self:
        counts = len(partition.codes), len(partition.folds), len(partition.classes)
        return cls(*counts, columns, window)


def decoder_seconds(decoder: Any, size: Size, budget: Budget = _USUAL_BUDGET) -> float:
    """Of one score over all folds. An estimator is taken to cost as much as a linear SVM."""
    n, p = size.samples, size.columns
    if not isinstance(decoder, str):
        return size.folds * (3e-3 + n * p * (1e-8 + 2e-10 * n))
    if decoder == "linear":
        shared = min(n, p) ** 2 * (max(n, p) + 2 * min(n, p)) * _PER_PRODUCT + 1e-8 * n * p
        return shared + 5e-4 * size.folds + 20 * relabelling_seconds(size)
    if decoder == "ensemble":
        return _ensemble_seconds(size)
    if decoder == "svm":
        return _searched_seconds(size, budget.evaluations / 4, budget.inner_folds)
    chain = _PAPER_EVALUATIONS if budget.schedule == "paper" else budget.evaluations
    return _searched_seconds(size, 4 * chain * budget.restarts, budget.inner_folds)


def relabelling_seconds(size: Size) -> float:
    """Of one more labelling for `linear`, whose factorisation serves them all."""
    rank = min(size.samples, 2 * size.columns)
    return size.samples * size.classes * (5e-8 + 2 * _PER_PRODUCT * rank)


def _ensemble_seconds(size: Size) -> float:
    """A fit reads every sample once, and whitens by a bounded number of them."""
    n, p = size.samples, size.columns
    rows = min(2 * n if size.window else n, _MOST_NOISE_ROWS, max(_MOST_NOISE_VALUES / p, 32))
    whitening = rows * p * (1e-8 + _PER_PRODUCT * (4 * min(rows, p) + 20 * size.classes))
    judging = 1e-6 * min(n, 400) * size.classes
    return (size.folds + 1) * (0.01 + 2e-9 * n * p + whitening + judging)


def _searched_seconds(size: Size, evaluations: float, inner_folds: int) -> float:
    n, features, peaks = size.samples, size.columns, 0.0
    if size.window:
        features = min(N_REGIONS, size.columns) * size.classes * size.window
        peaks = 5e-10 * size.classes * size.columns * size.folds
    searched, inner = min(n, MAX_SEARCH_SAMPLES), min(inner_folds, max(size.folds - 1, 2))
    search = evaluations * (2e-4 + 2e-8 * searched**2 * (1 + size.classes / 50))
    split = peaks + features * (_PER_PRODUCT * searched**2 + 1e-8 * n)
    fit = n**2 * (3e-7 + _PER_PRODUCT * features)
    return size.folds * (inner * (search + split) + fit)
