"""The searchlight's decoders. Each scores a patch of neighbouring spheres under all labellings."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import scipy

from fmridecode.decode.linear import indicator_scores
from fmridecode.evaluate.analysis import Partition
from fmridecode.evaluate.methods import Problem
from fmridecode.evaluate.targets import Numbers
from fmridecode.kernels.naive_bayes import held_out_scores
from fmridecode.kernels.recall import weighted_hits
from fmridecode.kernels.sphere_ridge import Ridges, Splits, sphere_ridges

_COLUMNS_AT_ONCE = 1024
_TARGETS_AT_ONCE = 2**16  # values, for each sphere
_FLAT = 1e-5  # a fit that varies less is rounding
_MOST_VARIANCE = 25.0  # of a voxel's samples, in units of its noise


@dataclass(frozen=True, eq=False)
class Patch:
    """Some centres' spheres, and each version of only the columns that they reach."""

    versions: list[np.ndarray]
    starts: np.ndarray
    members: np.ndarray

    @classmethod
    def of(
        cls, versions: Sequence[Callable[[np.ndarray], np.ndarray]], graph: scipy.sparse.csr_array
    ) -> "Patch":
        reached = np.zeros(graph.shape[1], bool)
        reached[graph.indices] = True
        members = (np.cumsum(reached, dtype=np.uint32) - 1)[graph.indices]
        columns = [version(np.flatnonzero(reached)) for version in versions]
        return cls(columns, graph.indptr.astype(np.int64), members)


@dataclass(frozen=True, eq=False)
class SphereDecoder:
    """`versions` give a patch its columns, and hold the whole subject. `score` holds no voxel.

    It gives the scores under the first labelling, and the highest under each.
    """

    versions: Sequence[Callable[[np.ndarray], np.ndarray]]
    score: Callable[[Patch], tuple[np.ndarray, np.ndarray]]
    uses_noise: bool = False


def naive_bayes(problem: Problem, labellings: np.ndarray) -> SphereDecoder:
    folds = problem.partition.folds
    patterns = problem.version(all(fold.centred for fold in folds)).patterns
    trains = np.zeros((len(folds), len(patterns)), bool)
    fold_of = np.full(len(patterns), -1)
    for number, fold in enumerate(folds):
        trains[number, fold.train], fold_of[fold.test] = True, number
    score = partial(_naive_bayes_scores, trains, fold_of, labellings)
    return SphereDecoder([partial(patterns.take, axis=1)], score)


def _naive_bayes_scores(
    trains: np.ndarray, fold_of: np.ndarray, labellings: np.ndarray, patch: Patch
) -> tuple[np.ndarray, np.ndarray]:
    # A column's offset and units drop out of every fold's model; removing them saves digits.
    columns = np.array(patch.versions[0].T, np.float32, order="C")
    columns -= columns.mean(axis=1, keepdims=True)
    columns /= np.abs(columns).max(axis=1, keepdims=True).clip(min=1e-30)
    kept, highest = held_out_scores(
        columns, patch.starts, patch.members, trains, fold_of, labellings, 1
    )
    return kept[0], highest


def linear(problem: Problem, labellings: np.ndarray) -> SphereDecoder:
    """Ridge regression on indicators or numbers. Folds that centre runs get their own columns."""
    partition = problem.partition
    everything = np.arange(labellings.shape[1])
    versions = []
    kinds = sorted({fold.centred for fold in partition.folds})
    for centred in kinds:
        features = problem.version(centred)
        noise = features.build("patterns", everything, np.zeros_like(everything)).noise
        versions.append(_Standardised(features.patterns, noise))
    if partition.numbers is None:
        score = partial(_linear_scores, [_Classifier(partition, c, labellings) for c in kinds])
    else:
        score = partial(
            _number_scores, partition.numbers, [_splits(partition, c) for c in kinds], labellings
        )
    return SphereDecoder(versions, score, versions[0].n_noise > 0)


