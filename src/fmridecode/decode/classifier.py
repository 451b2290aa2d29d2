"""The default decoder: information weights, nested facets and whitening, with no search."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
from scipy import special
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from fmridecode.data.archive import Archive
from fmridecode.decode.discriminant import discriminants
from fmridecode.decode.inputs import training_data
from fmridecode.decode.nested import facet_edges
from fmridecode.decode.scorer import LinearScorer
from fmridecode.decode.splits import deal_classes, deal_groups
from fmridecode.kernels.moments import cell_moments
from fmridecode.kernels.shrinkage import information_weights, moderated_variances, pooled_squares

WHITENINGS = np.array([0.15, 0.45, 0.8])
# How much better a member must predict, in nats, to be as credible as the plainest.
_FACET_COST = 0.8
_WHITENING_COSTS = np.array([0.4, 0, 0.3])
_EVIDENCE = 0.4  # discounted: the parts train each other, and a run's samples share noise
_PARTS, _ENOUGH_HELD_OUT, _MOST_HELD_OUT = 3, 180, 400
_SHARPNESSES = 2.0 ** np.arange(-4, 4.1, 0.5)
# Noise rows cost their square, and so are bounded: by a number, and by all their values.
_ROWS = (32, 1024)
_VALUES = 3 * 2**24
_TRIAL_VALUES = 2**23


class FacetClassifier(ClassifierMixin, BaseEstimator):
    """An average of shrunk linear discriminants on nested facets of the features.

    Each feature is measured in units of its noise, and weighted by the share of its class
    differences that is expected to be real. The facets are all features, the best quarter, the best
    sixteenth and the best 64th. Each is whitened to three degrees, and these members are averaged
    by how well they predict held-out thirds of the training data. Classes count as equally likely.

    Parameters
    ----------
    n_facets : int
        The most facets. With 1, all features are always used.

    Attributes
    ----------
    coef_, intercept_ : (n_classes, n_features) and (n_classes,) arrays
        They give log-probabilities.
    information_ : (n_features,) array
        Of each feature alone, in nats.
    facets_ : (n_features,) integers
        Each feature's smallest facet; 0 is the most informative.
    member_weights_ : (n_facets, 3) array
        By facet, the largest first, and by whitening.
    """

    def __init__(self, n_facets: int = 4) -> None:
        self.n_facets = n_facets

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Fit the classifier.

        Parameters
        ----------
        X : (n_samples, n_features) array
        y : (n_samples,) labels
        groups : (n_samples,) labels, optional
            Runs, which are held out whole when the members are weighted.

        Returns
        -------
        self
        """
        X, y, groups = training_data(self, X, y, groups, kernels=False)
        return self.fit_rows(X, np.arange(len(X)), y, groups)

    def fit_rows(
        self,
        X: np.ndarray,
        rows: np.ndarray,
        y: np.ndarray,
        groups: np.ndarray | None = None,
        noise: Sequence[np.ndarray] = (),
    ) -> Self:
        """`fit` on X[rows], with no check and no copy. Blocks of `noise` rows add to residuals."""
        if self.n_facets < 1:
            raise ValueError(f"n_facets must be 1 or more, not {self.n_facets!r}.")
        self.classes_, codes = np.unique(y, return_inverse=True)
        self.n_features_in_ = X.shape[1]
        grouped = groups is not None and len(np.unique(groups)) > 1
        parts = deal_groups(np.asarray(groups), _PARTS) if grouped else deal_classes(codes, _PARTS)
        training = _Training.of(X, rows, codes, parts, noise)
        sizes = facet_edges(X.shape[1])[:0:-1][: self.n_facets]
        self.member_weights_, sharpness, self._held_out = _credit(training, sizes)

        facets = training.facets(np.ones(parts.max() + 1, bool), sizes, _VALUES)
        weights, intercepts = np.zeros(facets.means.shape, np.float32), np.zeros(len(self.classes_))
        shares = self.member_weights_ * sharpness
        for place, columns, own, offsets in facets.members(self.member_weights_ > 0):
            weights[:, columns] += np.float32(shares[place]) * own
            intercepts += shares[place] * offsets
        self.coef_ = weights * facets.factor
        self.intercept_ = intercepts - self.coef_ @ facets.centre
        self.information_ = facets.information
        self.facets_ = np.full(X.shape[1], len(sizes) - 1)
        for size in sizes[1:]:
            self.facets_[facets.best[:size]] -= 1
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
        return self.scorer().predict_proba(validate_data(self, X, reset=False))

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

    def held_out(self) -> list[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """For each part that judged the members: its training rows, its own, and their scores."""
        return self._held_out

    def scorer(self) -> LinearScorer:
        return LinearScorer(self.classes_, self.coef_, self.intercept_, 1.0)

    def save(self, path: str | Path) -> None:
        """Write one portable file, which `fmridecode.load` reads."""
        check_is_fitted(self)
        names = list(getattr(self, "feature_names_in_", [])) or None
        arrays = {
            "information": self.information_,
            "facets": self.facets_,
            "members": self.member_weights_,
        }
        archive = Archive(
            "facet-classifier", {"n_facets": self.n_facets, "feature_names": names}, arrays
        )
        archive.holding({"classifier": self.scorer().to_archive()}).save(path)

    @classmethod
    def from_archive(cls, archive: Archive) -> Self:
        self = cls(int(archive.fields["n_facets"]))
        scorer = LinearScorer.from_archive(archive.part("classifier"))
        self.classes_, self.coef_, self.intercept_ = (
            scorer.classes_,
            scorer.weights,
            scorer.intercept,
        )
        self.n_features_in_ = scorer.n_features_in_
        self.information_ = archive.floats("information", self.n_features_in_)
        self.facets_ = archive.indices("facets", self.n_facets, self.n_features_in_)
        self.member_weights_ = archive.floats("members", None, None)
        if names := archive.fields["feature_names"]:
            self.feature_names_in_ = np.array(names, object)
        return self


@dataclass(frozen=True, eq=False)
class _Facets:
    """One fit. `means` and `noise` are about `centre` and times `factor`.

    Facet j is the first `sizes[j]` of the `best` features; the first facet is all features.
    """

    classes: np.ndarray
    counts: np.ndarray
    centre: np.ndarray
    factor: np.ndarray
    means: np.ndarray
    noise: np.ndarray
    best: np.ndarray
    sizes: np.ndarray
    information: np.ndarray
    whitenings: np.ndarray

    def members(self, wanted: np.ndarray) -> Iterator[tuple[Any, Any, np.ndarray, np.ndarray]]:
        """Of each wanted facet and whitening: its place, columns, weights and intercepts."""
        for facet, size in enumerate(self.sizes):
            if not len(degrees := np.flatnonzero(wanted[facet])):
                continue
            columns: Any = slice(None)
            noise, means = self.noise, self.means
            if facet:
                columns = np.sort(self.best[:size])
                noise = noise.take(columns, axis=1)
                means = means.take(columns, axis=1)
            found = discriminants(noise, means, self.counts, self.whitenings[degrees])
            for degree, (weights, intercepts) in zip(degrees, found, strict=True):
                yield (facet, degree), columns, weights, intercepts


@dataclass(frozen=True, eq=False)
class _Training:
    """Training rows in parts, with sums about `origin` that add to those of any set of parts."""

    X: np.ndarray
    rows: np.ndarray
    codes: np.ndarray
    parts: np.ndarray
    noise: Sequence[np.ndarray]
    origin: np.ndarray
    sums: np.ndarray
    squares: np.ndarray
    noise_squares: np.ndarray

    @classmethod
    def of(
        cls,
        X: np.ndarray,
        rows: np.ndarray,
        codes: np.ndarray,
        parts: np.ndarray,
        noise: Sequence[np.ndarray],
    ) -> Self:
        origin = X[rows[:: -(-len(rows) // 8)]].mean(axis=0)  # a baseline would use up the digits
        sums, squares = cell_moments(np.ascontiguousarray(X), rows, parts, codes, origin)
        more = sum((np.einsum("ij,ij->j", block, block) for block in noise), np.zeros(X.shape[1]))
        return cls(X, rows, codes, parts, noise, origin, sums, squares, more)

    def facets(self, chosen: np.ndarray, sizes: np.ndarray, most_values: int) -> _Facets:
        """From the parts that are `chosen`."""
        own = chosen[self.parts]
        classes, codes, counts = np.unique(self.codes[own], return_inverse=True, return_counts=True)
        means = self.sums[chosen].sum(axis=0)[classes] / counts[:, None].astype(np.float32)
        within = self.squares[chosen].sum(axis=0) - counts @ np.square(means)
        dof = len(codes) - len(classes)
        n_more = sum(map(len, self.noise))
        within = within.clip(min=0) if dof else np.zeros_like(within)

        most = int(np.clip(most_values // self.X.shape[1], *_ROWS))
        step = -(-((len(codes) if dof else 0) + n_more) // most) or 1
        picked = np.argsort(codes, kind="stable")[::step] if dof else np.arange(0)
        blocks = [block[::step] for block in self.noise]
        noise = np.empty((len(picked) + sum(map(len, blocks)), self.X.shape[1]), np.float32)
        fitted = means + self.origin
        for row, source, code in zip(noise, self.rows[own][picked], codes[picked], strict=False):
            np.subtract(self.X[source], fitted[code], out=row, casting="same_kind")

        grand = (counts / len(codes)).astype(np.float32) @ means
        means -= grand
        between = counts @ np.square(means)
        within, gain = pooled_squares(within, dof, self.noise_squares, n_more)
        ratios = between
        factor = np.ones(len(between))
        if within.any():  # otherwise nothing tells signal from noise
            variances = moderated_variances(within / (dof + n_more), dof + n_more)
            ratios, factor = information_weights(between, len(classes) - 1, *variances)
        factor = factor.astype(np.float32)
        means *= factor
        if blocks:
            np.concatenate(blocks, out=noise[len(picked) :])
            noise[len(picked) :] *= np.float32(np.sqrt(gain))
        noise *= factor
        whitenings = WHITENINGS
        if not noise.any():
            # With one sample per class only the means, signal and all, show how features covary.
            noise = means
            whitenings = WHITENINGS / 8
        best = (
            np.argpartition(-ratios, sizes[1:] - 1)[: sizes[1]] if len(sizes) > 1 else np.arange(0)
        )
        information = np.log1p(ratios * (len(classes) - 1) / len(codes)) / 2
        centre = self.origin + grand.astype(float)
        return _Facets(
            classes, counts, centre, factor, means, noise, best, sizes, information, whitenings
        )


def _credit(training: _Training, sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray, list[Any]]:
    """Each member's weight, the factor that makes its scores log-probabilities, and `held_out`.

    A facet flatters itself on the samples that chose it, so only held-out parts can judge it.
    """
    n_parts = len(training.sums)
    everyone = np.ones((len(sizes), len(WHITENINGS)), bool)
    logs = []
    truths = list[np.ndarray]()
    judged = []
    for part in range(n_parts):
        learnt = np.unique(training.codes[training.parts != part])
        held_out = np.flatnonzero((training.parts == part) & np.isin(training.codes, learnt))
        if len(learnt) < 2 or not len(held_out) or sum(map(len, truths)) >= _ENOUGH_HELD_OUT:
            continue
        if len(held_out) > _MOST_HELD_OUT:
            held_out = np.random.default_rng(0).choice(held_out, _MOST_HELD_OUT, replace=False)
        facets = training.facets(np.arange(n_parts) != part, sizes, _TRIAL_VALUES)
        X = training.X[training.rows[held_out]]
        X -= facets.centre.astype(X.dtype)
        X *= facets.factor
        scores = np.empty((*everyone.shape, len(X), len(learnt)), np.float32)
        for place, columns, weights, intercepts in facets.members(everyone):
            if place[1] == 0:
                own = X[:, columns]
            scores[place] = own @ weights.T + intercepts
        judged.append(
            (training.rows[training.parts != part], training.rows[held_out], learnt, scores)
        )
        truths.append(training.codes[held_out])
        logs.append(_log_likelihoods(scores, learnt.searchsorted(truths[-1])))

    costs = _FACET_COST * np.arange(len(sizes))[:, None] + _WHITENING_COSTS
    sharpness = np.ones(costs.shape)
    if not logs:  # nothing vouches for a selection
        costs[1:] = np.inf
    else:
        truth = np.concatenate(truths)
        balance = 1 / np.bincount(truth)[truth]
        fits = np.concatenate(logs, axis=-1) @ (balance / balance.mean())
        # A faultless validation must not claim certainty, nor a hopeless one drop its member.
        fits -= np.abs(np.log(_SHARPNESSES))[:, None, None] / 2
        costs = costs - _EVIDENCE * fits.max(axis=0)
        sharpness = _SHARPNESSES[fits.argmax(axis=0)]
    weights = special.softmax(-costs)
    weights[weights < 0.03 * weights.max()] = 0
    weights /= weights.sum()
    averaged = []
    for train, test, learnt, scores in judged:
        own = np.full((len(test), training.sums.shape[1]), -np.inf)
        own[:, learnt] = np.tensordot(weights * sharpness, scores, 2)
        averaged.append((train, test, own))
    return weights, sharpness, averaged


def _log_likelihoods(scores: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """(n_sharpnesses, ..., n_samples) log-probabilities of the true classes."""
    scores = scores - scores.max(axis=-1, keepdims=True)
    own = scores[..., np.arange(len(truth)), truth]
    ones = np.ones(scores.shape[-1], np.float32)
    factors = _SHARPNESSES.astype(np.float32)
    return np.array([factor * own - np.log(np.exp(factor * scores) @ ones) for factor in factors])
