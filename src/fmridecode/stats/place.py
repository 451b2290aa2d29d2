"""The control for what no model can remove: how well the place in the run predicts the labels.

Responses adapt, and scanners and people drift. Where runs mostly repeat one order, a decoder can
read the place in place of the condition, and a permutation test cannot tell which it did.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from fmridecode.stats.trends import drifts, shared_trend

# Each of three grains is tested at 1 / 5,001, so under 0.06% of randomised designs are called.
_DRAWS = 5000
_DRAWS_AT_ONCE = 50
_LEVEL = 1 / 2000
_STRETCHES = 4
# A number that drifts is only reversed, and its test can then do nothing about a shared trend.
_DRIFTING_LEVEL = 1 / 50


@dataclass(frozen=True)
class Place:
    """The balanced accuracy of the place alone, and whether a random order would reach it."""

    accuracy: float
    chance: float
    confounded: bool


def place_control(rows: pd.DataFrame, seed: int = 0, known: bool = False) -> Place:
    """Predict each row's `condition` from those that other groups have at its place in the run.

    `rows` has `run`, `onset` and `condition`. The `group` that is held out is the run unless given.
    A place is the rank in the run, the quarter of the run, or being first. Where it is `known`
    to be confounded, nothing is drawn.
    """
    groups = pd.factorize(rows["group"] if "group" in rows else rows["run"])[0]
    runs = pd.factorize(groups * len(rows) + pd.factorize(rows["run"])[0])[0]
    order = np.lexsort([rows["onset"].to_numpy(float), runs])
    groups, runs = groups[order], runs[order]
    codes = pd.factorize(rows["condition"])[0][order]
    ranks = np.arange(len(runs)) - np.searchsorted(runs, runs)
    grains = [ranks, _STRETCHES * ranks // np.bincount(runs)[runs], np.minimum(ranks, 1)]

    rng = np.random.default_rng(seed)
    blocks = _shuffled_blocks(codes, runs, ranks)
    confounded = (
        known
        or _one_order(codes, runs)
        or any(_beyond_chance(codes, places, blocks, groups, rng) for places in grains)
    )
    accuracy = max(_accuracy(codes, places, groups) for places in grains)
    return Place(accuracy, 1 / (codes.max() + 1), confounded and groups.max() > 0)


def number_place_control(rows: pd.DataFrame, vectors: np.ndarray, seed: int = 0) -> Place:
    """`place_control` for a number in bins, as `condition`, and a test of its `vectors`' trend."""
    runs = pd.factorize(rows["run"])[0]
    in_order = vectors[np.lexsort([rows["onset"].to_numpy(float), runs])]
    courses = np.split(in_order, np.bincount(runs).cumsum()[:-1])
    level = _DRIFTING_LEVEL if drifts(courses) else _LEVEL
    return place_control(rows, seed, known=shared_trend(courses) <= level)


def _one_order(codes: np.ndarray, runs: np.ndarray) -> bool:
    """Whether all runs share an order, as runs that were shuffled would hardly ever do."""
    orders = np.split(codes, np.flatnonzero(np.diff(runs)) + 1)
    if any(not np.array_equal(order, orders[0]) for order in orders):
        return False
    within_class = pd.Series(orders[0]).groupby(orders[0]).cumcount().to_numpy()
    log_orders = np.log(np.arange(len(within_class)) + 1).sum() - np.log(within_class + 1).sum()
    return bool((len(orders) - 1) * log_orders > -np.log(_LEVEL))


def _shuffled_blocks(codes: np.ndarray, runs: np.ndarray, ranks: np.ndarray) -> np.ndarray:
    """The rows whose order was drawn together: a run, or a cycle through all conditions.

    Orders that are drawn cycle by cycle agree by chance more often than freely drawn ones.
    """
    n_classes = codes.max() + 1
    cycles = np.cumsum(ranks % n_classes == 0) - 1
    return cycles if np.all(_alike(cycles * n_classes + codes) == 1) else runs


def _beyond_chance(
    codes: np.ndarray,
    places: np.ndarray,
    blocks: np.ndarray,
    groups: np.ndarray,
    rng: np.random.Generator,
) -> bool:
    """Whether the groups agree more than in every draw. Most designs stop after a few."""
    observed = _agreement(codes[None], places, groups)[0]
    # Streaks move whole: where trials come in streaks, neighbouring places agree together.
    streaks = np.cumsum((np.diff(codes, prepend=-1) != 0) | (np.diff(blocks, prepend=-1) != 0)) - 1
    for _ in range(_DRAWS // _DRAWS_AT_ONCE):
        keys = blocks + rng.random((_DRAWS_AT_ONCE, streaks[-1] + 1))[:, streaks]
        if (_agreement(codes[keys.argsort(axis=1)], places, groups) >= observed - 1e-9).any():
            return False
    return True


def _agreement(labellings: np.ndarray, places: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Per labelling, the votes of other groups for each row's class, with classes weighed alike."""
    sizes = np.bincount(labellings[0])
    cells = (np.arange(len(labellings))[:, None] * len(places) + places) * len(sizes) + labellings
    votes = _alike(cells) - _alike(cells * (groups.max() + 1) + groups)
    return (votes / sizes[labellings] ** 2).sum(axis=1)


def _alike(keys: np.ndarray) -> np.ndarray:
    """How many of the keys equal each one."""
    numbers = pd.factorize(keys.ravel())[0]
    return np.bincount(numbers)[numbers].reshape(keys.shape)


def _accuracy(codes: np.ndarray, places: np.ndarray, groups: np.ndarray) -> float:
    sizes = np.bincount(codes)
    hits = np.zeros(len(codes))
    everyone = np.zeros((places.max() + 1, len(sizes)))
    np.add.at(everyone, (places, codes), 1)
    for group in np.unique(groups):
        own = groups == group
        votes = everyone.copy()
        np.subtract.at(votes, (places[own], codes[own]), 1)
        shares = votes[places[own]] / np.maximum(votes.sum(axis=0), 1)
        best = shares == shares.max(axis=1, keepdims=True)
        hits[own] = best[np.arange(own.sum()), codes[own]] / best.sum(axis=1)
    return float(np.mean(np.bincount(codes, hits) / sizes))
