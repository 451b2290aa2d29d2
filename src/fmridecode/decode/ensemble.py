"""The facet ensemble of Gong (2026), Algorithm 1."""

import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted, validate_data

from fmridecode.decode.facets import WardFacets
from fmridecode.decode.fusion import LEARNED, fuse, learn_fusion, padded
from fmridecode.decode.inputs import training_data
from fmridecode.decode.machines import FINAL, Machines, sort_by_class
from fmridecode.decode.nested import NestedFacets
from fmridecode.decode.settings import EnsembleSettings
from fmridecode.decode.splits import column_splits
from fmridecode.decode.validation import Validation

Facets = WardFacets | NestedFacets


class FacetEnsemble(ClassifierMixin, BaseEstimator):
    """RBF SVMs on groups of similarly informative features, fused into one decision.

    Features are scaled to [0, 1] on the training data. Each gets one number, the mutual
    information between (feature > threshold) and the one-against-all labels, and Ward's
    clustering of those numbers gives the facets.

    Parameters
    ----------
    n_facets : int
        Fewer are used where the information takes fewer values.
    threshold : float
        Between 0 and 1: where a scaled feature is cut in two, to measure its information.
    C : float
        The SVMs' penalty on errors.
    gamma : float, "scale" or "linear"
        "scale" is one over each facet's total variance; "linear" is the limit of a flat kernel.
    fusion : "owa", "weighted", "average", "vote" or "stacking"
        "weighted" and "stacking" learn from a cross-validation within the training data. None
        leaves the choice to a search, and is "owa" without one.
    owa_alpha : float
        Below 1, the most confident facets count most; above 1, the most doubtful.
    class_weight : "balanced", dict or None
        Multiplies each class's C, as in scikit-learn's `SVC`.
    facets : "ward" or "nested"
        "ward" is the paper's. "nested" weights the features by their information, and takes all of
        them, the best quarter, the best sixteenth and so on, up to four facets. None leaves the
        choice to a search; without one it is "ward", or "nested" if there is whitening.
    whitening : float from 0 to below 1
        How far nested facets discount the noise that their features share.
    information : "binary", "multiclass" or "continuous"
        What Ward's facets cluster. "multiclass" keeps the label whole, and "continuous" drops the
        threshold too: variants B and A of the paper's Table 9.

    Attributes
    ----------
    information_ : (n_features,) array
        In nats.
    facets_ : (n_features,) integers
        Each feature's (smallest) facet; 0 is the most informative.
    """

    def __init__(
        self,
        n_facets: int = 18,
        threshold: float = 0.5,
        C: float = 12.75,
        gamma: float | str = "scale",
        fusion: str | None = None,
        owa_alpha: float = 1.25,
        class_weight: str | dict[Any, float] | None = "balanced",
        facets: str | None = None,
        whitening: float = 0.0,
        information: str = "binary",
    ) -> None:
        self.n_facets = n_facets
        self.threshold = threshold
        self.C = C
        self.gamma = gamma
        self.fusion = fusion
        self.owa_alpha = owa_alpha
        self.class_weight = class_weight
        self.facets = facets
        self.whitening = whitening
        self.information = information

    def settings(self) -> EnsembleSettings:
        facets = self.facets or ("nested" if self.whitening else "ward")
        chosen = {"facets": facets, "fusion": self.fusion or "owa"}
        settings = EnsembleSettings(**self.get_params() | chosen)
        settings.check()
        return settings

    def given(self) -> dict[str, Any]:
        """The parameters that differ from their defaults."""
        defaults = FacetEnsemble().get_params()
        return {name: value for name, value in self.get_params().items() if value != defaults[name]}

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Fit the classifier.

        Parameters
        ----------
        X : (n_samples, n_features) array
        y : (n_samples,) labels
        groups : (n_samples,) labels, optional
            Runs, which stay whole in a learned fusion.

        Returns
        -------
        self
        """
        X, y, groups = training_data(self, X, y, groups)
        settings = self.settings()
        splits = column_splits(X, y, groups, 4) if settings.fusion in LEARNED else ()
        validation = Validation(splits, np.unique(y), settings.facets, self.n_facets)
        return self.fit_facets(self.find_facets(X, y), y, validation)

    def find_facets(self, X: np.ndarray, y: np.ndarray, noise: Sequence[np.ndarray] = ()) -> Facets:
        _, order, starts = sort_by_class(y)
        if self.settings().facets == "nested":
            return NestedFacets.fit(X[order], starts, noise)
        X = X[order].astype(float)
        return WardFacets.fit(X, starts, self.threshold, self.n_facets, self.information)

    def fit_facets(self, facets: Facets, y: np.ndarray, validation: Validation) -> Self:
        """Fit on facets found with y, given the inner splits that a learned fusion may use."""
        settings = self.settings()
        self.geometry_ = facets
        self.n_features_in_ = len(facets.ranking.order)
        self.classes_, _, starts = sort_by_class(y)
        distances = facets.among(self.whitening)
        spans = facets.spans(self.n_facets)
        gamma = settings.gammas(distances.mean(axis=1), spans)
        penalties = settings.penalties(self.classes_, starts)
        self.machines_ = Machines.fit(distances, starts, spans, gamma, penalties, FINAL)
        if self.machines_.unfinished:
            message = f"{self.machines_.unfinished} SVMs did not converge. Lower C."
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        self.fusion_ = None
        if settings.fusion in LEARNED and validation:
            held_out = padded(validation.profile(settings), len(spans))
            self.fusion_ = learn_fusion(settings.fusion, held_out, validation.codes)
        return self

    @property
    def information_(self) -> np.ndarray:
        return self.geometry_.ranking.information

    @property
    def facets_(self) -> np.ndarray:
        ranking = self.geometry_.ranking
        return np.searchsorted(ranking.edges, np.argsort(ranking.order), side="right") - 1

    def decision_profile(self, X: Any) -> np.ndarray:
        """(n_samples, n_classes, n_facets) probabilities before fusion (the paper's Figure 7)."""
        return self._profile(self.locate(X))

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
        return self.probabilities_at(self.locate(X))

    def locate(self, X: Any) -> Any:
        """What all ensembles on these facets need to know of new samples."""
        check_is_fitted(self)
        return self.geometry_.locate(validate_data(self, X, reset=False, dtype=float))

    def _profile(self, located: Any) -> np.ndarray:
        return self.machines_.profile(self.geometry_.across(located, self.whitening))

    def probabilities_at(self, located: Any) -> np.ndarray:
        profile = self._profile(located)
        if self.fusion_ is not None:
            return self.fusion_(profile)
        fusion = self.settings().fusion
        return fuse(profile, "average" if fusion in LEARNED else fusion, self.owa_alpha)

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

    def save(self, path: str | Path) -> None:
        """Write one portable file, which `fmridecode.load` reads."""
        from fmridecode.decode.stored import ensemble_archive  # it imports this module

        ensemble_archive(self).save(path)
