"""Carrying every subject's decoded maps into each fold's common space, a few parcels at a time.

A linear decoder needs only the maps' products, and those add over parcels. So no fold ever holds
all of its mappings, or all of its aligned maps.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from fmridecode.align.barycentre import barycentre
from fmridecode.align.base import Alignment
from fmridecode.align.blend import BUILDER, TERMS, Blend
from fmridecode.align.piecewise import BATCH_COLUMNS, Batch, batches, sampled_parcels
from fmridecode.align.recipes import Recipe
from fmridecode.align.units import Convention, Units
from fmridecode.data.group import Group
from fmridecode.data.spill import Matrix
from fmridecode.parallel import each, spread

_BATCH_VALUES = 2**24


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
    """A group in normalised units. Rows are the decoded maps, one subject after another."""

    def __init__(self, group: Group) -> None:
        self.group = group
        self.coordinates = group.space.coordinates if group.space.has_coordinates else None
        centred = list(each(lambda member: Units.of(np.asarray(member.alignment)), group.members))
        self.units = list(map(Convention.of(centred).units, centred))
        self.n_rows = sum(len(member.decoded.values) for member in group.members)

    def tuned(self, method: Alignment) -> Alignment:
        """The method with its own settings, which it chooses from alignment maps alone."""
        labels = self.group.atlas.labels
        return method.tuned(sampled_parcels(labels, self.coordinates, self._alignment_at))

    def products(self, name: str, recipe: Recipe | None, targets: Sequence[Target]) -> np.ndarray:
        """(n_targets, n_rows, n_rows) Gram matrices."""
        return self._summed(name, partial(_products, recipe, targets), len(targets))

    def blend_products(self, name: str, blends: Sequence[Blend], target: Target) -> np.ndarray:
        """(n_blends, n_rows, n_rows) Gram matrices in one template, which `BUILDER` makes."""
        weights = np.array([blend.weights() for blend in blends])
        work = partial(_blend_products, weights, target)
        return self._summed(name, work, len(blends))

    def maps(
        self, name: str, recipe: Recipe | None, target: Target
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Columns, and the (n_rows, len(columns)) aligned maps there."""
        chosen = self._batches(1)
        parts = spread(partial(_carried, recipe, [target]), chosen, name, self._work)
        return ((batch.columns, part[0]) for batch, part in zip(chosen, parts, strict=True))

    def _summed(self, name: str, work: Callable[[_Work], np.ndarray], count: int) -> np.ndarray:
        total = np.zeros((count, self.n_rows, self.n_rows), np.float32)
        for part in spread(work, self._batches(count), name, self._work):
            total += part
        return total

    def _batches(self, n_targets: int) -> list[Batch]:
        labels = self.group.atlas.labels
        n_rows = self.n_rows * n_targets + len(self.units) * len(self.group.conditions)
        width = min(BATCH_COLUMNS, _BATCH_VALUES // n_rows, len(labels) // 8)
        return list(batches(labels, self.coordinates, max(width, 1)))

    def _work(self, batch: Batch) -> _Work:
        decoded = _at([m.decoded.values for m in self.group.members], self.units, batch.columns)
        return _Work(batch, self._alignment_at(batch.columns), decoded)

    def _alignment_at(self, columns: np.ndarray) -> list[np.ndarray]:
        return _at([member.alignment for member in self.group.members], self.units, columns)


def _at(subjects: Sequence[Matrix], units: list[Units], columns: np.ndarray) -> list[np.ndarray]:
    pairs = zip(subjects, units, strict=True)
    return [own.subset(columns).normalise(maps.take(columns, axis=1)) for maps, own in pairs]


def _products(recipe: Recipe | None, targets: Sequence[Target], work: _Work) -> np.ndarray:
    carried = _carried(recipe, targets, work)
    return carried @ carried.transpose(0, 2, 1)


def _blend_products(weights: np.ndarray, target: Target, work: _Work) -> np.ndarray:
    used = np.flatnonzero(weights.any(axis=0))
    terms = np.empty((len(used), *np.vstack(work.decoded).shape), np.float32)
    for parcel in work.batch.parcels:
        alignment = [np.ascontiguousarray(maps[:, parcel]) for maps in work.alignment]
        sides = list(map(BUILDER.side, alignment))
        goal = _goal(BUILDER, target, alignment, sides)
        places = None if work.batch.coordinates is None else work.batch.coordinates[parcel]
        for place, term in enumerate(used):
            method = TERMS[term].at(places)
            mappings = (method.between(side, goal) for side in sides)
            pairs = zip(mappings, work.decoded, strict=True)
            terms[place, :, parcel] = np.vstack([to.forward(maps[:, parcel]) for to, maps in pairs])
    carried = np.tensordot(weights[:, used], terms, 1)
    return carried @ carried.transpose(0, 2, 1)


def _goal(builder: Alignment, target: Target, alignment: list[np.ndarray], sides: list[Any]) -> Any:
    """The side that stands for the target in one parcel."""
    if len(target.subjects) == 1:
        return sides[target.subjects[0]]
    maps = [alignment[subject] for subject in target.subjects]
    prepared = [sides[subject] for subject in target.subjects]
    return builder.side(barycentre(builder, maps, prepared).maps)


def _carried(recipe: Recipe | None, targets: Sequence[Target], work: _Work) -> np.ndarray:
    """(n_targets, n_rows, n_columns) aligned maps."""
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
        builder = method if recipe.builder is recipe.method else recipe.builder
        for place, target in enumerate(targets):
            owner = target.subjects[0] if len(target.subjects) == 1 else None
            goal = _goal(builder, target, alignment, sides)
            for subject, side in enumerate(sides):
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
