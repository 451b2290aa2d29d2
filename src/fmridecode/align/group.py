"""Building a group's common spaces and carrying its maps there, a few parcels at a time.

A linear decoder needs only the maps' products, and those add over parcels. So no fold ever holds
all of its mappings, or all of its aligned maps.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np

from fmridecode.align.barycentre import Barycentre, barycentre
from fmridecode.align.base import Alignment
from fmridecode.align.blend import BUILDER, TERMS, Blend
from fmridecode.align.parcels import other_parcellations
from fmridecode.align.piecewise import BATCH_COLUMNS, Batch, averaged, batches, sampled_parcels
from fmridecode.align.recipes import Recipe
from fmridecode.align.units import Convention, Units
from fmridecode.data.group import Group
from fmridecode.data.space import Space
from fmridecode.data.spill import Matrix
from fmridecode.parallel import each, spread

_BATCH_VALUES = 2**22  # of all subjects together, so a larger group takes fewer parcels at a time


@dataclass(frozen=True)
class Target:
    """A common space: the template of some subjects, or the brain of a single one."""

    subjects: tuple[int, ...]


@dataclass(frozen=True, eq=False)
class _Work:
    batch: Batch
    alignment: list[np.ndarray]
    decoded: list[np.ndarray]


class GroupAligner:
    """A group in normalised units. Rows are the decoded maps, one subject after another.

    Columns whose parcel is 0 are left out of `units`, and of all that it returns.
    """

    def __init__(
        self,
        alignment: Sequence[Matrix],
        decoded: Sequence[np.ndarray],
        parcels: np.ndarray,
        space: Space | None,
        parcellations: int = 1,
    ) -> None:
        self._alignment, self._decoded = alignment, decoded
        self.parcels = parcels
        self.space = space
        self._columns = np.flatnonzero(parcels)
        self._labels = parcels[self._columns]
        self._coordinates = None
        if space is not None and space.has_coordinates:
            self._coordinates = space.coordinates[self._columns]
        self.units = list(each(lambda maps: Units.of(maps.take(self._columns, axis=1)), alignment))
        self.convention = Convention.of(self.units)
        for subject, centred in enumerate(self.units):
            self.units[subject] = self.convention.units(centred)
        self.other_parcels = other_parcellations(parcels, space, parcellations - 1)
        self.n_rows = sum(map(len, decoded))

    @classmethod
    def of(cls, group: Group, parcellations: int = 1) -> Self:
        alignment = [member.alignment for member in group.members]
        decoded = [member.decoded.values for member in group.members]
        return cls(alignment, decoded, group.atlas.labels, group.space, parcellations)

    def tuned(self, method: Alignment) -> Alignment:
        """The method with its own settings, which it chooses from alignment maps alone."""
        maps_at = partial(self._at, self._alignment)
        return method.tuned(sampled_parcels(self._labels, self._coordinates, maps_at))

    def products(self, name: str, recipe: Recipe | None, targets: Sequence[Target]) -> np.ndarray:
        """(n_targets, n_rows, n_rows) Gram matrices."""
        if len(self.other_parcels):  # their parcels overlap, so products do not add
            carried = (self.maps(name, recipe, target)[0] for target in targets)
            return np.array([maps @ maps.T for maps in carried])
        return self._summed(name, partial(_products, recipe, targets), len(targets))

    def blend_products(self, name: str, blends: Sequence[Blend], target: Target) -> np.ndarray:
        """(n_blends, n_rows, n_rows) Gram matrices in one template, which `BUILDER` makes."""
        weights = np.array([blend.weights() for blend in blends])
        work = partial(_blend_products, weights, target)
        return self._summed(name, work, len(blends))

    def maps(
        self, name: str, recipe: Recipe | None, target: Target
    ) -> tuple[np.ndarray, Barycentre]:
        """The (n_rows, n_columns) aligned maps, and the target with its slowest parcel's rounds.

        Without a recipe the maps stay as they are, and the target is zero.
        """
        carried = np.empty((self.n_rows, len(self._labels)), np.float32)
        goal = np.zeros((len(self._alignment[0]), len(self._labels)), self._alignment[0].dtype)
        n_rounds = 0
        residual = 0.0
        chosen = self._batches(1)
        parts = spread(partial(_maps, recipe, target), chosen, name, self._work)
        for batch, (maps, centres) in zip(chosen, parts, strict=True):
            carried[:, batch.columns] = maps
            for parcel, centre in zip(batch.parcels, centres, strict=recipe is not None):
                goal[:, batch.columns[parcel]] = centre.maps
                n_rounds, residual = max(n_rounds, centre.n_rounds), max(residual, centre.residual)
        if len(self.other_parcels) and recipe is not None and self.n_rows:
            self._average_in(carried, recipe.method, target, goal)
        return carried, Barycentre(goal, n_rounds, residual)

    def _average_in(
        self, carried: np.ndarray, method: Alignment, target: Target, goal: np.ndarray
    ) -> None:
        """Make `carried` the mean over all parcellations, of mappings onto the same `goal`."""

        def maps_of(subject: int) -> list[np.ndarray]:
            both = self._alignment[subject], self._decoded[subject]
            return [self.units[subject].normalise(m.take(self._columns, axis=1)) for m in both]

        others = self.other_parcels[:, self._columns]
        subjects = [s for s in range(len(self.units)) if (s,) != target.subjects]
        work = partial(_in_other_parcels, method, others, self._coordinates, goal)
        rows = np.split(carried, np.cumsum(list(map(len, self._decoded))))
        for subject, maps in zip(subjects, spread(work, subjects, None, maps_of), strict=True):
            rows[subject] += (maps - rows[subject]) * len(others) / (len(others) + 1)

    def _summed(self, name: str, work: Callable[[_Work], np.ndarray], count: int) -> np.ndarray:
        total = np.zeros((count, self.n_rows, self.n_rows), np.float32)
        for part in spread(work, self._batches(count), name, self._work):
            total += part
        return total

    def _batches(self, n_targets: int) -> list[Batch]:
        # Carried maps are held once, and alignment maps about four times over.
        n_rows = self.n_rows * n_targets // 4 + sum(map(len, self._alignment))
        width = min(BATCH_COLUMNS, _BATCH_VALUES // n_rows, len(self._labels) // 8)
        return list(batches(self._labels, self._coordinates, max(width, 1)))

    def _work(self, batch: Batch) -> _Work:
        both = self._alignment, self._decoded
        return _Work(batch, *(self._at(subjects, batch.columns) for subjects in both))

    def _at(self, subjects: Sequence[Matrix], columns: np.ndarray) -> list[np.ndarray]:
        parts = (maps.take(self._columns[columns], axis=1) for maps in subjects)
        pairs = zip(parts, self.units, strict=True)
        return [units.subset(columns).normalise(part) for part, units in pairs]


def _in_other_parcels(
    method: Alignment,
    parcellations: np.ndarray,
    coordinates: np.ndarray | None,
    goal: np.ndarray,
    maps: list[np.ndarray],
) -> np.ndarray:
    alignment, decoded = maps
    return averaged(method, parcellations, coordinates, alignment, goal).forward(decoded)


def _maps(
    recipe: Recipe | None, target: Target, work: _Work
) -> tuple[np.ndarray, list[Barycentre]]:
    centres: list[Barycentre] = []
    carried = _carried(recipe, [target], work, centres.append)
    return carried[0], centres


def _products(recipe: Recipe | None, targets: Sequence[Target], work: _Work) -> np.ndarray:
    carried = _carried(recipe, targets, work)
    return carried @ carried.transpose(0, 2, 1)


def _blend_products(weights: np.ndarray, target: Target, work: _Work) -> np.ndarray:
    used = np.flatnonzero(weights.any(axis=0))
    terms = np.empty((len(used), *np.vstack(work.decoded).shape), np.float32)
    for parcel in work.batch.parcels:
        alignment = [np.ascontiguousarray(maps[:, parcel]) for maps in work.alignment]
        sides = list(map(BUILDER.side, alignment))
        goal = _goal(Recipe.of(BUILDER), target, alignment, sides)[1]
        places = None if work.batch.coordinates is None else work.batch.coordinates[parcel]
        for place, term in enumerate(used):
            method = TERMS[term].at(places)
            mappings = (method.between(side, goal) for side in sides)
            pairs = zip(mappings, work.decoded, strict=True)
            terms[place, :, parcel] = np.vstack([to.forward(maps[:, parcel]) for to, maps in pairs])
    carried = np.tensordot(weights[:, used], terms, 1)
    return carried @ carried.transpose(0, 2, 1)


def _goal(
    recipe: Recipe, target: Target, alignment: list[np.ndarray], sides: list[Any]
) -> tuple[Barycentre, Any]:
    """The target in one parcel, and the side that stands for it."""
    maps = [alignment[subject] for subject in target.subjects]
    prepared = [sides[subject] for subject in target.subjects]
    if len(maps) == 1:
        return Barycentre(maps[0], 0, 0.0), prepared[0]
    found = barycentre(recipe.builder, maps, prepared, recipe.max_rounds, recipe.tol, recipe.seeded)
    return found, recipe.builder.side(found.maps)


def _carried(
    recipe: Recipe | None,
    targets: Sequence[Target],
    work: _Work,
    keep: Callable[[Barycentre], None] = lambda centre: None,
) -> np.ndarray:
    """(n_targets, n_rows, n_columns) aligned maps. `keep` is shown each parcel of each target."""
    result = np.repeat(np.vstack(work.decoded)[None], len(targets), axis=0)
    if recipe is None:
        return result
    edges = np.cumsum([0, *map(len, work.decoded)]).tolist()
    rows = list(map(slice, edges, edges[1:]))
    brains = {t.subjects[0]: place for place, t in enumerate(targets) if len(t.subjects) == 1}
    for parcel, method in work.batch.placed(recipe.method):
        alignment = [np.ascontiguousarray(maps[:, parcel]) for maps in work.alignment]
        decoded = [np.ascontiguousarray(maps[:, parcel]) for maps in work.decoded]
        sides = list(map(method.side, alignment))
        placed = replace(recipe, builder=method) if recipe.builder is recipe.method else recipe
        for place, target in enumerate(targets):
            owner = target.subjects[0] if len(target.subjects) == 1 else None
            centre, goal = _goal(placed, target, alignment, sides)
            keep(centre)
            for subject, side in enumerate(sides if result.size else ()):
                # One fit serves two folds where each of its subjects is the other's target.
                mutual = method.symmetric and owner is not None and subject in brains
                if subject == owner or (mutual and brains[subject] < place):
                    continue
                mapping = method.between(side, goal)
                result[place, rows[subject], parcel] = mapping.forward(decoded[subject])
                if mutual and owner is not None:
                    back = mapping.reversed().forward(decoded[owner])
                    result[brains[subject], rows[owner], parcel] = back
    return result
