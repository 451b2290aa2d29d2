"""The decoder across subjects: linear in each map's direction from the centre of the training maps.

Where conditions evoke one response and differ only in noise, that centre is the response, and the
directions from it are alike in all conditions. Seen from zero, they would tell the noise level.

An SVM does best on few, noisy maps, and a discriminant where subjects deviate along shared
directions. The default adds their scores, with weights learnt on held-out training subjects.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import linalg, special

from fmridecode.decode.scorer import pattern_mixing
from fmridecode.decode.splits import deal_groups, usable_folds
from fmridecode.kernels.one_against_rest import one_against_rest

C = 0.5  # for maps that are centred and scaled to a mean square norm of one
INNER_FOLDS = 3
_ROUNDING = 1e-6  # of a product of two maps
# What the weights are drawn toward where there are few maps to learn them from.
_USUAL_WEIGHTS = np.array([2.0, 1.0, 1.0])
_PULL = 0.1


@dataclass(frozen=True, eq=False)
class GroupDecoder:
    """A map x scores (x - m) . w / |x - m| + intercept, whatever comes with it.

    It is fitted from the maps' products: m is `centre` @ maps, and w is `coef`.T @ maps.
    Where maps are `unitless`, m is first scaled to lie nearest to x, so x's size does not count.
    The blend's scores are log-probabilities, up to a constant.
    """

    classes: np.ndarray
    coef: np.ndarray
    intercept: np.ndarray
    centre: np.ndarray
    with_centre: np.ndarray  # each training map's product with m
    unitless: bool

    @classmethod
    def fit(
        cls,
        gram: np.ndarray,
        labels: np.ndarray,
        subjects: np.ndarray,
        classifier: str = "blend",
        unitless: bool = False,
    ) -> Self:
        classes, codes = np.unique(labels, return_inverse=True)
        centre = shared_centre(gram, codes, subjects).astype(gram.dtype)
        with_centre = gram @ centre
        amounts = centre_amounts(with_centre, with_centre @ centre, unitless)
        cosines = gram - np.outer(amounts, with_centre)
        cosines -= np.outer(with_centre - amounts * (with_centre @ centre), amounts)
        inverse = _inverse_norms(cosines.diagonal(), gram.diagonal())
        cosines *= inverse
        cosines *= inverse[:, None]
        blend = classifier == "blend"
        # Centring magnifies the products' rounding.
        coarseness = max(float(np.max(gram.diagonal() * inverse**2)), 1.0)
        coef, intercept = _scorers(cosines, codes, blend, coarseness)
        weights = _mixing(cosines, codes, subjects, coarseness) if blend else np.ones(1)
        weights = weights.astype(gram.dtype)
        coef = np.tensordot(weights, coef, 1) * inverse[:, None]
        coef -= np.outer(centre, amounts @ coef)
        return cls(classes, coef, weights @ intercept, centre, with_centre, unitless)

    def scores(self, cross: np.ndarray, squared_norms: np.ndarray) -> np.ndarray:
        """(n_new, n_classes), from the (n_new, n) products of new and training maps."""
        amounts, inverse = self._from_centre(cross @ self.centre, squared_norms)
        centred = cross - np.outer(amounts, self.with_centre)
        return centred @ self.coef * inverse[:, None] + self.intercept

    def predict(self, cross: np.ndarray, squared_norms: np.ndarray) -> np.ndarray:
        return self.classes[self.scores(cross, squared_norms).argmax(axis=1)]

    def patterns(self, maps: np.ndarray) -> np.ndarray:
        """(n_classes, n_voxels) activation patterns, from the maps that it was fitted on."""
        # Of the maps as they are: scaling each to unit length would bend the regression.
        amounts = centre_amounts(self.with_centre, self.with_centre @ self.centre, self.unitless)
        products = maps @ (self.coef.T @ maps).T
        products -= np.outer(amounts, self.centre @ products)
        mixing = pattern_mixing(products)
        mixing -= np.outer(mixing @ amounts, self.centre)
        return mixing.astype(maps.dtype) @ maps

    def _from_centre(
        self, with_centre: np.ndarray, squared_norms: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """How much of the centre each map loses, and one over the norm of what is left."""
        square = self.with_centre @ self.centre
        amounts = centre_amounts(with_centre, square, self.unitless)
        squares = squared_norms - 2 * amounts * with_centre + amounts**2 * square
        return amounts, _inverse_norms(squares, squared_norms)


def centre_amounts(with_centre: np.ndarray, centre_square: Any, unitless: bool) -> np.ndarray:
    """The multiple of the centre to subtract from each map, given their products."""
    if unitless and centre_square > 0:
        return with_centre / centre_square
    return np.ones_like(with_centre)


def quietest_centre(gram: np.ndarray, codes: np.ndarray, subjects: np.ndarray) -> np.ndarray:
    """The maps' weights in the average of class means that varies least between subjects.

    Its error is uncorrelated with that of the differences between classes. The plain mean errs
    toward the noisiest class, and a decoder would find that error again in every new map.
    Weights may be negative, as where the classes of a run share the error of its baseline.
    """
    averaging, _, errors = _class_means(gram, codes, subjects)
    return averaging @ _least_variance(errors, gram)


def shared_centre(gram: np.ndarray, codes: np.ndarray, subjects: np.ndarray) -> np.ndarray:
    """`quietest_centre` where classes do not differ; nearer the plain mean, the more they do.

    As in a meta-analysis with random effects, a class mean departs from what the classes share by
    its error and by a true difference, whose variance is what the errors leave unexplained.
    """
    averaging, among_means, errors = _class_means(gram, codes, subjects)
    excess = among_means - errors
    n_classes = len(errors)
    true_variance = max(np.trace(excess) - excess.sum() / n_classes, 0) / max(n_classes - 1, 1)
    return averaging @ _least_variance(errors + true_variance * np.eye(n_classes), gram)


def _class_means(
    gram: np.ndarray, codes: np.ndarray, subjects: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The maps' weights in each class mean, the means' products, and their errors' covariance."""
    members = np.eye(codes.max() + 1)[codes]
    averaging = members / members.sum(axis=0)
    with_means = gram @ averaging.astype(gram.dtype)
    among_means = averaging.T @ with_means
    errors = np.zeros_like(among_means)
    for subject in np.unique(subjects):
        own = np.flatnonzero(subjects == subject)
        mixed = with_means[np.ix_(own, codes[own])]
        residuals = gram[np.ix_(own, own)] - mixed - mixed.T
        residuals = residuals + among_means[np.ix_(codes[own], codes[own])]
        errors += averaging[own].T @ residuals @ averaging[own]
    n_subjects = len(np.unique(subjects))
    return averaging, among_means, errors * n_subjects / max(n_subjects - 1, 1)


