"""The default method: a weighted sum of regression, local transport and no alignment."""

from collections.abc import Iterable, Sequence
from copy import copy
from dataclasses import dataclass
from functools import cached_property, partial, reduce
from itertools import product
from typing import Any, Self

import numpy as np
from scipy.spatial.distance import cdist

from fmridecode.align.barycentre import barycentre
from fmridecode.align.base import Alignment, Identity, Mapping, Parcel, Sum, as_maps
from fmridecode.align.matching import all_matched, held_out_rows, matching_loss
from fmridecode.align.ridge import Ridge
from fmridecode.align.transport import OptimalTransport
from fmridecode.errors import InputError
from fmridecode.log import Note
from fmridecode.parallel import spread

REGRESSION = Ridge(flattening=3.0, rescale=True)
_TRANSPORT = OptimalTransport(reg=0.4, tol=1e-3)
# A move of 7 mm costs as much as a typical difference between two voxels' responses.
LOCALITIES = (0.0, 1 / 7**2)
# How much better, in nats, held-out maps must match for anatomy to be given up altogether.
_CAUTION = 3.0
_TUNING_SUBJECTS = 16
_NO_SHARE = 1e-5  # shares are rounded to six digits
_REGRESSION_SHARES = (0, 0.2, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95)


@dataclass(eq=False)
class Side:
    maps: np.ndarray

    @cached_property
    def regression(self) -> Any:
        return REGRESSION.prepare(self.maps)

    @cached_property
    def transport(self) -> Any:
        return _TRANSPORT.prepare(self.maps)


class Blend(Alignment):
    """Ridge regression, optimal transport and the identity, added up.

    Parameters
    ----------
    shares : (regression, transport) or None
        The identity gets what is left of one. With None, the shares and the locality are those
        under which held-out alignment maps are best matched across subjects.
    locality : float
        The transport cost per squared mm, where the voxels' coordinates are known.
    least_regression : float
        A floor under the chosen share, for new maps that repeat the alignment's conditions: they
        lie in its span, which held-out maps of other conditions cannot show.
    """

    _distances: np.ndarray | None = None

    def __init__(
        self,
        shares: Sequence[float] | None = None,
        locality: float = 0.0,
        least_regression: float = 0.0,
    ) -> None:
        self.shares = shares
        self.locality = locality
        self.least_regression = least_regression

    def fit(self, source: Any, target: Any) -> Self:
        if as_maps(source).shape[1] != as_maps(target).shape[1]:
            raise InputError("A blend keeps part of the anatomy, so the voxel counts must agree.")
        return super().fit(source, target)

    def at(self, coordinates: np.ndarray | None) -> Self:
        placed = copy(self)
        if coordinates is not None and self.locality:
            squares = cdist(coordinates, coordinates, "sqeuclidean")
            placed._distances = (self.locality * squares).astype(np.float32)
        return placed

    def prepare(self, maps: np.ndarray) -> Side:
        return Side(maps)

    def solve(self, source: Side, target: Side) -> Mapping:
        regression, transport = self.shares or (0, 0)
        terms: list[tuple[float, Mapping]] = []
        if regression:
            terms.append((regression, REGRESSION.solve(source.regression, target.regression)))
        if transport:
            plan = _TRANSPORT.solve(source.transport, target.transport, self._distances)
            terms.append((transport, plan))
        if (rest := 1 - regression - transport) > _NO_SHARE:
            terms.append((rest, Identity()))
        return Sum(terms)

    def describe(self) -> list[str]:
        shares = self.in_words()
        return [Note(f"The alignment maps chose a blend of {shares}.", blend=shares)]

    def in_words(self) -> str:
        regression, transport = self.shares or (0, 0)
        kind = "local transport" if self.locality else "transport"
        return (
            f"{regression:.0%} regression, {transport:.0%} {kind} and "
            f"{abs(1 - regression - transport):.0%} no alignment"
        )

    def weights(self) -> np.ndarray:
        """Its share of each of `TERMS`."""
        regression, transport = self.shares or (0, 0)
        weights = np.zeros(len(TERMS), np.float32)
        weights[:2] = 1 - regression - transport, regression
        weights[2 + LOCALITIES.index(self.locality)] = transport
        return weights

    def tuned(self, parcels: Iterable[Parcel]) -> Alignment:
        if self.shares is not None:
            if min(self.shares) < 0 or sum(self.shares) > 1 + _NO_SHARE:
                raise InputError(f"shares must be 0 or more, and 1 at most in all: {self.shares}.")
            return self
        parcels = [Parcel(p.subjects[:_TUNING_SUBJECTS], p.coordinates) for p in parcels]
        if not parcels:
            return Blend((0, 0))
        regression, transport, locality = _best_matching(parcels)
        # Regression keeps only what the alignment maps span. Those are more like each other than
        # like new maps, so it gets half the weight that they would give it, and less if few.
        spanned = np.mean([min(len(p.subjects[0]) / p.subjects[0].shape[1], 1) for p in parcels])
        share = min(regression / (2 - regression), 0.5 + 0.4 * float(spanned))
        share = max(share, self.least_regression)
        return Blend((round(share, 6), round((1 - share) * transport, 6)), locality)


