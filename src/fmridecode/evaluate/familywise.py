"""Accuracy maps, corrected for all their voxels by the highest value of each relabelled map."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from fmridecode.data.neighbours import adjacency
from fmridecode.data.space import Space
from fmridecode.evaluate.null import ROUNDING, significant
from fmridecode.evaluate.result import BrainMap, Evaluation

_GROUP_DRAWS = 1999
_COLUMNS_AT_ONCE = 256


def map_evaluation(
    subject: str | None,
    space: Space,
    accuracy: np.ndarray,
    chance: float,
    statistic: np.ndarray,
    maxima: np.ndarray,
) -> Evaluation:
    """Maps and tables for a subject, or the group. `maxima` are those of `statistic` by chance.

    Without any, the map is not tested.
    """
    peak = int(accuracy.argmax())
    evaluation = Evaluation("searchlight", maps=[BrainMap(subject, "accuracy", space, accuracy)])
    row = {
        "subject": subject,
        "n_searchlights": len(space),
        "chance": chance,
        "median_accuracy": float(np.median(accuracy)),
        "peak_accuracy": float(accuracy[peak]),
        "peak": space.position(peak),
        "p_corrected": np.nan,
        "n_significant": np.nan,
        "n_permutations": len(maxima),
    }
    if len(maxima):
        reached = len(maxima) - np.sort(maxima).searchsorted(statistic - ROUNDING)
        p = (reached + 1) / (len(maxima) + 1)
        row |= {"p_corrected": p[peak], "n_significant": int(np.sum(significant(p)))}
        evaluation.maps.append(BrainMap(subject, "logp", space, np.log10(1 / p)))
        if significant(p).any():
            evaluation.tables["peaks"] = _peaks(subject, space, accuracy, p)
    evaluation.tables["searchlight"] = pd.DataFrame([row]).astype({"n_significant": "Int64"})
    return evaluation


def group_evaluation(
    space: Space, accuracy: np.ndarray, chance: float, pools: Sequence[np.ndarray], seed: int
) -> Evaluation:
    """Test the mean map, from each subject's (pool_size, n_columns) maps with the true one first.

    Without an effect, the true map is as likely to be any of its pool. So taking one from each
    pool is an exact test, and a small pool per subject gives the group thousands of maps.
    """
    size = len(pools[0])
    picks = np.random.default_rng(seed).integers(size, size=(1 + _GROUP_DRAWS, len(pools)))
    picks[0] = 0
    rows = (picks + size * np.arange(len(pools))).ravel()
    weights = np.full(len(rows), 1 / len(pools), np.float32)
    shape = len(picks), size * len(pools)
    averaging = sparse.csr_array((weights, rows, len(pools) * np.arange(len(picks) + 1)), shape)
    statistic, maxima = np.empty(len(space), np.float32), np.full(_GROUP_DRAWS, -np.inf)
    for first in range(0, len(space), _COLUMNS_AT_ONCE):
        some = slice(first, first + _COLUMNS_AT_ONCE)
        means = averaging @ np.vstack([pool[:, some] for pool in pools], dtype=np.float32)
        statistic[some], maxima = means[0], np.maximum(maxima, means[1:].max(axis=1))
    return map_evaluation(None, space, accuracy, chance, statistic, maxima)


def _peaks(subject: str | None, space: Space, accuracy: np.ndarray, p: np.ndarray) -> pd.DataFrame:
    """A row per connected set of significant columns, the highest first."""
    columns = np.flatnonzero(significant(p))
    columns = columns[np.argsort(-accuracy[columns], kind="stable")]
    _, labels = connected_components(adjacency(space)[columns][:, columns], directed=False)
    firsts = np.sort(np.unique(labels, return_index=True)[1])
    table = {
        "subject": subject,
        "size": np.bincount(labels)[labels[firsts]],
        "peak": [space.position(column) for column in columns[firsts]],
        "peak_accuracy": accuracy[columns[firsts]].astype(float),
        "p_corrected": p[columns[firsts]],
    }
    return pd.DataFrame(table)