class _Standardised:
    """Voxels in units of their noise or, without residuals, of their spread. No label enters."""

    def __init__(self, patterns: np.ndarray, noise: Sequence[np.ndarray]) -> None:
        self._patterns, self._noise = patterns, noise
        self.n_noise = sum(map(len, noise))
        firsts = range(0, patterns.shape[1], _COLUMNS_AT_ONCE)
        parts = (patterns[:, first : first + _COLUMNS_AT_ONCE] for first in firsts)
        variances = np.concatenate([part.var(axis=0, dtype=float) for part in parts])
        squares = np.zeros(len(variances))
        for block in noise:
            squares += np.einsum("ij,ij->j", block, block, dtype=float)
        self._noise_gain = 0.0
        if (noisy := (squares > 0) & (variances > 0)).any():
            # Residuals are brought to the size that samples have in a typical voxel.
            ratio = np.median(variances[noisy] / squares[noisy])
            variances = np.maximum(ratio * squares, variances / _MOST_VARIANCE)
            self._noise_gain = np.sqrt(ratio * self.n_noise)
        self._scales = np.where(variances > 0, variances, np.inf) ** -0.5

    def __call__(self, voxels: np.ndarray) -> np.ndarray:
        """(n_voxels, n_noise + n_samples), as `sphere_ridges` takes them."""
        samples = self._patterns.take(voxels, axis=1)
        noise = [self._noise_gain * block.take(voxels, axis=1) for block in self._noise]
        rows = np.vstack([*noise, samples - samples.mean(axis=0, dtype=float)])
        rows *= self._scales[voxels]
        return np.array(rows.T, np.float32, order="C")


def _splits(partition: Partition, centred: bool) -> Splits:
    folds = [fold for fold in partition.folds if fold.centred == centred]
    return Splits(len(partition.codes), [(fold.train, fold.test) for fold in folds])