# Blends are sums of these, so a few mappings into one template tell how any blend would do.
TERMS = [Blend((0, 0)), Blend((1, 0)), *(Blend((0, 1), value) for value in LOCALITIES)]
BUILDER = Blend((0.5, 0))


def _best_matching(parcels: list[Parcel]) -> tuple[float, float, float]:
    """The regression's share, the transport's share of the rest, and the locality."""
    n_subjects, n_maps = len(parcels[0].subjects), len(parcels[0].subjects[0])
    folds = held_out_rows(n_maps) if n_subjects > 1 else []
    localities = LOCALITIES if parcels[0].coordinates is not None else LOCALITIES[:1]
    terms = TERMS[: 2 + len(localities)]
    together = np.concatenate([parcel.subjects for parcel in parcels], axis=2)
    unaligned = (np.vstack(pooling.astype(together.dtype) @ together) for _, pooling in folds)
    # Parcels' means match with no alignment. Where they settle every match, judge the patterns.
    centre = all_matched([maps @ maps.T for maps in unaligned], n_subjects)

    def of_fold(fold: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
        work = partial(_products, terms, centre, fitted=fold[0], pooling=fold[1])
        return reduce(np.add, spread(work, parcels))

    products = list(map(of_fold, folds))

    def cost(candidate: tuple[float, float, float]) -> float:
        regression, transport, locality = candidate
        blend = Blend((regression, (1 - regression) * transport), locality)
        weights = blend.weights()[: len(terms)].astype(float)
        grams = [weights @ np.tensordot(weights, own, 1) for own in products]
        return matching_loss(grams, n_subjects) + _CAUTION * (1 - weights[0])

    candidates = list(product(_REGRESSION_SHARES, (0.0, 0.5, 1.0), localities))
    return candidates[int(np.argmin(list(spread(cost, candidates))))]


def _products(
    terms: list[Blend], centre: bool, parcel: Parcel, fitted: np.ndarray, pooling: np.ndarray
) -> np.ndarray:
    """(n_terms, n, n_terms, n) products of all subjects' held-out maps after each term's mapping.

    The two sides are centred apart: maps that were centred together would predict each other.
    """
    known = [maps[fitted] - maps[fitted].mean(axis=0) for maps in parcel.subjects]
    held_out = [pooling.astype(maps.dtype) @ maps for maps in parcel.subjects]
    held_out = [maps - centre * maps.mean(axis=1, keepdims=True) for maps in held_out]
    sides = list(map(BUILDER.side, known))
    goal = BUILDER.side(barycentre(BUILDER, known, sides).maps)
    placed = [term.at(parcel.coordinates) for term in terms]
    pairs = list(zip(sides, held_out, strict=True))
    carried = np.vstack(
        [t.between(side, goal).forward(maps) for t in placed for side, maps in pairs]
    )
    n = len(carried) // len(terms)
    return (carried @ carried.T).reshape(len(terms), n, len(terms), n)