def _least_variance(covariance: np.ndarray, gram: np.ndarray) -> np.ndarray:
    """The weights, summing to one, of the average that varies least."""
    # Without two subjects, or any variation, there is only rounding and the classes count alike.
    values, vectors = np.linalg.eigh(covariance)
    floor = max(1e-4 * values.mean(), _ROUNDING * float(gram.diagonal().mean()), 1e-30)
    shares = vectors @ (vectors.sum(axis=0) / values.clip(min=floor))
    return shares / shares.sum()


def _scorers(
    cosines: np.ndarray, codes: np.ndarray, blend: bool, coarseness: float
) -> tuple[np.ndarray, np.ndarray]:
    """(n_scorers, n, n_classes) coefficients and (n_scorers, n_classes) intercepts.

    The SVM; then the whitened class means, by their distance and by their angle to a map.
    """
    counts = np.bincount(codes)
    means = cosines.mean(axis=0)
    kernel = cosines - means
    kernel -= (means - means.mean())[:, None]
    # Where maps hardly differ, their cosines' rounding must not make the problems indefinite.
    rounding = 16 * coarseness * len(kernel) ** 0.5 * float(np.finfo(np.float32).eps)
    spread = max(float(kernel.diagonal().mean()), rounding)
    kernel /= spread
    svm = one_against_rest(kernel, codes, C * counts.mean() / counts[codes])
    duals, offsets = [svm], [svm.sum(axis=0)]
    if blend:
        whitened, norms = _discriminant(kernel, codes, max(rounding / spread, 1e-3))
        duals += [whitened / norms.mean(), whitened / np.sqrt(norms * norms.mean())]
        offsets += [-norms / norms.mean() / 2, np.zeros_like(norms)]
    coef = np.array(duals)
    coef = (coef - coef.mean(axis=1, keepdims=True)) / spread
    return coef, offsets - means @ coef


