"""Choosing an alignment by how well it lets held-out training subjects be decoded.

Alignment maps cannot tell whether they bear on the decoded maps, so each candidate is tried. A
third of the subjects at a time is left out of the template, since a template flatters those who
built it, and is decoded by kernel ridge regression. All that costs time is done once, without
labels. A choice for one fold and one labelling then takes a few small products.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from fmridecode.align.blend import BUILDER, Blend
from fmridecode.align.group import GroupAligner, Target
from fmridecode.align.matching import LEAST_MAPS
from fmridecode.align.methods import method_named
from fmridecode.align.recipes import Recipe, candidates
from fmridecode.data.group import Group
from fmridecode.decode.group import INNER_FOLDS, submatrix
from fmridecode.evaluate.comparisons import AUTO, BASELINE
from fmridecode.log import Note

_LEAST_SUBJECTS = 3  # one to test, one to hold out and one to train on
_MOST_SUBJECTS = 18
_MOST_MAPS = 600
_PENALTY = 1.0  # for maps of unit norm
_CLEAR = 1.645  # standard errors of gain before anatomy is given up: one-sided, at 5%
_SHARPNESSES = np.geomspace(0.1, 8, 12, dtype=np.float32)


@dataclass(frozen=True, eq=False)
class _Trial:
    """One inner fold: its rows among the group's, and a regression for each candidate."""

    train: np.ndarray
    test: np.ndarray
    inverse: np.ndarray  # (n_candidates, n_train, n_train), of the penalised kernel
    cross: np.ndarray  # (n_candidates, n_test, n_train)

    @classmethod
    def of(cls, grams: Sequence[np.ndarray], rows: np.ndarray, train: np.ndarray) -> Self:
        kernels = [_cosines(gram, train) for gram in grams]
        among = np.array([submatrix(kernel, train, train) for kernel in kernels])
        cross = np.array([submatrix(kernel, ~train, train) for kernel in kernels])
        among += _PENALTY * np.eye(train.sum())
        return cls(rows[train], rows[~train], np.linalg.inv(among), cross)

    def margins(self, labels: np.ndarray, allowed: np.ndarray) -> np.ndarray | None:
        """(n_candidates, n_maps, n_classes) scores less the true class's, from `allowed` rows."""
        known = allowed[self.train]
        classes, codes = np.unique(labels[self.train[known]], return_inverse=True)
        tested = allowed[self.test] & np.isin(labels[self.test], classes)
        if len(classes) < 2 or not tested.any():
            return None
        targets = np.zeros((len(known), len(classes)))
        targets[known] = np.eye(len(classes))[codes] / np.bincount(codes) - 1 / len(codes)
        duals = self.inverse @ targets
        # The regression without the other rows, by the inverse of a partitioned matrix.
        with_absent = self.inverse[:, :, ~known]
        duals -= with_absent @ np.linalg.solve(with_absent[:, ~known], duals[:, ~known])
        scores = self.cross[:, tested] @ duals
        scores -= scores.mean(axis=2, keepdims=True)
        scores /= scores.std(axis=(1, 2), keepdims=True).clip(min=1e-12)
        truth = classes.searchsorted(labels[self.test[tested]])
        return scores - scores[:, np.arange(len(truth)), truth, None]


