"""Maps of scores, corrected for all their voxels by the highest value of each null map."""

import numpy as np
import pandas as pd

from fmridecode.data.atlas import Atlas
from fmridecode.data.space import Space
from fmridecode.evaluate.peaks import peak_table, region_names
from fmridecode.evaluate.result import BrainMap, Evaluation
from fmridecode.stats.familywise import corrected
from fmridecode.stats.group import LEAST_SPREAD, familywise_p, sign_flips
from fmridecode.stats.null import significant

_GROUP_DRAWS = 2047  # every pattern of signs, up to 11 subjects


def map_evaluation(
    subject: str,
    space: Space,
    scores: np.ndarray,
    chance: float,
    statistic: np.ndarray,
    maxima: np.ndarray,
    metric: str = "balanced_accuracy",
    atlas: Atlas | None = None,
) -> Evaluation:
    """A subject's maps and tables. `maxima` are those of `statistic` by chance, if any."""
    p = corrected(statistic, maxima)
    return _described(subject, space, scores, chance, p, len(maxima), metric, atlas)


def _described(
    subject: str | None,
    space: Space,
    scores: np.ndarray,
    chance: float,
    p: np.ndarray,
    n_draws: int,
    metric: str,
    atlas: Atlas | None,
) -> Evaluation:
    """Without draws, the map was not tested."""
    peak = int(scores.argmax())
    evaluation = Evaluation(
        "searchlight", maps=[BrainMap(subject, map_kind(metric), space, scores)]
    )
    row = {
        "subject": subject,
        "n_searchlights": len(space),
        "metric": metric,
        "chance": chance,
        "median_score": float(np.median(scores)),
        "peak_score": float(scores[peak]),
        "peak": space.position(peak),
        "region": region_names(atlas, [peak])[0],
        "p_corrected": np.nan,
        "n_significant": np.nan,
        "n_permutations": n_draws,
    }
    if n_draws:
        row |= {"p_corrected": p[peak], "n_significant": int(np.sum(significant(p)))}
        evaluation.maps.append(BrainMap(subject, "logp", space, np.log10(1 / p)))
        if significant(p).any():
            evaluation.tables["peaks"] = peak_table(subject, space, scores, p, atlas)
    evaluation.tables["searchlight"] = pd.DataFrame([row]).astype({"n_significant": "Int64"})
    if map_kind(metric) == "accuracy":
        for table in evaluation.tables.values():
            for name in table.columns.intersection(["median_score", "peak_score"]):
                table[name.replace("score", "accuracy")] = table[name]
    return evaluation


def map_kind(metric: str) -> str:
    return "accuracy" if metric == "balanced_accuracy" else "score"


def group_evaluation(
    space: Space,
    maps: np.ndarray,
    chances: np.ndarray,
    seed: int,
    metric: str = "balanced_accuracy",
    atlas: Atlas | None = None,
) -> Evaluation:
    """The mean of (n_subjects, n_columns) `maps`, tested by their t under sign flips."""
    effects = maps - chances[:, None]
    # Among many columns of discrete scores, some vary little by luck, and would set every maximum.
    # No flip changes this floor, so the test stays exact.
    typical = float(np.median(np.sqrt(np.mean(effects**2, axis=0))))
    flips = sign_flips(len(effects), seed, _GROUP_DRAWS)
    p = familywise_p(effects, flips, max(typical, LEAST_SPREAD))
    return _described(None, space, maps.mean(axis=0), chances.mean(), p, len(flips), metric, atlas)