def _discriminant(
    kernel: np.ndarray, codes: np.ndarray, least_variance: float
) -> tuple[np.ndarray, np.ndarray]:
    """The duals of S^-1 m for each class mean m, and m' S^-1 m. The kernel is overwritten.

    S is the scatter within classes, plus one sample's variance in every direction.
    """
    members = np.eye(codes.max() + 1, dtype=kernel.dtype)[codes]
    averaging = members / members.sum(axis=0)
    with_means = kernel @ averaging
    among_means = averaging.T @ with_means
    with_residuals = with_means - among_means[codes]
    kernel -= with_means[:, codes]
    kernel -= with_residuals.T[codes]
    kernel.flat[:: len(kernel) + 1] += max(float(kernel.diagonal().mean()), least_variance)
    factor = linalg.cho_factor(kernel.T, overwrite_a=True, check_finite=False)
    correction = linalg.cho_solve(factor, with_residuals, check_finite=False)
    duals = averaging - correction + averaging @ (members.T @ correction)
    return duals, np.einsum("ic,ic->c", with_means, duals).clip(min=1e-6)


def _mixing(
    cosines: np.ndarray, codes: np.ndarray, subjects: np.ndarray, coarseness: float
) -> np.ndarray:
    """The scorers' weights in a softmax, by Newton's method on held-out subjects."""
    held_out = []
    for train, test in usable_folds(codes, deal_groups(subjects, INNER_FOLDS)):
        present, known = np.unique(codes[train], return_inverse=True)
        coef, intercept = _scorers(submatrix(cosines, train, train), known, True, coarseness)
        scores = (submatrix(cosines, test, train) @ coef + intercept[:, None]).astype(float)
        truth = scores[:, np.arange(test.sum()), np.searchsorted(present, codes[test])]
        held_out.append(scores - truth[:, :, None])

    def loss(weights: np.ndarray) -> float:
        sums = (special.logsumexp(np.tensordot(weights, m, 1), axis=1).sum() for m in held_out)
        return sum(sums) + _PULL / 2 * np.sum((weights - _USUAL_WEIGHTS) ** 2)

    weights = _USUAL_WEIGHTS
    current = loss(_USUAL_WEIGHTS)
    for _ in range(20):
        gradient, hessian = _PULL * (weights - _USUAL_WEIGHTS), _PULL * np.eye(len(weights))
        for margins in held_out:
            weighted = margins * special.softmax(np.tensordot(weights, margins, 1), axis=1)
            expected = weighted.sum(axis=2)
            gradient += expected.sum(axis=1)
            hessian += np.tensordot(weighted, margins, ((1, 2), (1, 2))) - expected @ expected.T
        step = np.linalg.solve(hessian, gradient)
        while (reached := loss(weights - step)) > current:
            step /= 2
        weights = weights - step
        current = reached
        if step @ gradient < 0.1:
            break
    return weights


def submatrix(matrix: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    return matrix[rows].compress(columns, axis=1)


def _inverse_norms(squares: np.ndarray, uncentred: np.ndarray) -> np.ndarray:
    """Of centred maps. One that only rounding sets apart from the centre has no direction."""
    clear = squares > _ROUNDING * uncentred
    return np.divide(1, np.sqrt(np.abs(squares)), out=np.zeros_like(squares), where=clear)