class _Classifier:
    """From the ridges of the folds that are `centred`, or not, to their part of the accuracy."""

    def __init__(self, partition: Partition, centred: bool, labellings: np.ndarray) -> None:
        folds = [fold for fold in partition.folds if fold.centred == centred]
        self.splits = _splits(partition, centred)
        self.labellings = labellings
        self._n_classes = len(partition.classes)
        self._sizes = np.array([len(fold.train) for fold in folds])
        n_means = [len(set(partition.cells[fold.train])) if centred else 1 for fold in folds]
        self._dofs = np.maximum(self._sizes - n_means, 1)
        counts = np.array([self._counts(fold.train) for fold in folds])
        self._shares = counts / self._sizes[:, None, None]
        # With equal classes the slope moves all scores alike.
        self._equal = bool((counts == counts[:, :, :1]).all())
        tested = self._counts(partition.tested)
        self._worth = 1 / np.maximum(tested * np.count_nonzero(tested, axis=1, keepdims=True), 1)

    def _counts(self, rows: np.ndarray) -> np.ndarray:
        return np.array([np.bincount(y[rows], minlength=self._n_classes) for y in self.labellings])

    def accuracies(self, ridges: Ridges, n_spheres: int) -> np.ndarray:
        """(n_spheres, n_labellings)."""
        n_labellings, n = self.labellings.shape
        step = max(_TARGETS_AT_ONCE // (n * self._n_classes), 1)
        dofs = None if self._equal else ridges.degrees_of_freedom()
        parts = [
            self._accuracies(ridges, n_spheres, dofs, slice(first, first + step))
            for first in range(0, n_labellings, step)
        ]
        return np.hstack(parts)

    def _accuracies(
        self, ridges: Ridges, n_spheres: int, dofs: np.ndarray | None, some: slice
    ) -> np.ndarray:
        codes, shares = self.labellings[some], self._shares[:, some]
        members = codes.T[:, None] == np.arange(self._n_classes)[:, None]
        targets = members.reshape(len(members), -1).astype(np.float32)
        fits = ridges.fits(targets).reshape(n_spheres, -1, *members.shape[1:])
        scales, offsets, per_slope = _score_terms(shares)
        if dofs is None:
            offsets = np.repeat(offsets[None], n_spheres, axis=0)
        else:
            slopes = self._slopes(ridges.explained(targets), dofs, shares)
            offsets = offsets + slopes[:, :, None] * per_slope
        truth = codes[:, self.splits.tested]
        worth = np.take_along_axis(self._worth[some], truth, axis=1)
        totals = np.zeros((n_spheres, len(codes)))
        weighted_hits(
            np.ascontiguousarray(fits),
            np.ascontiguousarray(scales),
            np.ascontiguousarray(offsets),
            self.splits.fold_of,
            truth.T.copy(),
            worth.T.copy(),
            totals,
        )
        return totals

    def _slopes(self, explained: np.ndarray, dofs: np.ndarray, shares: np.ndarray) -> np.ndarray:
        """(n_spheres, n_folds, n_labellings): how steeply held-out fits will follow the indicators.

        By generalised cross-validation within the training rows, that is the share of the
        indicators' variance that the fit explains, beyond the share that it would of noise.
        """
        shares = shares.swapaxes(1, 2)
        variances = shares * (1 - shares)
        learnt = variances > 0
        weights = np.divide(1, variances, out=np.zeros_like(variances), where=learnt)
        weights /= np.maximum(learnt.sum(axis=1, keepdims=True), 1)
        explained = explained.reshape(len(explained), *shares.shape)
        fitted = np.einsum("sfcl,fcl->sfl", explained, weights / self._sizes[:, None, None])
        fitted -= np.sum(weights * shares**2, axis=1)  # the intercept's part
        by_chance = np.minimum((dofs - 1) / self._dofs, 0.99)[:, :, None]
        return np.clip((fitted - by_chance) / (1 - by_chance), 0, 1).astype(np.float32)


def _score_terms(shares: np.ndarray) -> np.ndarray:
    """a, b and c, each (n_folds, n_classes, n_labellings): a score is a * fit + b + c * slope."""
    flat = shares.reshape(-1, shares.shape[2])
    learnt = flat > 0

    def scores(fit: float, slope: float) -> np.ndarray:
        found = indicator_scores(np.full(flat.shape, fit), flat, np.full(len(flat), slope))
        return np.where(learnt, found, 0)

    base = scores(0, 0)
    terms = np.array([scores(1, 0) - base, np.where(learnt, base, -np.inf), scores(0, 1) - base])
    return terms.reshape(3, *shares.shape).swapaxes(2, 3).astype(np.float32)


def _linear_scores(classifiers: list[_Classifier], patch: Patch) -> tuple[np.ndarray, np.ndarray]:
    spheres = np.split(patch.members, patch.starts[1:-1])
    accuracies = np.zeros((len(spheres), len(classifiers[0].labellings)))
    for classifier, columns in zip(classifiers, patch.versions, strict=True):
        for some, ridges in sphere_ridges(columns, spheres, classifier.splits):
            accuracies[some] += classifier.accuracies(ridges, len(spheres[some]))
    # Rounding makes equal accuracies equal, in whatever order they were added.
    return accuracies[:, 0].astype(np.float32), accuracies.max(axis=0).astype(np.float32)


def _number_scores(
    numbers: Numbers, splits: list[Splits], labellings: np.ndarray, patch: Patch
) -> tuple[np.ndarray, np.ndarray]:
    """Scores of the fits less their training means, so that chance is 0.

    A training mean is lowest where the held-out numbers are high, which would put noise below 0.
    Angles are taken about their mean vector, so that guessing a common one gains nothing.
    """
    spheres = np.split(patch.members, patch.starts[1:-1])
    vectors = numbers.vectors - numbers.vectors[labellings[0]].mean(axis=0)
    if numbers.period is None:
        vectors /= np.abs(vectors).max()
    vectors = vectors.astype(np.float32)
    tested = np.concatenate([own.tested for own in splits])
    step = max(_TARGETS_AT_ONCE // (labellings.shape[1] * vectors.shape[1]), 1)
    # Both scores are ratios of sums over the tested rows, to which each kind of fold adds.
    sums = np.zeros((3, len(spheres), len(labellings)))
    for own, columns in zip(splits, patch.versions, strict=True):
        shares = (own.trains / own.trains.sum(axis=1, keepdims=True)).astype(np.float32)
        for some, ridges in sphere_ridges(columns, spheres, own):
            for first in range(0, len(labellings), step):
                codes = labellings[first : first + step]
                targets = vectors[codes.T].reshape(codes.shape[1], -1)
                fits = ridges.fits(targets) - (shares @ targets)[own.fold_of]
                fits = fits.reshape(*fits.shape[:2], len(codes), -1)
                sums[:, some, first : first + step] += _sums(fits, vectors[codes[:, own.tested].T])
    products, totals, squares = sums
    if numbers.period is not None:
        scores = products / len(tested)
    else:
        true = vectors[labellings[:, tested], 0].astype(float)
        spreads = np.sqrt(
            (squares - totals**2 / len(tested)).clip(min=0) * true.var(axis=1) * len(tested)
        )
        scores = (products - totals * true.mean(axis=1)) / np.where(
            spreads > _FLAT, spreads, np.inf
        )
    return scores[:, 0].astype(np.float32), scores.max(axis=0).astype(np.float32)


def _sums(fits: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """Over the rows of (n_spheres, n_tested, n_labellings, m) fits: times truth, alone, squared."""
    squares = np.einsum("silm,silm->sil", fits, fits)
    products = np.einsum("silm,ilm->sil", fits, truth)
    if fits.shape[3] == 2:  # of an angle only the direction counts
        products /= np.where(squares > _FLAT**2, np.sqrt(squares), np.inf)
    return np.array([products.sum(axis=1), fits[..., 0].sum(axis=1), squares.sum(axis=1)])


DECODERS = {"linear": linear, "naive-bayes": naive_bayes}
