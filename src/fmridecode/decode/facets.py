"""Facets: groups of features that carry a similar amount of information (Gong 2026, 3.2.4)."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from fmridecode.kernels.distances import running_distances
from fmridecode.kernels.information import continuous_information, thresholded_information
from fmridecode.kernels.ward import ward_cuts

# The paper's measure, then variants B and A of its Table 9.
MEASURES = ("binary", "multiclass", "continuous")


@dataclass(frozen=True, eq=False)
class Scaling:
    """Features scaled to a range of one on training data, and centred to keep digits."""

    centre: np.ndarray
    factor: np.ndarray
    floor: np.ndarray

    @classmethod
    def fit(cls, X: np.ndarray) -> Self:
        low = X.min(axis=0)
        centre = X.mean(axis=0)
        extent = X.max(axis=0) - low
        factor = np.divide(1, extent, out=np.zeros_like(extent), where=extent > 0)
        return cls(centre, factor, (low - centre) * factor)

    def features(self, X: np.ndarray) -> np.ndarray:
        """(n_features, n_samples), so that a facet is a block of rows."""
        return np.ascontiguousarray(((X - self.centre) * self.factor).T)


@dataclass(frozen=True, eq=False)
class FacetTree:
    """The top of Ward's tree over the features' information.

    Attributes
    ----------
    information : (n_features,)
    order : features, most informative first
    edges : leaf j holds `order[edges[j]:edges[j + 1]]`
    splits : the inner edges, as positions in `edges`, in the order in which the tree splits
    """

    information: np.ndarray
    order: np.ndarray
    edges: np.ndarray
    splits: np.ndarray

    @classmethod
    def grow(
        cls,
        features: np.ndarray,
        starts: np.ndarray,
        thresholds: np.ndarray,
        n_leaves: int,
        measure: str,
    ) -> Self:
        if measure == "continuous":
            information = continuous_information(features, starts)
        else:
            information = thresholded_information(features, starts, thresholds, measure == "binary")
        order = np.argsort(-information)
        cuts = ward_cuts(information[order], n_leaves)
        edges = np.concatenate([[0], np.sort(cuts), [len(order)]])
        return cls(information, order, edges, np.searchsorted(edges, cuts))

    def spans(self, n_facets: int) -> np.ndarray:
        """Each facet's first leaf and the one past its last, most informative facet first."""
        bounds = [0, *sorted(self.splits[: n_facets - 1].tolist()), len(self.edges) - 1]
        return np.array([bounds[:-1], bounds[1:]]).T.copy()


@dataclass(frozen=True, eq=False)
class WardFacets:
    """The paper's facets of one training set. `training` holds its features in the tree's order."""

    scaling: Scaling
    tree: FacetTree
    training: np.ndarray

    @classmethod
    def fit(
        cls, X: np.ndarray, starts: np.ndarray, threshold: float, n_leaves: int, measure: str
    ) -> Self:
        scaling = Scaling.fit(X)
        features = scaling.features(X)
        tree = FacetTree.grow(features, starts, scaling.floor + threshold, n_leaves, measure)
        return cls(scaling, tree, features[tree.order])

    @property
    def ranking(self) -> FacetTree:
        return self.tree

    @property
    def n_samples(self) -> int:
        return self.training.shape[1]

    def spans(self, n_facets: int) -> np.ndarray:
        return self.tree.spans(n_facets)

    def among(self, whitening: float) -> np.ndarray:
        """Running distances among the training samples. These facets are never whitened."""
        return running_distances(self.training, self.training, self.tree.edges, True)

    def locate(self, X: np.ndarray) -> np.ndarray:
        features = self.scaling.features(X)[self.tree.order]
        return running_distances(features, self.training, self.tree.edges, False)

    def across(self, located: np.ndarray, whitening: float) -> np.ndarray:
        return located