class Chooser:
    """A method's recipes, and the choice among them. Only `template-auto` has more than one."""

    def __init__(self, group: Group, aligner: GroupAligner, name: str) -> None:
        self.recipes: list[Recipe | None] = [None]
        self._names: list[str] = []
        self._trials: list[_Trial] = []
        self.notes: list[str] = []
        # A handful of maps tell of other conditions too little to be worth the search.
        may_help = len(group.conditions) >= LEAST_MAPS or group.repeats_conditions
        if name == AUTO and may_help and len(group.members) >= _LEAST_SUBJECTS:
            offered = candidates(group.space.has_coordinates)
            self._names, self.recipes = list(offered), list(offered.values())
            self._trials = _trials(group, list(offered.values()))
        elif name != BASELINE:
            method = aligner.tuned(method_named(name, group.repeats_conditions))
            self.recipes = [Recipe.of(method)]
            self.notes = method.describe()

    def choose(self, labels: np.ndarray, train: np.ndarray) -> int:
        """The best recipe's place. Only the labels of the rows in the mask `train` count."""
        chances = self.chances(labels, train)
        best = int(chances.sum(axis=1).argmax())
        gains = chances[best] - chances[0]
        return best if best and gains.mean() > _CLEAR * gains.std() / len(gains) ** 0.5 else 0

    def describe(self, overall: int, by_fold: Sequence[int]) -> list[str]:
        if not self._trials:
            return self.notes
        counts = Counter(self._names[place] for place in by_fold).most_common()
        listed = "; ".join(f"{name} ({count})" for name, count in counts)
        best = self._names[overall]
        sentence = (
            f"In each of {len(by_fold)} folds, held-out training subjects chose the blend of "
            f"{AUTO}: {listed}. All subjects together chose {best}, for the group maps and "
            "the model."
        )
        return [Note(sentence, chosen_blend=best)]

    def chances(self, labels: np.ndarray, train: np.ndarray) -> np.ndarray:
        """(n_candidates, n_maps) probabilities of the true classes, at the best sharpness of each.

        Their mean is an accuracy without its steps. Unlike a log-loss, a few maps cannot sway it.
        """
        parts = [np.zeros((len(_SHARPNESSES), len(self.recipes), 0))]
        for trial in self._trials:
            margins = trial.margins(labels, train)
            if margins is not None:
                scaled = np.multiply.outer(_SHARPNESSES, margins)
                parts.append(np.log(np.exp(scaled).sum(axis=3)))
        losses = np.concatenate(parts, axis=2)
        sharpest = losses.sum(axis=2).argmin(axis=0)
        return np.exp(-losses[sharpest, np.arange(len(self.recipes))])


def _trials(group: Group, recipes: Sequence[Recipe]) -> list[_Trial]:
    sample, rows = _sample(group)
    aligner = GroupAligner.of(sample)
    title = "Choosing the blend"
    dealt = np.arange(len(sample.members)) % INNER_FOLDS
    folds = np.repeat(dealt, [len(member.decoded.values) for member in sample.members])
    targets = [Target(tuple(np.flatnonzero(dealt != f).tolist())) for f in range(INNER_FOLDS)]
    blends = {r: r.method for r in recipes if r.builder is BUILDER and isinstance(r.method, Blend)}
    singles = {r: aligner.products(title, r, targets) for r in recipes if r not in blends}
    trials = []
    for fold, target in enumerate(targets):
        blended = aligner.blend_products(title, list(blends.values()), target)
        grams = dict(zip(blends, blended, strict=True))
        grams |= {recipe: by_fold[fold] for recipe, by_fold in singles.items()}
        trials.append(_Trial.of([grams[recipe] for recipe in recipes], rows, folds != fold))
    return trials


def _sample(group: Group) -> tuple[Group, np.ndarray]:
    """Enough of a large group to choose by, and the places of its decoded maps among all."""
    counts = [len(member.decoded.values) for member in group.members]
    starts = np.cumsum([0, *counts])
    n_subjects = min(len(counts), _MOST_SUBJECTS)
    members, rows = [], []
    for subject in np.linspace(0, len(counts) - 1, n_subjects).round().astype(int):
        # A fixed shuffle, since a stride could fall in step with the order of the conditions.
        order = np.random.default_rng(0).permutation(counts[subject])
        kept = np.sort(order[: _MOST_MAPS // n_subjects])
        member = group.members[subject]
        members.append(replace(member, decoded=member.decoded.take(kept)))
        rows.append(starts[subject] + kept)
    return replace(group, members=members), np.concatenate(rows)


def _cosines(gram: np.ndarray, train: np.ndarray) -> np.ndarray:
    """Between the maps' directions from the mean of the training maps."""
    with_mean = gram[:, train].mean(axis=1, dtype=float)
    centred = gram - with_mean - with_mean[:, None] + with_mean[train].mean()
    floor = max(1e-4 * float(gram.diagonal().mean()), 1e-30)  # below it lies only rounding
    norms = np.sqrt(centred.diagonal().clip(min=floor))
    return centred / norms / norms[:, None]
