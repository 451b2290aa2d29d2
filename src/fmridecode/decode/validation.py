"""The ensemble's held-out error, made cheap enough to ask for thousands of times."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from fmridecode.decode.facets import FacetTree, Scaling
from fmridecode.decode.fusion import LEARNED, fuse, learn_fusion, padded
from fmridecode.decode.limits import MAX_SEARCH_SAMPLES
from fmridecode.decode.machines import SEARCH, Machines, sort_by_class
from fmridecode.decode.nested import NestedFacets, Whitener
from fmridecode.decode.settings import EnsembleSettings
from fmridecode.decode.splits import Split
from fmridecode.kernels.distances import running_distances

SHARPNESSES = 2.0 ** np.arange(-3, 5)


@dataclass(frozen=True)
class Score:
    """The error in percent and the log-loss, with every class counting equally.

    `cost` is the summed log-loss in nats once probabilities are raised to the best `sharpness`.
    """

    error: float
    log_loss: float
    cost: float
    sharpness: float


@dataclass(frozen=True, eq=False)
class _Distances:
    spans: Callable[[int], np.ndarray]
    training: np.ndarray
    test: np.ndarray
    means: np.ndarray


class _Fold:
    """One split, with the distances of its finest facets kept per threshold or whitening.

    Any other facet is a range of those, so an evaluation never touches the features.
    """

    def __init__(self, split: Split, classes: np.ndarray, facets: str, n_leaves: int) -> None:
        train, test = _thinned(split.y_train), _thinned(split.y_test)
        present, order, self.starts = sort_by_class(split.y_train[train])
        in_order = np.array_equal(train[order], np.arange(len(split.y_train)))
        X = split.X_train if in_order else split.X_train[train[order]]
        new = split.X_test[test]
        self.classes = classes
        self.present = np.searchsorted(classes, present)
        self.codes = np.searchsorted(classes, split.y_test[test])
        self.n_leaves = n_leaves
        self.cache: dict[tuple[float, float, str], _Distances] = {}
        self.whitener: Whitener | None = None
        if facets == "nested":  # only products are kept: the features may be a whole brain
            nested = NestedFacets.fit(X, self.starts, split.noise)
            self.whitener = nested.whitener
            self.located = nested.locate(new)
        else:
            X, new = (part.astype(np.float32, copy=False) for part in (X, new))
            self.scaling = Scaling.fit(X)
            self.training, self.test = self.scaling.features(X), self.scaling.features(new)

    def _distances(self, settings: EnsembleSettings) -> _Distances:
        key = settings.threshold, settings.whitening, settings.information
        if key in self.cache:
            return self.cache[key]
        if self.whitener is not None:
            spans = self.whitener.spans
            among, across = self.whitener.distances(self.located, settings.whitening)
        else:
            thresholds = self.scaling.floor + settings.threshold
            tree = FacetTree.grow(
                self.training, self.starts, thresholds, self.n_leaves, settings.information
            )
            spans = tree.spans
            training = self.training[tree.order]
            among = running_distances(training, training, tree.edges, True)
            across = running_distances(self.test[tree.order], training, tree.edges, False)
        return self.cache.setdefault(key, _Distances(spans, among, across, among.mean(axis=1)))

    def profile(self, settings: EnsembleSettings) -> np.ndarray:
        cached = self._distances(settings)
        spans = cached.spans(settings.n_facets)
        gamma = settings.gammas(cached.means, spans)
        penalties = settings.penalties(self.classes[self.present], self.starts)
        machines = Machines.fit(cached.training, self.starts, spans, gamma, penalties, SEARCH)
        profile = np.zeros((len(self.codes), len(self.classes), len(spans)), np.float32)
        profile[:, self.present] = machines.profile(cached.test)
        return profile


class Validation:
    """Scores of settings with up to `n_leaves` facets of one kind. False with no usable split."""

    def __init__(
        self, splits: Iterable[Split], classes: np.ndarray, facets: str, n_leaves: int
    ) -> None:
        usable = (s for s in splits if len(s.y_test) and len(np.unique(s.y_train)) > 1)
        self.folds = [_Fold(split, classes, facets, n_leaves) for split in usable]
        if self.folds:
            self.codes = np.concatenate([fold.codes for fold in self.folds])
            self.fold_of = np.repeat(range(len(self.folds)), [len(f.codes) for f in self.folds])
            weights = 1 / np.bincount(self.codes)[self.codes]
            self.weights = weights / weights.sum()

    def __bool__(self) -> bool:
        return bool(self.folds)

    def profile(self, settings: EnsembleSettings) -> np.ndarray:
        """The decision profile of every held-out sample, in the order of `codes`."""
        return np.concatenate([padded(f.profile(settings), settings.n_facets) for f in self.folds])

    def probabilities(self, settings: EnsembleSettings) -> np.ndarray:
        if settings.fusion not in LEARNED:
            profiles = (fold.profile(settings) for fold in self.folds)
            return np.concatenate([fuse(p, settings.fusion, settings.owa_alpha) for p in profiles])
        profile = self.profile(settings)
        if len(self.folds) == 1:
            return fuse(profile, "average", 1)
        parts = []
        for fold in range(len(self.folds)):  # a fusion is never judged on what it learnt from
            own = self.fold_of == fold
            fusion = learn_fusion(settings.fusion, profile[~own], self.codes[~own])
            parts.append(fusion(profile[own]))
        return np.concatenate(parts)

    def score(self, settings: EnsembleSettings, sharpen: bool = False) -> Score:
        probabilities = self.probabilities(settings) + 1e-9
        rows = np.arange(len(self.codes))
        wrong = probabilities.argmax(axis=1) != self.codes
        error = round(100 * float(self.weights @ wrong), 9)  # equal counts must tie exactly
        log_loss = -float(self.weights @ np.log(probabilities[rows, self.codes]))
        if not sharpen:
            return Score(error, log_loss, len(rows) * log_loss, 1.0)
        truths = sharpened(probabilities, SHARPNESSES[:, None, None])[:, rows, self.codes]
        # The second term keeps a faultless validation from claiming certainty.
        costs = -len(rows) * np.log(truths) @ self.weights + np.abs(np.log(SHARPNESSES))
        # Doing worse than a guess is bad luck, and must not favour settings that only guess.
        cost = min(costs.min(), len(rows) * np.log(probabilities.shape[1]))
        return Score(error, log_loss, float(cost), float(SHARPNESSES[costs.argmin()]))


def sharpened(probabilities: np.ndarray, sharpness: np.ndarray | float) -> np.ndarray:
    powers = probabilities**sharpness
    return powers / powers.sum(axis=-1, keepdims=True)


def _thinned(y: np.ndarray) -> np.ndarray:
    """Evenly spaced samples of each class, about `MAX_SEARCH_SAMPLES` at most."""
    if len(y) <= MAX_SEARCH_SAMPLES:
        return np.arange(len(y))
    members = [np.flatnonzero(y == label) for label in np.unique(y)]
    share = MAX_SEARCH_SAMPLES / len(y)
    picks = [np.linspace(0, len(m) - 1, max(round(share * len(m)), 2)).astype(int) for m in members]
    return np.unique(np.concatenate([m[pick] for m, pick in zip(members, picks, strict=True)]))
