"""Accuracy maps, corrected for all their voxels by the highest value of each null map."""

import numpy as np
import pandas as pd
from scipy.sparse.csgraph import connected_components

from fmridecode.data.neighbours import adjacency
from fmridecode.data.space import Space
from fmridecode.evaluate.result import BrainMap, Evaluation
from fmridecode.stats.familywise import corrected
from fmridecode.stats.group import LEAST_SPREAD, familywise_p, sign_flips
from fmridecode.stats.null import significant

_GROUP_DRAWS = 2047  # every pattern of signs, up to 11 subjects


def map_evaluation(
    subject: str,
    space: Space,
    accuracy: np.ndarray,
    chance: float,
    statistic: np.ndarray,
    maxima: np.ndarray,
) -> Evaluation:
    """A subject's maps and tables. `maxima` are those of `statistic` by chance, if any."""
    return _described(subject, space, accuracy, chance, corrected(statistic, maxima), len(maxima))


def _described(
    subject: str | None,
    space: Space,
    accuracy: np.ndarray,
    chance: float,
    p: np.ndarray,
    n_draws: int,
) -> Evaluation:
    """Without draws, the map was not tested."""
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
        "n_permutations": n_draws,
    }
    if n_draws:
        row |= {"p_corrected": p[peak], "n_significant": int(np.sum(significant(p)))}
        evaluation.maps.append(BrainMap(subject, "logp", space, np.log10(1 / p)))
        if significant(p).any():
            evaluation.tables["peaks"] = _peaks(subject, space, accuracy, p)
    evaluation.tables["searchlight"] = pd.DataFrame([row]).astype({"n_significant": "Int64"})
    return evaluation


def group_evaluation(
    space: Space, accuracies: np.ndarray, chances: np.ndarray, seed: int
) -> Evaluation:
    """The mean of (n_subjects, n_columns) `accuracies`, tested by their t under sign flips."""
    effects = accuracies - chances[:, None]
    # Among many columns of discrete scores, some vary little by luck, and would set every maximum.
    # No flip changes this floor, so the test stays exact.
    typical = float(np.median(np.sqrt(np.mean(effects**2, axis=0))))
    flips = sign_flips(len(effects), seed, _GROUP_DRAWS)
    p = familywise_p(effects, flips, max(typical, LEAST_SPREAD))
    return _described(None, space, accuracies.mean(axis=0), chances.mean(), p, len(flips))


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
