"""Which samples are held out, and when."""

from collections.abc import Iterator
from difflib import get_close_matches

import numpy as np
import pandas as pd

from fmridecode.decode.splits import deal_groups
from fmridecode.errors import InputError
from fmridecode.features.maps import MapFeatures

_MOST_LEVELS = 12  # more decimal numbers than this are classes only if every run has them
_MOST_NAMED = 8

Fold = tuple[np.ndarray, np.ndarray]


def outer_folds(runs: np.ndarray, labels: np.ndarray) -> dict[str, Fold]:
    """Training and test rows with each run left out, by the run's name."""
    conditions, names = np.unique(labels).tolist(), list(dict.fromkeys(runs.tolist()))
    if len(conditions) < 2:
        found = f"only one condition ({conditions[0]!r})" if conditions else "no usable sample"
        raise InputError(f"There is {found}; decoding needs two conditions or more.")
    if len(names) < 2:
        raise InputError(
            "There is only one run, and leaving one run out needs two or more. Add runs; "
            "in a maps table, give each map's run in the 'run' column."
        )
    for name in names:
        if len(np.unique(labels[runs != name])) < 2:
            raise InputError(
                f"Without run {name} only one condition is left to train on. "
                "Each condition must occur in two runs or more."
            )
    if not any(np.isin(labels[runs == name], labels[runs != name]).any() for name in names):
        raise InputError(
            "No condition occurs in two runs, so every held-out prediction would be wrong. "
            "Give runs that repeat the conditions, named alike."
        )
    return {name: (np.flatnonzero(runs != name), np.flatnonzero(runs == name)) for name in names}


def inner_folds(features: MapFeatures, train: np.ndarray, n_folds: int) -> Iterator[Fold]:
    """Folds within `train`: whole runs, or in a single run contiguous stretches with a gap."""
    runs = features.runs[train]
    if len(np.unique(runs)) > 1:
        folds = deal_groups(runs, n_folds)
    else:
        folds = np.arange(len(train)) * n_folds // len(train)
    for fold in np.unique(folds):
        test = train[folds == fold]
        rest = train[~features.overlapping(test)[train]]
        trained = np.unique(features.labels[rest])
        # A class that the fold cannot have learnt says nothing about the settings.
        test = test[np.isin(features.labels[test], trained)]
        if len(trained) > 1 and len(test):
            yield rest, test


def decodable(rows: pd.DataFrame, notes: list[str]) -> pd.Series:
    """False for the rows of a class that one run alone has: no fold could learn and test it."""
    n_runs = rows.groupby("condition")["run"].nunique()
    numbers = pd.to_numeric(n_runs.index.to_series(), errors="coerce")
    measured = len(numbers) > _MOST_LEVELS and numbers.notna().all() and (numbers % 1 > 0).any()
    if measured and n_runs.median() < rows["run"].nunique():
        raise InputError(
            f"The conditions are {len(numbers)} different numbers, such as {n_runs.index[0]} and "
            f"{n_runs.index[-1]}, which look like measurements and not like classes. Bin them "
            "into a few classes."
        )
    lone, others = n_runs.index[n_runs == 1], n_runs.index[n_runs > 1].tolist()
    if len(others) < 2 or lone.empty:
        return pd.Series(True, rows.index)
    named = []
    for name in lone[:_MOST_NAMED]:
        near = get_close_matches(name, others, n=1, cutoff=0.75)
        named.append(f"{name!r} (a misspelling of {near[0]!r}?)" if near else repr(name))
    more = f" and {len(lone) - len(named)} more" if len(lone) > len(named) else ""
    notes.append(f"Left out conditions that occur in one run only: {', '.join(named)}{more}.")
    return ~rows["condition"].isin(lone)
